"""Activities on files and folders."""
