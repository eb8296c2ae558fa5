"""Incoming webhooks; see docs/guides/webhooks.md."""

from nodepilot import environment as env

NODEPILOT_WEBHOOK_CALLS_PER_MINUTE = env.number("WEBHOOK_CALLS_PER_MINUTE", 60)
NODEPILOT_WEBHOOK_ALLOW_NO_SECRET = env.flag("WEBHOOK_ALLOW_NO_SECRET")
