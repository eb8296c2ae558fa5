import pytest

from executions.connectors.errors import OutboundError
from executions.connectors.sql.binding import bind
from executions.connectors.sql.database import Database
from executions.connectors.sql.querying import run_query
from executions.connectors.sql.sql_server import odbc_string
from executions.connectors.sql.statements import only_reads, split
from executions.remote.database_settings import DatabaseSettings
from nodepilot.core.errors import Refusal
from nodepilot.management.commands.run import read_named_url


def spelled_out(**config):
    return DatabaseSettings.model_validate(config).spelled_out()


@pytest.mark.parametrize(
    "sql",
    [
        "\ufeff-- delete\nSELECT 'insert', \"update\" FROM t WHERE id IN (1, 2);",
        "WITH RECURSIVE n(i) AS (VALUES (1)) SELECT count(*), max(i)::numeric(3, 1) FROM n",
        "select distinct on (w.id) (now() at time zone 'Europe/Vienna')::date from w; select 2",
        "(SELECT 1) UNION (SELECT jsonb_array_length(@a))",
    ],
)
def test_plain_reads_are_recognised(sql):
    assert only_reads(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1; DELETE FROM t",
        "SELECT 1 DELETE FROM t",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM t",
        "SELECT * FROM t FOR UPDATE",
        "SELECT nextval('s')",
        "SELECT close_watch /* */ (1)",
        'SELECT "Close"(1)',
        "SELECT mine.count(1)",
        "SELECT DISTINCT ON (a) close_watch(a) FROM t",
        "SELECT 1 /* /* */ ; DELETE FROM t -- */",
        "EXPLAIN ANALYZE SELECT 1",
        "PRAGMA user_version = 2",
    ],
)
def test_anything_that_might_write_is_not_a_read(sql):
    assert not only_reads(sql)


def test_sql_server_gets_its_parameters_as_variables():
    (batch,) = split("DECLARE @n int; EXEC p @id = @id, @s = :Text, @t = '@id' -- [@id]", "sqlserver")

    assert bind(batch, {"id": 7, "text": ["x"]}, "sqlserver") == (
        "DECLARE @id bigint = ?, @Text nvarchar(max) = ?; "
        "DECLARE @n int; EXEC p @id = @id, @s = @Text, @t = '@id' -- [@id]",
        [7, '["x"]'],
    )


def test_a_read_on_sql_server_is_checked_before_connecting():
    with pytest.raises(OutboundError, match="COMMIT is refused"):
        run_query(Database("sqlserver"), "SELECT 1 COMMIT", read_only=True)


def test_a_password_cannot_add_keys_to_the_odbc_string():
    database = Database("sqlserver", "db", "sql\\one", 1444, "me", "p};Encrypt=no")

    assert odbc_string(database) == (
        "Server={sql\\one,1444};Database={db};UID={me};PWD={p}};Encrypt=no};"
        "Trusted_Connection=no;Encrypt=yes;TrustServerCertificate=no"
    )


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"provider": "sqlite", "connectionString": "Data Source=:memory:"}, "NODEPILOT_SQL_ALLOW_INLINE"),
        ({"provider": "Npgsql", "host": "db.test", "password": "x"}, "NODEPILOT_SQL_ALLOW_INLINE"),
        ({"provider": "postgres", "host": "db.test", "sslMode": "disable"}, "only for loopback"),
        ({"provider": "sqlite", "dataSource": "a/../b.db"}, "'..' is not allowed"),
        ({"provider": "sqlite"}, "Set connectionRef, or dataSource"),
    ],
)
def test_what_a_workflow_may_not_spell_out_is_refused(config, words):
    with pytest.raises(OutboundError, match=words):
        spelled_out(**config)


def test_connection_strings_are_read_as_ado_net_does(settings):
    settings.NODEPILOT_SQL_ALLOW_INLINE = True

    postgres = spelled_out(
        provider="postgresql",
        connectionString=" Host = db.test;Port=5433;User ID=me;;Password='a;''b';Pooling=true;",
    )
    sql_server = spelled_out(
        connectionString="Server=s,1;Initial Catalog=d;Integrated Security=SSPI;Encrypt=False"
    )

    assert postgres == Database("postgres", "", "db.test", 5433, "me", "a;'b")
    assert sql_server == Database("sqlserver", "d", "s,1", tls="disable")
    with pytest.raises(OutboundError, match=r"from character 10\.$"):
        spelled_out(connectionString="Server=s;Password='secret")


def test_a_connection_on_the_command_line_is_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    server, password = read_named_url("crm=postgresql://me:p%40ss@db.test:5433/crm?sslmode=require")
    file, _ = read_named_url("local=sqlite:///a.db")

    assert (server.name, server.place, server.tls, password) == ("crm", "db.test:5433/crm", "require", "p@ss")
    assert file.database == str(tmp_path / "a.db")
    with pytest.raises(Refusal, match="must look like"):
        read_named_url("postgresql://db.test/crm")
    with pytest.raises(Refusal, match="no other option"):
        read_named_url("crm=sqlserver://db.test/crm?ApplicationIntent=ReadOnly")
