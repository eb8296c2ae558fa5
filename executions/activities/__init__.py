"""One module per activity type. Every module here is imported at start-up, and registers its type."""
