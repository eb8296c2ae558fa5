"""The admin site's frame, its system pages, and what the other apps' pages build on."""

from nodepilot.core.admin import accounts, audit_log, lockouts, site, tokens

__all__ = ["accounts", "audit_log", "lockouts", "site", "tokens"]
