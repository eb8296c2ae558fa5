import json
from datetime import UTC, datetime

from django.db import connection
from django.test.utils import CaptureQueriesContext

from executions.api.representations import execution_with_steps
from tests.support.api import stored_run, stored_step, stored_workflow


def at(second):
    return datetime(2026, 7, 1, 12, 0, second, tzinfo=UTC)


def test_a_run_and_its_steps_have_every_field_in_plain_json(workflow, make_user, settings):
    settings.TIME_ZONE = "Europe/Vienna"
    parent = stored_run(stored_workflow("Caller"))
    run = stored_run(
        workflow,
        "Failed",
        outcome="failed",
        error_message="It broke.",
        started_by=make_user("Operator"),
        parent=parent,
        inputs_json='{"a":"1"}',
        return_json='{"b":"2"}',
        worker="default on host",
        task="task-name",
        created_at=at(0),
        admitted_at=at(1),
        completed_at=at(4),
    )
    step = stored_step(
        run,
        "copy",
        "Failed",
        alias="copied",
        target="srv1",
        started_at=at(2),
        completed_at=at(3),
        attempt_count=2,
        failed_attempts_json='[{"number":1,"at":"2026-07-01T14:00:02+02:00","error":"busy"}]',
        input_json='{"message":"x"}',
        output="half",
        error="denied",
        params_json='{"n":"1"}',
        trace="transcript",
        warnings_json='["careful"]',
        error_line=3,
    )

    shown = execution_with_steps(run.pk)

    assert json.loads(json.dumps(shown)) == shown
    assert shown.pop("steps") == [
        {
            "id": str(step.pk),
            "stepId": "copy",
            "stepName": "Copy",
            "stepType": "log",
            "targetMachine": "srv1",
            "status": "Failed",
            "reason": None,
            "startedAt": "2026-07-01T12:00:02.000000Z",
            "completedAt": "2026-07-01T12:00:03.000000Z",
            "inputJson": '{"message":"x"}',
            "output": "half",
            "errorOutput": "denied",
            "errorLine": 3,
            "warnings": ["careful"],
            "attemptCount": 2,
            "failedAttempts": [{"number": 1, "at": "2026-07-01T12:00:02.000000Z", "error": "busy"}],
            "pausedAt": None,
            "variablesSnapshot": None,
            "traceOutput": "transcript",
            "outputParametersJson": '{"n":"1"}',
            "params": {"n": "1"},
            "cutParams": [],
            "outputVariable": "copied",
            "customActivityKey": None,
            "customActivityVersion": None,
            "customActivityHash": None,
        }
    ]
    assert shown == {
        "id": str(run.pk),
        "workflowId": str(workflow.pk),
        "version": 1,
        "status": "Failed",
        "outcome": "failed",
        "startedAt": "2026-07-01T12:00:01.000000Z",
        "completedAt": "2026-07-01T12:00:04.000000Z",
        "mode": "normal",
        "scope": [],
        "triggeredBy": "manual",
        "errorMessage": "It broke.",
        "traceId": None,
        "spanId": None,
        "returnData": '{"b":"2"}',
        "inputParametersJson": '{"a":"1"}',
        "inputs": {"a": "1"},
        "result": {"b": "2"},
        "startedByUsername": "operator",
        "parentExecutionId": str(parent.pk),
        "parentWorkflowName": "Caller",
        "stepsTotal": 1,
        "stepsCompleted": 1,
        "waitsForCapacity": [],
        "failedSteps": [{"stepId": "copy", "stepName": "Copy"}],
        "worker": "default on host",
        "task": "task-name",
    }


def test_a_waiting_run_shows_when_it_was_asked_for_and_null_for_the_rest(workflow):
    shown = execution_with_steps(stored_run(workflow, "Pending", created_at=at(0)).pk)

    assert shown["startedAt"] == "2026-07-01T12:00:00.000000Z"
    assert {name for name, value in shown.items() if value is None} == {
        *("outcome", "completedAt", "errorMessage", "traceId", "spanId", "returnData", "startedByUsername"),
        *("parentExecutionId", "parentWorkflowName", "failedSteps", "worker", "task", "result"),
    }


def test_a_run_that_is_being_stopped_has_no_outcome_yet(workflow):
    run = stored_run(workflow, "Running", outcome="cancelled")

    assert execution_with_steps(run.pk)["outcome"] is None


def test_skipped_steps_do_not_count_as_completed(workflow):
    run = stored_run(workflow)
    for node_id, status in {"a": "Succeeded", "b": "Succeeded", "c": "Skipped"}.items():
        stored_step(run, node_id, status)

    shown = execution_with_steps(run.pk)

    assert (shown["stepsTotal"], shown["stepsCompleted"]) == (3, 2)


def test_empty_output_differs_from_no_output(workflow):
    run = stored_run(workflow)
    stored_step(run, "silent")
    stored_step(run, "unreached", "Skipped")

    assert [step["output"] for step in execution_with_steps(run.pk)["steps"]] == ["", None]


def test_neither_sealed_columns_nor_the_definition_are_loaded(workflow):
    run = stored_run(workflow, parent=stored_run(workflow))
    stored_step(run, "a")

    with CaptureQueriesContext(connection) as queries:
        execution_with_steps(run.pk)

    sql = " ".join(query["sql"] for query in queries)
    assert "sealed_" not in sql
    assert "definition_json" not in sql
