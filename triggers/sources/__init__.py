"""One module per watched trigger type: how it notices its events."""
