import sqlite3
from contextlib import closing

import psycopg
import pytest

from nodepilot.core.crypto import seal
from nodepilot.core.errors import Forbidden
from tests import settings as test_settings
from tests.support.definitions import chain, node
from tests.support.engine import run
from tests.support.watching import inputs_of, reaches, watched
from workflows.definition.structure import read_graph
from workflows.definition.validation import validate
from workflows.models.connection import Connection
from workflows.uses import approve

pytestmark = pytest.mark.postgresql

CONFIG = {"connectionRef": "Shop", "query": "SELECT MAX(id) FROM orders", "intervalSeconds": 0.05}


@pytest.fixture
def shop(transactional_db, tmp_path):
    """Runs SQL in another database, of the kind that the tests themselves use."""
    if server := test_settings.POSTGRES:
        other = psycopg.connect(server.create_database(tmp_path.name), autocommit=True)
        place = {"host": "127.0.0.1", "port": server.port, "database": tmp_path.name, "tls": "disable"}
        Connection.objects.create(
            name="Shop", username="postgres", sealed_password=seal(other.info.password), **place
        )
    else:
        other = sqlite3.connect(tmp_path / "shop.db", isolation_level=None, timeout=30)
        Connection.objects.create(name="Shop", provider="sqlite", database=str(tmp_path / "shop.db"))
    with closing(other):
        other.execute("CREATE TABLE orders (id integer)")
        yield other.execute


def changes(source, least):
    return [(each["dbPrevious"], each["dbSentinel"]) for each in inputs_of(source, least)]


def test_each_change_fires_once_through_a_handover_and_an_error_but_not_a_restart(shop, watchers):
    stop_first, stop_second = watchers.start(), watchers.start()
    source = reaches(watched("databaseTrigger", CONFIG), health="healthy")

    shop("INSERT INTO orders VALUES (1)")
    changes(source, 1)
    shop("DELETE FROM orders")
    changes(source, 2)
    stop_first()
    shop("INSERT INTO orders VALUES (1)")
    changes(source, 3)
    shop("ALTER TABLE orders RENAME TO away")
    assert "orders" in reaches(source, health="failing").last_error
    shop("INSERT INTO away VALUES (2)")
    shop("ALTER TABLE away RENAME TO orders")
    changes(source, 4)
    stop_second()
    shop("INSERT INTO orders VALUES (3)")
    watchers.start()
    reaches(source, fires_skipped=1)
    shop("INSERT INTO orders VALUES (4)")

    assert changes(source, 5) == [(None, 1), (1, None), (None, 1), (1, 2), (3, 4)]

    Connection.objects.get().delete()
    assert reaches(source, health="failing").last_error == "There is no connection called 'Shop'."


def test_a_sentinel_keeps_every_digit_through_a_handover(shop, watchers):
    shop("INSERT INTO orders VALUES (1)")
    stop_first, _ = watchers.start(), watchers.start()
    query = "SELECT MAX(id) + 1790000000000000000 FROM orders"
    source = reaches(watched("databaseTrigger", CONFIG | {"query": query}), health="healthy")

    stop_first()
    shop("INSERT INTO orders VALUES (2)")

    assert changes(source, 1) == [(1790000000000000001, 1790000000000000002)]


def test_without_its_event_the_step_runs_the_query_and_it_can_only_read(shop):
    def step(**config):
        return run(chain(node("start", "databaseTrigger", CONFIG | config)))["start"]

    shop("INSERT INTO orders VALUES (7)")

    probe = step()
    assert (probe.output, probe.params) == ("The first cell is '7'.", {})
    assert "may only read" in step(query="DELETE FROM orders").error
    inline = {"connectionRef": "", "provider": "sqlite", "connectionString": "Data Source=:memory:"}
    assert "NODEPILOT_SQL_ALLOW_INLINE" in step(**inline).error


def test_publishing_takes_the_right_to_the_connection_and_a_query_without_templates(shop, make_user):
    def definition(**config):
        return chain(node("start", "databaseTrigger", CONFIG | config))

    with pytest.raises(Forbidden, match="use the connection 'Shop'"):
        approve(make_user("Viewer"), read_graph(definition()), "publish")
    assert [each.code for each in validate(definition(query="SELECT {{globals.x}}")).errors] == [
        "template-in-query"
    ]
    assert [each.field for each in validate(definition(connectionRef="")).errors] == ["config.connectionRef"]


def test_a_cursor_that_holds_only_text_counts_no_change(shop, watchers):
    shop("INSERT INTO orders VALUES (7)")
    source = watched("databaseTrigger", CONFIG)
    source.cursor_json = f'{{"value": "7", "at": "{source.since.isoformat()}"}}'
    source.save()

    watchers.start()

    assert reaches(source, health="healthy").fires_skipped == 0
