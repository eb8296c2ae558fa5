"""The settings of an installation's processes. A real hash takes a third of a second at each sign-in."""

from nodepilot.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
