import runpy
import threading
import uuid

import psycopg
import pytest

from nodepilot.management.commands.run import read_named_url
from tests import settings
from tests.support.engine import set_global
from tests.support.installation import ROOT
from workflows.portability.bundle import read_file
from workflows.portability.importing import import_workflows
from workflows.resources.connections.verbs import save_connection
from workflows.verbs.publishing import enable

FOLDER = ROOT / "examples" / "follow-up"


class World(runpy.run_path(str(FOLDER / "stand_ins.py"))["StandIns"]):
    """The stand-ins. `meddle(method, path)` runs before an answer leaves, and may replace it."""

    meddle = None

    def answer(self, method, path, query, body):
        answer = super().answer(method, path, query, body)
        return (self.meddle and self.meddle(method, path)) or answer


@pytest.fixture
def world(transactional_db):
    with World(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        set_global("crmUrl", f"{server.url}/crm")
        set_global("trackerUrl", f"{server.url}/tracker")
        yield server
        server.shutdown()


@pytest.fixture
def tables(transactional_db):
    url = settings.POSTGRES.create_database(f"followup_{uuid.uuid4().hex}")
    save_connection(None, *read_named_url(f"followup={url}"))
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute((FOLDER / "schema.sql").read_text())
        yield connection


@pytest.fixture
def workflow(world, tables):
    (imported,) = import_workflows(None, read_file(FOLDER / "workflow.json")).imported
    enable(None, imported.workflow)
    imported.workflow.refresh_from_db()
    return imported.workflow
