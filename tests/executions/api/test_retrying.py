import pytest

from executions.models import Execution
from tests.support.api import problem, stored_run
from tests.support.definitions import chain, node
from workflows.verbs.editing import Draft
from workflows.verbs.publishing import disable, publish


@pytest.fixture
def failed(workflow):
    """A run of version 1, after which version 2 was published."""
    run = stored_run(workflow, "Failed", outcome="failed", inputs_json='{"who":"Ada"}')
    publish(None, workflow, Draft("Report", chain(node("fix"))))
    return run


def test_a_retry_runs_the_published_version_with_the_same_inputs(api, failed):
    response = api.post(f"/executions/{failed.pk}/retry")
    body = response.json()

    assert (response.status_code, response["Location"]) == (202, f"/api/executions/{body['id']}")
    assert (body["status"], body["version"], body["triggeredBy"]) == ("Pending", 2, f"retry:{failed.pk}")
    assert body["inputParametersJson"] == '{"who":"Ada"}'
    assert Execution.objects.get(pk=body["id"]).resumes is None


def test_a_retry_from_the_failed_steps_stays_with_the_runs_own_version(api, failed):
    body = api.post(f"/executions/{failed.pk}/retry", {"fromFailed": True}).json()

    assert body["version"] == 1
    assert Execution.objects.get(pk=body["id"]).resumes == failed


def test_a_retry_with_the_fix_starts_what_its_preview_showed(api, failed):
    url, asked = f"/executions/{failed.pk}/retry", {"fromFailed": True, "version": "latest"}
    preview = api.get(f"{url}-preview?version=latest").json()
    fix = next(step for step in preview["steps"] if step["stepId"] == "fix")

    assert (preview["fromVersion"], fix["fate"], fix["change"]) == (1, "runs", "added")
    assert problem(api.post(url, asked | {"expectedPlan": "other"}), 409)["code"] == "plan_changed"
    started = api.post(url, asked | {"expectedPlan": preview["plan"]}).json()
    assert started["version"] == 2
    assert problem(api.post(url, asked), 409)["executionId"] == started["id"]


def test_a_live_run_cannot_be_retried(api, workflow):
    run = stored_run(workflow, "Running")

    assert "not ended" in problem(api.post(f"/executions/{run.pk}/retry"), 400)["detail"]


def test_a_run_of_a_disabled_workflow_cannot_be_retried(api, workflow, failed):
    disable(None, workflow)

    assert "disabled" in problem(api.post(f"/executions/{failed.pk}/retry"), 400)["detail"]


def test_inputs_that_cannot_be_decrypted_are_not_replayed(api, workflow):
    run = stored_run(workflow, "Failed", sealed_inputs="sealed with a lost key")

    assert problem(api.post(f"/executions/{run.pk}/retry"), 400)["code"] == "execution_inputs_not_replayable"
