"""Queries on other databases, inside a step or outside one: `run_query(database, sql)`."""
