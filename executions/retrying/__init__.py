"""Retrying a run that has ended: from the start, or carrying on with what it achieved."""
