import queue

import pytest
from django.db import connection, transaction

from executions.engine.storage import doorbell

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.only_postgresql,
]


@pytest.fixture
def rings():
    rings = queue.SimpleQueue()
    with doorbell.listening(lambda: rings.put("ring")) as listener:
        assert rings.get(timeout=30), "It rings once when it has connected."
        yield rings
    listener.join(timeout=30)
    assert not listener.is_alive()


def test_a_ring_arrives_when_its_transaction_commits(rings):
    with transaction.atomic():
        doorbell.ring()
        with pytest.raises(queue.Empty):
            rings.get(timeout=0.3)
    assert rings.get(timeout=30)


def test_it_listens_again_after_its_connection_was_cut(rings):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND query LIKE 'LISTEN%%'"
        )
        assert cursor.fetchall() == [(True,)]
    assert rings.get(timeout=30), "It rings for what it may have missed."
    doorbell.ring()
    assert rings.get(timeout=30)
