"""The watcher: the django-q2 task that runs the sources and stores what they see."""
