import os
from contextlib import closing
from unittest import mock

import pytest
from django.db import connection, transaction

from executions.cluster.instance import Instance
from tests.support.definitions import chain
from tests.support.engine import publish

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.only_postgresql,
]

LOCK = "SELECT name FROM workflows_workflow FOR UPDATE"


def test_any_connection_of_a_cluster_loses_its_locks_when_it_idles_for_a_lease(settings):
    settings.NODEPILOT_LEASE_SECONDS = 1
    publish(chain(), "Contested")
    with mock.patch.dict(os.environ), closing(connection.copy()) as frozen:
        Instance.create()
        frozen.ensure_connection()
        frozen.set_autocommit(False)
        frozen.cursor().execute(LOCK)

        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL lock_timeout = '60s'")
            cursor.execute(LOCK)

            assert cursor.fetchall() == [("Contested",)]
