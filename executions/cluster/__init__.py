"""How drivers live inside a django-q2 cluster."""
