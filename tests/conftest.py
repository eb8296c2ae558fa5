import os
from contextlib import closing

import pytest
from django.contrib.auth.models import Group

from tests.support.installation import Installation

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "installation", "served"}


def pytest_collection_modifyitems(config, items):
    """The PostgreSQL pass repeats only the tests that use a database."""
    if os.environ.get("NODEPILOT_TEST_DATABASE") != "postgresql":
        return
    kept, others = [], []
    for item in items:
        uses_database = item.get_closest_marker("django_db") or _DATABASE_FIXTURES & set(item.fixturenames)
        (kept if uses_database else others).append(item)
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
def installation(tmp_path):
    """Nothing runs until the test starts it. The lease is short, so that recovery is quick."""
    with closing(Installation(tmp_path, LEASE_SECONDS=4)) as made:
        yield made
