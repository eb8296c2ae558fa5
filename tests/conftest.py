import signal
import socket
from contextlib import closing

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group
from django.test import TransactionTestCase

from tests.support.admin import signed_in
from tests.support.dotnet import SHORT_LIVED
from tests.support.hosts import real_hosts, share_hosts  # noqa: F401 - a fixture
from tests.support.installation import Installation
from tests.support.passes import belongs_to_this_pass, slow_first
from tests.support.resetting import reset_database

# Background jobs start with SIGINT ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

TransactionTestCase._fixture_teardown = lambda self: reset_database()
share_hosts()


def pytest_sessionstart():
    """The URLs would do this, but some tests look at the pages without a request."""
    admin.autodiscover()


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not belongs_to_this_pass(item)])
    items[:] = filter(belongs_to_this_pass, items)
    items.sort(key=slow_first)


@pytest.fixture(autouse=True)
def _usual_dotnet_for_the_hosts_own_tests(request):
    """They test guards that depend on the runtime's speed. A slow one lets a flood fill the memory."""
    if request.node.nodeid.startswith(
        ("tests/executions/connectors/powershell/", "tests/executions/connectors/winrm/")
    ):
        for name in SHORT_LIVED.keys() - {"DOTNET_EnableDiagnostics"}:
            request.getfixturevalue("monkeypatch").delenv(name)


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
def viewer(make_user):
    """This and the next three are clients that are signed in to the admin."""
    return signed_in(make_user("Viewer"))


@pytest.fixture
def operator(make_user):
    return signed_in(make_user("Operator"))


@pytest.fixture
def administrator(make_user):
    return signed_in(make_user("Admin"))


@pytest.fixture
def guest(make_user):
    """Has no role, so only what a test grants."""
    return signed_in(make_user(None, "guest"))


@pytest.fixture
def installation(tmp_path, request):
    """Nothing runs until the test starts it. The lease is short, so that recovery is quick."""
    with closing(
        Installation(tmp_path, migrated=getattr(request, "param", "migrated") == "migrated", LEASE_SECONDS=4)
    ) as made:
        yield made


@pytest.fixture
def closed_port():
    """A loopback port that refuses connections. It is bound, so that nothing else takes it."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]
