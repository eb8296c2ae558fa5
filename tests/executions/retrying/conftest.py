import pytest

from executions import verbs
from executions.activities.contract import Done, Failed, Failure
from executions.cluster.inline import driving
from executions.retrying.verbs import preview, retry
from tests.support.engine import finish, publish
from tests.support.scripted import Scripted
from workflows.definition.catalog import catalog
from workflows.verbs import publishing
from workflows.verbs.editing import Draft


class Shop(Scripted):
    """A step's effect is its text. It fails with "typo" in it, and is in doubt with "lost"."""

    class Config(Scripted.Config):
        looks: bool = False

    def __init__(self):
        self.calls = []

    def reads_only(self, config):
        return config.looks

    def run(self, config, step):
        if "typo" in config.text:
            return Failed("Not found.")
        self.calls.append(config.text)
        if "lost" in config.text:
            return Failed("No answer.", Failure.UNKNOWN)
        return Done(config.text, partial="half" in config.text)

    def fail(self, definition, **inputs):
        self.workflow = publish(definition)
        self.last = finish(verbs.start(None, self.workflow, inputs))
        assert self.last.execution.outcome != "ok"
        return self.last.execution

    def fix(self, definition, workflow=None):
        workflow = workflow or self.workflow
        publishing.publish(None, workflow, Draft(workflow.name, definition))

    def plan(self, actor=None):
        return preview(actor, self.last.execution, "latest")

    def carry_on(self, definition=None, **options):
        """The effects of the retry."""
        if definition:
            self.fix(definition)
        self.calls = []
        self.last = finish(retry(None, self.last.execution, from_failed=True, version="latest", **options))
        return self.calls


@pytest.fixture
def shop(transactional_db, monkeypatch):
    monkeypatch.setitem(catalog, Shop.name, shop := Shop())
    with driving(catalog):
        yield shop
