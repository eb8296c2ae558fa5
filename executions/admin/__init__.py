"""The admin pages of runs."""

from nodepilot.core.discovery import import_modules_of

import_modules_of(__name__)
