"""One module per trigger type."""
