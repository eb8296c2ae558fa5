"""SQLite's page limit fails a write exactly as a full disk does."""

import pytest
from django.db import connection
from django.db.backends.signals import connection_created

from executions import verbs
from executions.activities.contract import Done
from executions.inline import driving
from executions.models import Execution
from tests import settings
from tests.support.api import Api
from tests.support.definitions import chain
from tests.support.engine import finish, publish, wait_until, with_types
from tests.support.scripted import Scripted, act

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(bool(settings.POSTGRES), reason="Only SQLite can be given a size limit."),
]


def limit(connection, **_):
    with connection.cursor() as cursor:
        # A limit below the file's size becomes that size.
        cursor.execute("PRAGMA max_page_count = 1")


@pytest.fixture
def make_room():
    def make():
        connection_created.disconnect(limit)
        connection.close()

    yield make
    make()


def fill_disk():
    connection.cursor().execute("VACUUM")
    connection_created.connect(limit)
    limit(connection)


def test_a_start_on_a_full_disk_is_refused_with_the_cause_and_leaves_nothing(make_user, make_room):
    workflow, api = publish(chain()), Api(make_user("Operator"))
    fill_disk()

    answer = api.post(f"/workflows/{workflow.pk}/execute", {"parameters": {"big": "x" * 100_000}})

    assert (answer.status_code, "disk is full" in answer.json()["detail"]) == (503, True)
    assert not Execution.objects.exists()


def test_a_result_that_meets_a_full_disk_is_stored_once_there_is_room(make_room, caplog):
    scripted = Scripted(a=lambda *_: Done("x" * 100_000))
    run = verbs.start(None, publish(chain(act("a"), act("b")), checked=False))
    fill_disk()
    with driving(with_types(scripted)):
        wait_until(lambda: "disk is full" in caplog.text)
        assert scripted.calls == [("a", "")]
        make_room()

        assert (finish(run).status, len(scripted.calls)) == ("Succeeded", 2)
    assert connection.cursor().execute("PRAGMA integrity_check").fetchall() == [("ok",)]
