"""Settings of webhooks."""
