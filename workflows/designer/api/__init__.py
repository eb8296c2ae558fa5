"""Routes that serve the designer, and change with it."""
