"""The admin pages of runs."""
