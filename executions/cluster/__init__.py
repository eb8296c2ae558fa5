"""How drivers live inside a django-q2 cluster."""

SECONDS_TO_EXIT_AFTER_GRACE = 15
