from django.utils import timezone

from tests.support.api import stored_run, stored_workflow


def status_of(api, run):
    return api.get(f"/executions/{run.pk}").json()["status"]


def test_a_run_without_a_worker_is_cancelled_at_once(api, workflow):
    run = stored_run(workflow, "Pending")

    assert api.post(f"/executions/{run.pk}/cancel").status_code == 204

    body = api.get(f"/executions/{run.pk}").json()
    assert (body["status"], body["outcome"]) == ("Cancelled", "cancelled")
    assert body["errorMessage"] == "Cancelled by operator."


def test_cancelling_an_ended_run_changes_nothing(api, workflow):
    run = stored_run(workflow)

    assert api.post(f"/executions/{run.pk}/cancel").status_code == 204
    assert status_of(api, run) == "Succeeded"


def test_cancel_all_covers_the_live_runs_of_one_workflow(api, workflow):
    runs = [stored_run(workflow, status) for status in ("Pending", "Running", "Succeeded")]
    runs.append(stored_run(stored_workflow("Other"), "Running"))

    assert api.post(f"/workflows/{workflow.pk}/cancel-all").json() == {"total": 2, "signalled": 2}
    assert [status_of(api, run) for run in runs] == ["Cancelled", "Cancelled", "Succeeded", "Running"]


def test_cancel_all_empties_the_queue_before_it_frees_a_slot(api, workflow):
    running = stored_run(workflow, "Running", admitted_at=timezone.now())
    queued = stored_run(workflow, "Pending", queued_at=timezone.now())

    api.post(f"/workflows/{workflow.pk}/cancel-all")

    queued.refresh_from_db()
    assert (queued.status, queued.admitted_at) == ("Cancelled", None)
    assert status_of(api, running) == "Cancelled"
