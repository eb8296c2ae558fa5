"""One module per subject. Each has `collect()`, which reads the database and yields metric families."""
