"""What all routes share: bodies, pages, errors, signing in."""
