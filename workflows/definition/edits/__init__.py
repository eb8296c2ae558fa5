"""What a rename, a paste or a deletion does to the rest of a definition."""
