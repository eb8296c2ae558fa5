"""Reads NODEPILOT_* variables, with errors that name the variable."""

import os
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import environ
import tzlocal
from django.core.exceptions import ImproperlyConfigured

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"

asked_for: set[str] = set()
"""The names of all settings, by which `nodepilot doctor` knows a misspelt one."""


def text(name: str, default: str = "") -> str:
    asked_for.add(name)
    return os.environ.get(f"NODEPILOT_{name}", "").strip() or default


def listed(name: str) -> list[str]:
    return [part.strip() for part in text(name).split(",") if part.strip()]


def number(name: str, default: int, least: int = 1) -> int:
    given = text(name, str(default))
    if not given.isdecimal() or int(given) < least:
        raise ImproperlyConfigured(f"NODEPILOT_{name} must be a whole number from {least}, not '{given}'.")
    return int(given)


def flag(name: str) -> bool:
    given = text(name, "false")
    if given.lower() not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ImproperlyConfigured(f"NODEPILOT_{name} must be true or false, not '{given}'.")
    return given.lower() in ("true", "1", "yes", "on")


def choice(name: str, *allowed: str) -> str:
    """The first one is the default."""
    given = text(name, allowed[0])
    if given.lower() not in allowed:
        raise ImproperlyConfigured(f"NODEPILOT_{name} must be {' or '.join(allowed)}, not '{given}'.")
    return given.lower()


def time_zone() -> str:
    if not (given := text("TIME_ZONE")):
        try:
            return tzlocal.get_localzone_name() or "UTC"
        except (LookupError, ValueError):
            return "UTC"
    try:
        return ZoneInfo(given).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ImproperlyConfigured(
            f"NODEPILOT_TIME_ZONE must be a name such as Europe/Vienna, not '{given}'."
        ) from None


def database(home: Path) -> dict[str, Any]:
    config: dict[str, Any] = {"ENGINE": SQLITE, "NAME": str(home / "nodepilot.sqlite3")}
    if url := text("DATABASE_URL"):
        try:
            known = url.startswith(("postgres://", "postgresql://", "sqlite://"))
            config = environ.Env.db_url_config(url) if known else {}
        except ValueError:
            config = {}
    if config.get("ENGINE") == SQLITE:
        # A transaction that begins by reading cannot wait for the write lock later; it fails at once.
        options = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        }
    elif config.get("ENGINE") == POSTGRESQL:
        options = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
    else:
        # The value is not shown, since it may hold a password.
        raise ImproperlyConfigured(
            "NODEPILOT_DATABASE_URL must look like postgresql://user:password@host:5432/name "
            "or sqlite:////path/to/file."
        )
    # Django's connection pool does not survive django-q2's forks, so connections are simply kept.
    kept = {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    return config | kept | {"OPTIONS": options | config.get("OPTIONS", {})}
