"""The admin pages of triggers."""
