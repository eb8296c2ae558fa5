import psycopg
import pytest

from tests.support.postgres import PostgresServer


def test_a_restart_keeps_the_data_and_a_stop_ends_the_server():
    with PostgresServer(fsync=True) as server:
        url = server.create_database("kept")
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE words AS SELECT upper('größer') AS word")

        server.restart()

        with psycopg.connect(url) as connection:
            word, fsync = connection.execute("SELECT word, current_setting('fsync') FROM words").fetchone()
    assert (word[:3], fsync) == ("GRÖ", "on")
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url, connect_timeout=5)
