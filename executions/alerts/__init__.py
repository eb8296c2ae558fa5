"""Alerts: rules are evaluated from the database, off the engine's path, and their messages delivered."""
