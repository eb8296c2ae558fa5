"""Settings of the watched triggers, and of the metrics."""
