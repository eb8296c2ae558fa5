"""Settings of the watched triggers, and of the metrics."""

from nodepilot import environment as env

NODEPILOT_EVENT_LOGS = ["Application", "System", *env.listed("EVENT_LOGS")]
NODEPILOT_METRICS_TOKEN = env.text("METRICS_TOKEN")
