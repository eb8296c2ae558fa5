"""The settings of an installation's processes. A real hash takes a third of a second at each sign-in."""

import os
import sys

from nodepilot.settings import *  # noqa: F403

NODEPILOT_PLATFORM = os.environ.get("TEST_PLATFORM", sys.platform)

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
