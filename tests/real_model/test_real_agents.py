"""Runs against the endpoint that REAL_MODEL_BASE_URL, _NAME and _API_KEY name. Its model must call tools."""

import json
import os

import pytest

from executions import verbs
from executions.cluster.inline import driving
from executions.models import Execution
from tests.support.agents import agent_node, entries, member, team_node, tool
from tests.support.definitions import chain
from tests.support.engine import publish, read, wait_until
from tests.support.file_steps import make_tree
from workflows.models.model_profile import ModelProfile
from workflows.resources.model_profiles.verbs import save_profile

BASE_URL, MODEL, KEY = (os.environ.get(f"REAL_MODEL_{name}", "") for name in ("BASE_URL", "NAME", "API_KEY"))
SECONDS = 600

pytestmark = pytest.mark.skipif(not BASE_URL, reason="REAL_MODEL_BASE_URL names no endpoint.")


@pytest.fixture
def log(transactional_db, tmp_path):
    save_profile(None, ModelProfile(name="Real", base_url=BASE_URL, model=MODEL), KEY)
    return make_tree(tmp_path, {"app.log": "started\nERROR code 4711\nstopped\n"}) / "app.log"


def succeeded(step):
    execution = verbs.start(None, publish(chain(step)))
    with driving():
        wait_until(lambda: not Execution.objects.live().exists(), SECONDS + 60, pause=0.5)
    finished = read(execution)["a"]
    assert finished.status == "Succeeded", finished.error
    return finished


def test_an_agent_reads_a_file_and_reports_json(log):
    schema = {"type": "object", "required": ["code"], "properties": {"code": {"type": "integer"}}}
    config = {"task": f"Which error code is in {log}?", "resultFormat": "json", "resultSchema": schema}

    step = succeeded(agent_node(tool("files_read", log), timeoutSeconds=SECONDS, **config))

    assert json.loads(step.output)["code"] == 4711


def test_a_supervisor_delegates_and_asks_the_reviewer(log):
    members = member("reader", tool("files_read", log)), member("judge", isReviewer=True)

    step = succeeded(team_node(*members, task=f"Which error code is in {log}?", timeoutSeconds=SECONDS))

    assert "4711" in step.output
    assert any(each.startswith("To 'judge'") for each in entries("delegation"))
