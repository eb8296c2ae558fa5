import pytest

from executions import verbs
from executions.cluster.inline import driving
from executions.connectors.sql.querying import run_query
from nodepilot.core.errors import Forbidden
from tests.support.data_steps import problems_of, side_by_side, stored_connection
from tests.support.definitions import chain, node
from tests.support.engine import finish
from workflows.definition.values import indented
from workflows.verbs.editing import Draft, create
from workflows.verbs.grants import grant
from workflows.verbs.publishing import enable

MEMORY = {"provider": "sqlite", "dataSource": ":memory:"}


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "


@pytest.fixture
def main(transactional_db, postgres):
    fields = {"host": postgres.host, "port": postgres.port, "username": postgres.username, "tls": "disable"}
    return stored_connection("Main", postgres.password, provider="postgres", database=postgres.name, **fields)


def test_rows_reach_later_steps_whole(transactional_db, settings):
    settings.NODEPILOT_RESULT_LIMIT_BYTES = 2**20
    wide = ", ".join(f"i AS c{column}" for column in range(10))

    finished = side_by_side(
        "sql",
        {"name": "O'Brien"},
        two={**MEMORY, "query": "SELECT @n AS name, 1.5 AS rowCount UNION ALL SELECT NULL, 2"}
        | {"parameters": {"n": "{{manual.name}}"}},
        none={**MEMORY, "query": "SELECT 1 WHERE 0"},
        written={**MEMORY, "query": "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2)"},
        many={**MEMORY, "query": numbers(1200) + "SELECT i FROM n"},
        wide={**MEMORY, "query": numbers(20) + f"SELECT {wide} FROM n"},
        huge={**MEMORY, "query": numbers(9999) + "SELECT hex(zeroblob(5000)) FROM n"},
    )

    two, none, written = finished["two"], finished["none"], finished["written"]
    assert two.json == [{"name": "O'Brien", "rowCount": 1.5}, {"name": None, "rowCount": 2}]
    assert two.output == indented(two.json)
    assert two.params == {"rowCount": 2, "truncated": False, "name": "O'Brien"} | {
        "row0_name": "O'Brien",
        "row0_rowCount": 1.5,
        "row1_name": None,
        "row1_rowCount": 2,
    }
    assert (none.output, none.json, none.params["rowCount"]) == ("[]", [], 0)
    assert (written.output, written.json) == ("Statement executed. rowsAffected=2", [])
    assert written.params == {"rowsAffected": 2, "rowCount": 0}
    assert finished["many"].params["rowCount"] == 1200
    assert (len(finished["wide"].params), len(finished["wide"].json)) == (202, 20)
    assert "result limit of 1 MiB" in finished["huge"].error


def test_steps_use_a_stored_connection(main, postgres, settings):
    settings.NODEPILOT_SQL_PER_DATABASE = 2
    run_query(postgres, "CREATE TABLE t (id int PRIMARY KEY); CREATE SEQUENCE s; INSERT INTO t VALUES (1)")
    on = {"connectionRef": "main"}

    finished = side_by_side(
        "sql",
        added={**on, "query": "INSERT INTO t VALUES (2) RETURNING id"},
        twice={**on, "query": "INSERT INTO t VALUES (1)", "once": {"key": "k"}},
        function={**on, "query": "SELECT nextval('s')"},
        fenced={**on, "query": "SELECT nextval('s')", "readOnly": True},
        slow={
            **on,
            "query": "INSERT INTO t SELECT 3 FROM pg_sleep(600)",
            "timeoutSeconds": 0.5,
            "once": {"key": "k"},
        },
        unknown={"connectionRef": "other", "query": "SELECT 1"},
    )

    assert (finished["added"].json, finished["added"].params["rowsAffected"]) == ([{"id": 2}], 1)
    assert "SQLSTATE 23505" in finished["twice"].error
    assert finished["function"].json == [{"nextval": 1}]
    assert "read-only transaction" in finished["fenced"].error
    assert finished["slow"].error == "Timed out after 0.5 seconds."
    assert not any(step.in_doubt for step in finished.steps.values())
    assert finished["unknown"].error == "There is no connection called 'other'."
    assert run_query(postgres, "SELECT id FROM t ORDER BY id").rows == [{"id": 1}, {"id": 2}]


def test_a_connection_and_a_file_each_take_a_right(transactional_db, make_user, tmp_path):
    path, user = str(tmp_path / "a.db"), make_user(None)
    connection = stored_connection(database=path)

    def published(**config):
        workflow = create(
            None, Draft("SQL", chain(node("a", "sql", {"query": "CREATE TABLE t (a)", **config})))
        )
        grant(None, workflow, user, "edit")
        enable(user, workflow)
        return workflow

    with pytest.raises(Forbidden, match="use the connection 'MAIN'"):
        published(connectionRef="MAIN")
    with pytest.raises(Forbidden, match="on the server itself"):
        published(provider="sqlite", dataSource=path)
    by_name = published(connectionRef="{{manual.name}}")
    by_path = published(provider="{{manual.provider}}", dataSource=path)
    with driving():
        inputs = {"name": "main", "provider": "sqlite"}
        refused = [finish(verbs.start(None, each, inputs))["a"].error for each in (by_name, by_path)]
        assert all("is not allowed to" in error for error in refused)
        assert not (tmp_path / "a.db").exists()
        grant(None, connection, user, "use")
        assert finish(verbs.start(None, by_name, inputs)).status == "Succeeded"
    assert published(**MEMORY).is_enabled


def test_a_template_in_the_query_and_a_missing_database_block_publishing():
    problems = problems_of("sql", {"query": "SELECT '{{manual.name}}'"})

    assert "Put {{manual.name}} in `parameters`" in problems["config.query"]
    assert problems["config.connectionRef"] == "is required"


def test_a_value_cannot_replace_another_of_the_parameters_written_as_text(transactional_db):
    query = {**MEMORY, "query": "SELECT @tenant AS tenant, @v AS v"}
    finished = side_by_side(
        "sql",
        {"quoted": 'x", "tenant": "theirs', "bare": '1, "tenant": "theirs"', "plain": "7"},
        quoted=query | {"parameters": '{"tenant": "ours", "v": "{{manual.quoted}}"}'},
        bare=query | {"parameters": '{"tenant": "ours", "v": {{manual.bare}} }'},
        plain=query | {"parameters": '{"tenant": "no. {{manual.plain}}", "v": {{manual.plain}} }'},
    )

    assert finished["quoted"].json == [{"tenant": "ours", "v": 'x", "tenant": "theirs'}]
    assert "is not one JSON value" in finished["bare"].error
    assert finished["plain"].json == [{"tenant": "no. 7", "v": 7}]
