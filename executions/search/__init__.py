"""Finding runs by words."""
