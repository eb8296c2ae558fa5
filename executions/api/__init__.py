"""The routes for runs."""
