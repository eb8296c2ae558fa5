import json

import pytest

from executions.models import Execution
from tests.support.api import problem, stored_credential, workflow_body
from tests.support.engine import set_global


@pytest.fixture
def path(workflow):
    return f"/workflows/{workflow.pk}"


def test_execute_answers_with_the_pending_run_and_where_to_find_it(api, path):
    response = api.post(f"{path}/execute")

    body = response.json()
    assert response.status_code == 202
    assert (body["status"], body["triggeredBy"], body["startedByUsername"]) == (
        "Pending",
        "manual",
        "operator",
    )
    assert response["Location"] == f"/api/executions/{body['id']}"
    assert api.get(f"/executions/{body['id']}").json() == body


def test_parameters_are_shown_typed_and_as_text_and_secret_ones_are_masked(api, path):
    parameters = {"city": "Graz", "count": 3, "hosts": ["a"], "password": "hunter2!"}

    body = api.post(f"{path}/execute", {"parameters": parameters}).json()

    shown = json.loads(body["inputParametersJson"])
    assert shown == {"city": "Graz", "count": "3", "hosts": '["a"]', "password": "***"}
    assert body["inputs"] == parameters | {"password": "***"}


def test_a_stored_secret_is_masked_in_the_parameters_before_the_run_begins(api, path):
    set_global("plain", "Graz")
    set_global("key", "the-old-key", secret=True)
    stored_credential(password="a-password")
    api.post(f"{path}/execute", {"parameters": {"text": "first"}})
    set_global("key", "the-new-key", secret=True)

    body = api.post(f"{path}/execute", {"parameters": {"text": "Graz the-new-key a-password"}}).json()

    assert json.loads(body["inputParametersJson"]) == {"text": "Graz *** ***"}


@pytest.mark.parametrize(("given", "stored"), [(30, 30), (0, None), (None, None), (10**7, 10**7)])
def test_the_timeout_is_kept_as_given(api, path, given, stored):
    api.post(f"{path}/execute", {"timeoutSeconds": given})

    assert Execution.objects.get().timeout_seconds == stored


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"timeoutSeconds": 10**9}, "timeoutSeconds is over the limit"),
        ({"parameters": {"__internal": "1"}}, "reserved"),
        ({"parameters": ["a"]}, "parameters: Must be an object"),
        ({"timeoutSeconds": -1}, "timeoutSeconds"),
        ({"timeoutSeconds": True}, "timeoutSeconds"),
        ({"draft": "maybe"}, "draft"),
        ({"inputs": {"dryRun": True}}, "inputs: This key is not known"),
    ],
)
def test_a_bad_request_starts_nothing(api, path, body, named):
    assert named in problem(api.post(f"{path}/execute", body), 400)["detail"]
    assert not Execution.objects.exists()


def test_a_disabled_workflow_does_not_start(api, path):
    api.post(f"{path}/disable")

    assert "disabled" in problem(api.post(f"{path}/execute"), 400)["detail"]


@pytest.mark.parametrize(("draft", "version"), [(False, 1), (True, 2)])
def test_the_draft_runs_only_when_asked_for(api, path, draft, version):
    api.post(f"{path}/lock")
    api.put(path, workflow_body())

    assert api.post(f"{path}/execute", {"draft": draft, "debug": False}).json()["version"] == version


def test_a_draft_run_needs_the_lock(api, path):
    problem(api.post(f"{path}/execute", {"draft": True}), 423)


def test_a_start_over_a_skipping_limit_is_a_skipped_run(api, path):
    api.put(f"{path}/concurrency-limit", {"maxConcurrentExecutions": 1, "onLimit": "skip"})
    first = api.post(f"{path}/execute").json()

    second = api.post(f"{path}/execute").json()

    assert (second["status"], second["outcome"]) == ("Skipped", None)
    assert first["id"] in second["errorMessage"]
