"""The keywords for PostgreSQL and SQLite, on real databases."""

import pytest

from executions.connectors.errors import OutboundError
from executions.connectors.sql.database import read_connection_string
from executions.connectors.sql.querying import run_query


def with_keywords(postgres, text):
    place = f"Host={postgres.host};Port={postgres.port};Database={postgres.name};SSL Mode=Disable"
    logon = f"Username={postgres.username};Password={postgres.password or ''}"
    return read_connection_string("postgres", f"{place};{logon};{text}")


def test_postgresql_gets_its_keywords(postgres):
    run_query(postgres, r'CREATE TABLE t AS SELECT 1 a; CREATE SCHEMA "x \y" CREATE TABLE t (a int)')
    database = with_keywords(
        postgres,
        r"""Search Path='"x \y", public';Timezone=Asia/Tokyo;Application Name=a b;Options=-c work_mem=5MB;"""
        "Command Timeout=45;Timeout=90;Maximum Pool Size=5;Target Session Attributes=ReadWrite",
    )
    wanted = {
        "timezone": "Asia/Tokyo",
        "application_name": "a b",
        "work_mem": "5MB",
        "statement_timeout": "45s",
    }
    columns = ", ".join(f"current_setting('{name}') AS {name}" for name in wanted)

    assert run_query(database, f"SELECT count(*), {columns} FROM t").rows == [{"count": 0, **wanted}]


@pytest.mark.parametrize(
    ("text", "words"),
    [("Target Session Attributes=standby", "standby"), ("Channel Binding=Require", "channel binding")],
)
def test_a_server_that_is_not_as_demanded_is_refused(postgres, text, words):
    with pytest.raises(OutboundError, match=words):
        run_query(with_keywords(postgres, text), "SELECT 1")


def test_sqlite_gets_its_keywords(tmp_path):
    def query(text, sql):
        return run_query(
            read_connection_string("sqlite", f"Data Source={tmp_path / 'a.db'};{text}"), sql
        ).rows

    pragmas = "SELECT * FROM pragma_foreign_keys, pragma_recursive_triggers"
    for text in ("Mode=ReadWrite", "FailIfMissing=True"):
        with pytest.raises(OutboundError, match="cannot be opened"):
            query(text, "CREATE TABLE t (a)")
    with pytest.raises(OutboundError, match="may only read"):
        query("Version=3;Read Only=True", "CREATE TABLE t (a)")
    assert query("Cache=Shared", pragmas) == [{"foreign_keys": 1, "recursive_triggers": 0}]
    assert query("Foreign Keys=False;Recursive Triggers=True", pragmas) == [
        {"foreign_keys": 0, "recursive_triggers": 1}
    ]


@pytest.mark.parametrize(
    ("provider", "text", "words"),
    [
        ("postgres", "Host=h;Password=a;secret=b", "keyword number 3 is not one of PostgreSQL's"),
        ("postgres", "SSL Password=secret", "does not support its SSLPassword"),
        ("postgres", "SSL Mode=secret", "SSLMode must be one of"),
        ("sqlite", "Data Source=a;Password=secret", "does not support its Password"),
        ("sqlite", "Data Source=a;Mode=Read", "Mode must be one of"),
    ],
)
def test_the_rest_is_refused_without_quoting_it(provider, text, words):
    with pytest.raises(ValueError, match=words) as refusal:
        read_connection_string(provider, text)

    assert "secret" not in str(refusal.value)
