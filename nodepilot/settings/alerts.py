"""Alerts; see docs/guides/alerts.md."""

from nodepilot import environment as env

NODEPILOT_ALERT_RETRY_HOURS = env.number("ALERT_RETRY_HOURS", 24)
NODEPILOT_ALERT_KEEP_DAYS = env.number("ALERT_KEEP_DAYS", 90)
