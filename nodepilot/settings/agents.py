"""Settings of the AI steps."""
