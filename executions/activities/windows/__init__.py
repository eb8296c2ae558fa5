"""Activities that run scripts and programs, and manage Windows."""
