"""The trigger that polls a query."""
