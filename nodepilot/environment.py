"""Reads NODEPILOT_* variables, with errors that name the variable."""

import os
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import environ
import tzlocal
from django.core.exceptions import ImproperlyConfigured

SQLITE = "django.db.backends.sqlite3"
POSTGRESQL = "django.db.backends.postgresql"


def given(name: str) -> str:
    return os.environ.get(f"NODEPILOT_{name}", "").strip()


class Variable(NamedTuple):
    """A setting as the manual describes it."""

    name: str
    default: str
    about: str


class Section:
    """Reads a group of settings, and keeps their descriptions for the manual and the doctor.

    `shown` describes a default that is worked out, so that the manual does not depend on this host.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.variables: list[Variable] = []

    def declare(self, name: str, shown: str, about: str) -> None:
        """On its own, this is for a variable that is read where it is used."""
        self.variables.append(Variable(name, shown, about))

    def text(self, name: str, about: str, default: str = "", shown: str = "") -> str:
        self.declare(name, shown or default or "Empty", about)
        return given(name) or default

    def listed(self, name: str, about: str, shown: str = "") -> list[str]:
        return [part.strip() for part in self.text(name, about, shown=shown).split(",") if part.strip()]

    def number(self, name: str, default: int, about: str, least: int = 1, shown: str = "") -> int:
        text = self.text(
            name, about + (f" It is at least {least}." if least > 1 else ""), str(default), shown
        )
        if not text.isdecimal() or int(text) < least:
            raise ImproperlyConfigured(f"NODEPILOT_{name} must be a whole number from {least}, not '{text}'.")
        return int(text)

    def flag(self, name: str, about: str) -> bool:
        text = self.text(name, about, "false", "`false`")
        if text.lower() not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
            raise ImproperlyConfigured(f"NODEPILOT_{name} must be true or false, not '{text}'.")
        return text.lower() in ("true", "1", "yes", "on")

    def choice(self, name: str, allowed: list[str], about: str) -> str:
        """The first choice is the default."""
        text = self.text(name, about, allowed[0], f"`{allowed[0]}`")
        if text.lower() not in allowed:
            raise ImproperlyConfigured(f"NODEPILOT_{name} must be {' or '.join(allowed)}, not '{text}'.")
        return text.lower()


def time_zone() -> str:
    if not (zone := given("TIME_ZONE")):
        try:
            return tzlocal.get_localzone_name() or "UTC"
        except (LookupError, ValueError):
            return "UTC"
    try:
        return ZoneInfo(zone).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ImproperlyConfigured(
            f"NODEPILOT_TIME_ZONE must be a name such as Europe/Vienna, not '{zone}'."
        ) from None


def database(home: Path) -> dict[str, Any]:
    config: dict[str, Any] = {"ENGINE": SQLITE, "NAME": str(home / "nodepilot.sqlite3")}
    if url := given("DATABASE_URL"):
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
