import subprocess
import sys

PROBE = "import django, sys; django.setup(); import nodepilot.urls; print(*sys.modules)"


def test_starting_loads_no_ai_library():
    loaded = set(subprocess.check_output([sys.executable, "-c", PROBE], text=True).split())

    assert {"executions.activities.ai.ai_agent", "executions.activities.ai.llm_query"} <= loaded
    assert not loaded & {"pydantic_ai", "openai", "mcp", "tree_sitter"}
