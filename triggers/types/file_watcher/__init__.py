"""The trigger that watches a folder."""
