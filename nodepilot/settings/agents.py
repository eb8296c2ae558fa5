"""Settings of the AI steps."""

from nodepilot import environment as env

# The model to use while no model profile is active.
NODEPILOT_LLM_BASE_URL = env.text("LLM_BASE_URL")
NODEPILOT_LLM_MODEL = env.text("LLM_MODEL")
NODEPILOT_LLM_API_KEY = env.text("LLM_API_KEY")
