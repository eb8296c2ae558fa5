"""Protocol clients. They know nothing of runs."""
