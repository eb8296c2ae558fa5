import os
import re
import signal
from contextlib import closing

import pytest
from django.contrib.auth.models import Group
from django.test import TransactionTestCase

from tests.support.installation import Installation
from tests.support.resetting import reset_database

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "installation", "served"}
# These test a page, PowerShell, a query language or process supervision.
# The database only carries their runs.
_INDEPENDENT_OF_DATABASE = re.compile(
    r"tests/(browser|real_host|executions/activities/(?!test_calls|test_small)"
    r"|system/test_serving.py::(?!test_the_first|test_with_one))"
)

# Background jobs start with SIGINT ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

TransactionTestCase._fixture_teardown = lambda self: reset_database()


def pytest_collection_modifyitems(config, items):
    """The PostgreSQL pass repeats only the tests that depend on the database."""
    if os.environ.get("NODEPILOT_TEST_DATABASE") != "postgresql":
        return
    kept, others = [], []
    for item in items:
        uses_database = item.get_closest_marker("django_db") or _DATABASE_FIXTURES & set(item.fixturenames)
        (kept if uses_database and not _INDEPENDENT_OF_DATABASE.match(item.nodeid) else others).append(item)
    config.hook.pytest_deselected(items=others)
    items[:] = kept


@pytest.fixture
def make_user(db, django_user_model):
    """Makes a staff user in one of the roles (or none), with the password "correct horse"."""

    def make(role, username=None):
        username = username or (role or "stranger").lower()
        user = django_user_model.objects.create_user(username, password="correct horse", is_staff=True)
        if role:
            user.groups.add(Group.objects.get(name=role))
        return user

    return make


@pytest.fixture
def installation(tmp_path, request):
    """Nothing runs until the test starts it. The lease is short, so that recovery is quick."""
    with closing(
        Installation(tmp_path, migrated=getattr(request, "param", "migrated") == "migrated", LEASE_SECONDS=4)
    ) as made:
        yield made
