"""Settings of alerts."""
