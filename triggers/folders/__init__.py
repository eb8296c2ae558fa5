"""Noticing what happens to the files in a folder. Nothing here uses the database."""
