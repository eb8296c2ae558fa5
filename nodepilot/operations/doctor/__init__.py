"""Looks an installation over. It changes nothing, and each finding says what to do."""

from collections.abc import Iterator

from django.db import Error

from nodepilot.operations.doctor import host, stored
from nodepilot.operations.doctor.findings import Finding, Level, error

_NEED_TABLES = {
    "database": stored.writing,
    "workers": stored.workers,
    "capacity": stored.capacity,
    "triggers": stored.triggers,
    "workflows": stored.workflows,
    "once-keys": stored.once_keys,
    "keys": stored.keys,
    "retention": stored.retention,
    "clock": stored.clock,
}
_ON_THIS_HOST = {"powershell": host.powershell, "settings": host.configuration, "disk": host.disk}


def examine() -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check."""
    try:
        found = list(stored.database())
        yield from (("database", finding) for finding in found)
        if all(finding.level != Level.ERROR for finding in found):
            yield from ((name, finding) for name, check in _NEED_TABLES.items() for finding in check())
    except Error as failure:
        cause = " ".join(str(failure).split())
        advice = "Check that it runs, and NODEPILOT_DATABASE_URL or the rights on NODEPILOT_HOME."
        yield "database", error(f"The database cannot be used: {cause}", advice)
    yield from ((name, finding) for name, check in _ON_THIS_HOST.items() for finding in check())
