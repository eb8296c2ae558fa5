"""Large results: they take turns, and leave memory once they are stored."""
