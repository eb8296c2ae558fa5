from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from executions.connectors.sql.database import Database
from tests.support.postgres import PostgresServer


@pytest.fixture(scope="package")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    url = urlsplit(postgres_server.create_database(f"test_{uuid4().hex}"))
    return Database("postgres", url.path[1:], url.hostname, url.port, url.username, url.password, "disable")


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "my data%20#.db"
    path.touch()
    return Database("sqlite", str(path), may_attach_files=True)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)
