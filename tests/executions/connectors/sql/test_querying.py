import json
import os
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

import pytest
from django.conf import settings

from executions.connectors.errors import OutboundError
from executions.connectors.sql.database import Database
from executions.connectors.sql.querying import run_query
from executions.connectors.stopping import Stopped, StopToken
from tests.support.engine import wait_until
from workflows.definition.values import compact

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'one')"


def failure(*arguments, **options):
    with pytest.raises(OutboundError) as caught:
        run_query(*arguments, **options)
    return caught.value


def ids(database):
    return [row["id"] for row in run_query(database, "SELECT id FROM t ORDER BY id").rows]


def test_values_are_bound_and_stay_text(database):
    run_query(database, TABLE)
    name = "x'); DROP TABLE t; -- @id %s ✓"

    written = run_query(database, "INSERT INTO t VALUES (:id, $Name)", {"@id": 2, "name": name, "spare": 1})
    read = run_query(database, "SELECT name, '@id;' AS t /* @no */ FROM t WHERE id = @id -- :no", {"id": "2"})
    nothing = run_query(database, "SELECT id FROM t WHERE id < 0")

    assert (written.columns, written.rows, written.rows_affected) == (None, [], 1)
    assert read.rows == json.loads(read.text) == [{"name": name, "t": "@id;"}]
    assert (nothing.columns, nothing.rows, nothing.text, nothing.first_cell) == (["id"], [], "[]", "")
    assert "has no 'id'" in str(failure(database, "DELETE FROM t WHERE id = @id", {"idd": 1}))
    assert ids(database) == [1, 2]


LONG_NUMBERS = [10**30 + 1, Decimal("12345678901234567.89"), Decimal("0.1234567890123456789012")]


def test_parameters_come_back_exact(database):
    values = [None, "", "007", "\ufeff😀", 2**63 - 1, -(2**63), Decimal("0.1"), Decimal("-1234.5678")]
    values += [True, False, *LONG_NUMBERS] if database.provider == "postgres" else []
    nested = {"a": [*LONG_NUMBERS, None, True, []]}
    given = {f"v{at}": value for at, value in enumerate(values)}

    row = run_query(database, "SELECT " + ", ".join(f"@{name} AS {name}" for name in given), given).rows[0]
    kind = "json" if database.provider == "postgres" else "text"

    assert compact(row) == compact(given)
    assert run_query(database, f"SELECT CAST(@v AS {kind})", {"v": nested}).first_cell == compact(nested)


@pytest.mark.parametrize("number", LONG_NUMBERS)
def test_sqlite_takes_a_long_number_only_as_text(sqlite, number):
    assert f"'n' is {number}, which SQLite would round" in str(failure(sqlite, "SELECT @n", {"n": number}))
    assert run_query(sqlite, "SELECT cast( @n as TEXT)", {"n": number}).first_cell == str(number)


def test_bytes_that_are_no_text_are_base64_or_refused(sqlite):
    assert "The column 'a' holds bytes" in str(failure(sqlite, "SELECT CAST(x'89' AS TEXT) AS a"))
    assert run_query(sqlite, "SELECT x'89'").first_cell == "iQ=="


def test_a_script_is_all_or_nothing(database):
    run_query(database, TABLE)
    announced = []

    def object_to_it():
        raise Stopped

    script = "INSERT INTO t VALUES (2, '');\nINSERT INTO t VALUES (1, '')"
    error = failure(database, script, before_effect=lambda: announced.append(1))
    with pytest.raises(Stopped):
        run_query(database, "DELETE FROM t", before_effect=object_to_it)
    too_large = failure(database, "DELETE FROM t RETURNING *", most_bytes=10)

    assert (error.cause, error.was_sent, announced) == ("rejected", False, [])
    assert "line 2" in str(error)
    assert "over the result limit" in str(too_large)
    assert ids(database) == [1]


def test_a_script_with_transactions_of_its_own_may_fail_half_done(database):
    run_query(database, f"{TABLE}; VACUUM")

    assert failure(database, "BEGIN; INSERT INTO t VALUES (2, ''); COMMIT; SELECT nonsense").was_sent
    assert "left a transaction open" in str(failure(database, "BEGIN; DELETE FROM t"))
    assert ids(database) == [1, 2]


def test_a_read_only_query_cannot_write(database):
    run_query(database, TABLE)

    for sql in ("DELETE FROM t", "WITH x AS (SELECT 1) DELETE FROM t", "SELECT 1; COMMIT; DELETE FROM t"):
        assert not failure(database, sql, read_only=True).was_sent
        assert not failure(replace(database, is_read_only=True), sql).was_sent
    assert ids(database) == [1]


def test_endless_queries_end_at_the_limits(database):
    endless = COUNTING + "SELECT i FROM n"

    assert "result limit" in str(failure(database, endless, most_bytes=10_000))
    assert run_query(database, endless, read_only=True, most_rows=1).first_cell == "1"
    error = failure(database, COUNTING + "SELECT count(*) FROM n", seconds=0.2)
    assert (error.cause, error.was_sent) == ("timeout", False)


def test_postgres_values_become_json(postgres):
    result = run_query(
        postgres,
        """SELECT 12.50 AS price, 0.12345678901234567890 AS exact, 'NaN'::float8 AS nan, true AS yes,
           date '2026-12-31' AS day, timestamptz '2026-12-31 10:00+01' AS at, 'infinity'::timestamp AS never,
           interval '1 day' AS span, '\\x00ff'::bytea AS raw, array[1, 2] AS list, @doc::jsonb AS doc,
           @half AS half, (array[7, 8])[1:array_length(array[1], 1)] AS slice, $$;@x$$ AS id, NULL AS id""",
        {"doc": {"a": [1.5]}, "half": 0.5},
    )

    assert result.rows == [
        {
            "price": 12.5,
            "exact": Decimal("0.12345678901234567890"),
            "nan": "NaN",
            "yes": True,
            "day": "2026-12-31",
        }
        | {
            "at": "2026-12-31T09:00:00+00:00",
            "never": "infinity",
            "span": "P1D",
            "raw": "AP8=",
            "list": [1, 2],
        }
        | {"doc": {"a": [1.5]}, "half": 0.5, "slice": [7], "id": ";@x", "id_2": None}
    ]
    assert result.first_cell == "12.50"
    assert "NUL" in str(failure(postgres, "SELECT @a", {"a": "\0"}))


def test_a_stop_ends_the_query_on_the_server(postgres):
    stop = StopToken()

    def sleepers():
        return run_query(postgres, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'").rows

    threading.Thread(target=lambda: wait_until(sleepers) and stop.request()).start()
    with pytest.raises(Stopped):
        run_query(postgres, "SELECT pg_sleep(600)", seconds=None, stop=stop)

    wait_until(lambda: not sleepers())


def test_only_a_connection_lost_at_the_commit_leaves_doubt(postgres):
    run_query(postgres, TABLE)
    end_it = (
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE state = 'idle in transaction'"
    )

    early = failure(postgres, "DELETE FROM t; SELECT pg_terminate_backend(pg_backend_pid())")
    late = failure(postgres, "DELETE FROM t", before_effect=lambda: run_query(postgres, end_it))

    assert [(each.cause, each.was_sent) for each in (early, late)] == [("lost", False), ("lost", True)]


def test_failures_to_connect_say_why(postgres):
    wrong = failure(replace(postgres, password="not it"), "SELECT 1")
    plain = failure(replace(postgres, tls="verify-full"), "SELECT 1")

    assert (wrong.cause, "not it" in str(wrong)) == ("invalid", False)
    assert "does not support SSL" in str(plain)


def test_bodies_keep_their_semicolons(postgres, sqlite):
    trigger = """CREATE TRIGGER g AFTER DELETE ON t BEGIN
        INSERT INTO t VALUES (CASE WHEN 1 THEN 2 END, ''); INSERT INTO t VALUES (3, ''); END;
        DELETE FROM t WHERE id = 1"""
    function = "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END; SELECT f()"

    run_query(sqlite, f"{TABLE}; {trigger}")

    assert ids(sqlite) == [2, 3]
    assert run_query(postgres, function).first_cell == "2"


def test_sqlite_waits_for_a_lock_until_the_time_is_up(sqlite):
    with closing(sqlite3.connect(sqlite.name, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")

        assert failure(sqlite, TABLE, seconds=0.3).cause == "timeout"


def test_our_own_file_cannot_be_reached_by_any_name(sqlite, tmp_path, monkeypatch):
    own = tmp_path / "own.sqlite3"
    own.touch()
    monkeypatch.setitem(settings.DATABASES["default"], "ENGINE", "django.db.backends.sqlite3")
    monkeypatch.setitem(settings.DATABASES["default"], "NAME", str(own))
    (tmp_path / "soft").symlink_to(own)
    os.link(own, tmp_path / "hard")

    for path in (own, tmp_path / "soft", tmp_path / "hard", f"{own}-wal", f"{tmp_path}/./{own.name}"):
        assert "own database" in str(failure(Database("sqlite", str(path)), "SELECT 1"))
        assert "own database" in str(failure(sqlite, f"ATTACH '{path}' AS o"))
        assert "own database" in str(failure(sqlite, f"VACUUM INTO '{path}'"))
    for name in ("@path", f"'' || '{own}'", f"'file:{own}'"):
        assert "plain path" in str(failure(sqlite, f"ATTACH {name} AS o", {"path": str(own)}))
    run_query(sqlite, f"VACUUM INTO '{tmp_path / 'copy.db'}'")
    assert ((tmp_path / "copy.db").exists(), own.stat().st_size) == (True, 0)


def test_a_database_in_memory_reaches_no_file_and_no_process_wide_setting(tmp_path):
    memory = Database("sqlite", ":memory:")

    assert "attached only" in str(failure(memory, f"ATTACH '{tmp_path / 'a.db'}' AS a"))
    assert "cannot be set" in str(failure(memory, f"PRAGMA Temp_Store_Directory = '{tmp_path}'"))
    assert list(tmp_path.iterdir()) == []
