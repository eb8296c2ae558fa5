"""What workflows use, such as machines and credentials: the registry, and a folder for each kind."""
