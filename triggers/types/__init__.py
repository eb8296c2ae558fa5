"""One package per trigger type. Its `node` module is loaded at start-up, and `api` and `admin` are found."""
