"""Settings of the steps that reach other systems: HTTP, SQL and email."""

import os

from django.core.exceptions import ImproperlyConfigured

from nodepilot import environment as env

NODEPILOT_HTTP_ALLOW = env.listed("HTTP_ALLOW")
NODEPILOT_CA_FILE = env.text("CA_FILE")

NODEPILOT_SQL_ALLOW_INLINE = env.flag("SQL_ALLOW_INLINE")
NODEPILOT_SQL_PER_DATABASE = env.number("SQL_PER_DATABASE", 10)

NODEPILOT_SMTP_HOST = env.text("SMTP_HOST")
NODEPILOT_SMTP_FROM = env.text("SMTP_FROM")
NODEPILOT_SMTP_USERNAME = env.text("SMTP_USERNAME")
NODEPILOT_SMTP_PASSWORD = os.environ.get("NODEPILOT_SMTP_PASSWORD", "")
# Empty means STARTTLS, except to a relay on this very host.
NODEPILOT_SMTP_SECURITY = env.text("SMTP_SECURITY", "tls" if env.text("SMTP_PORT") == "465" else "").lower()
_USUAL_PORTS = {"": 587 if NODEPILOT_SMTP_USERNAME else 25, "starttls": 587, "tls": 465, "none": 25}
if NODEPILOT_SMTP_SECURITY not in _USUAL_PORTS:
    raise ImproperlyConfigured(
        f"NODEPILOT_SMTP_SECURITY must be starttls, tls or none, not '{NODEPILOT_SMTP_SECURITY}'."
    )
NODEPILOT_SMTP_PORT = env.number("SMTP_PORT", _USUAL_PORTS[NODEPILOT_SMTP_SECURITY])
if NODEPILOT_SMTP_PORT > 65535:
    raise ImproperlyConfigured(f"NODEPILOT_SMTP_PORT must be at most 65535, not '{NODEPILOT_SMTP_PORT}'.")
