"""Which tests the PostgreSQL pass repeats, and in which order the files are run."""
