"""The admin's pages for what starts runs."""

from triggers.admin import keys

__all__ = ["keys"]
