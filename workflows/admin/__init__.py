"""The admin pages of workflows, and of what they are kept in and use."""

from nodepilot.core.discovery import import_modules_of

import_modules_of(__name__)
