"""Which tests a pass runs, and which files go first. pyproject.toml explains the markers."""

import os

import pytest

EVERYTHING = bool(os.environ.get("NODEPILOT_TEST_ALL"))
on_postgresql_unless_all = pytest.mark.postgresql if EVERYTHING else pytest.mark.only_postgresql
"""For a slow test whose SQLite run adds little to the shorter ones."""

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "installation", "served"}

# Their tests take seconds each. At the end they would leave all cores but one idle.
_SLOW_FOLDERS = ("tests/system/", "tests/browser/", "tests/scripts/", "tests/executions/")


def belongs_to_this_pass(test):
    markers = {marker.name for marker in test.iter_markers()}
    if "full" in markers and not EVERYTHING:
        return False
    if os.environ.get("NODEPILOT_TEST_DATABASE") != "postgresql":
        return "only_postgresql" not in markers
    uses_database = "django_db" in markers or _DATABASE_FIXTURES & set(test.fixturenames)
    return bool(markers & {"postgresql", "only_postgresql"} or (EVERYTHING and uses_database))


def slow_first(test):
    """A sort key."""
    return [not test.nodeid.startswith(folder) for folder in _SLOW_FOLDERS]


def full(*values, **options):
    """A case of a parametrized test that runs only with `--all`."""
    return pytest.param(*values, marks=pytest.mark.full, **options)
