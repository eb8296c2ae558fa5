import uuid
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from executions.api.representations import execution_with_steps
from tests.support.api import Api, problem, stored_run, stored_step, stored_workflow

pytestmark = pytest.mark.postgresql


def at(second):
    return datetime(2026, 7, 1, tzinfo=UTC) + timedelta(seconds=second)


@pytest.fixture
def runs(api, workflow):
    """Three runs that the status tells apart, oldest first."""
    return [
        stored_run(workflow, created_at=at(0), admitted_at=at(0), completed_at=at(1), started_by=api.user),
        stored_run(
            stored_workflow("backup"),
            "Failed",
            created_at=at(1),
            admitted_at=at(1),
            completed_at=at(9),
            triggered_by="scheduleTrigger",
            error_message="Disk full.",
        ),
        stored_run(workflow, "Running", created_at=at(2), admitted_at=at(2), triggered_by="webhook"),
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "Running Failed Succeeded"),
        ("sortDir=asc", "Succeeded Failed Running"),
        ("sortBy=duration", "Failed Succeeded Running"),
        ("sortBy=status", "Succeeded Running Failed"),
        ("sortBy=trigger&sortDir=asc", "Succeeded Failed Running"),
        ("sortBy=workflow&sortDir=asc&pageSize=1", "Failed"),
        ("page=2&pageSize=2", "Succeeded"),
        ("activeOnly=true", "Running"),
        ("activeOnly=False&terminalOnly=True", "Failed Succeeded"),
        ("status=failed", "Failed"),
        ("workflowId={run.workflow_id}", "Running Succeeded"),
        ("search=BACKUP", "Failed"),
        ("search=disk", "Failed"),
        ("search=webhook", "Running"),
        ("search=operator", "Succeeded"),
        ("search={run.pk}", "Succeeded"),
        ("status=Failed&activeOnly=true", ""),
    ],
)
def test_the_list_is_filtered_and_sorted(api, runs, query, expected):
    items = api.get(f"/executions?{query.format(run=runs[0])}").json()["items"]

    assert [item["status"] for item in items] == expected.split()


def test_the_list_is_a_page_of_whole_executions(api, workflow):
    run = stored_run(workflow, return_json='{"a":"1"}')

    page = api.get("/executions").json()

    assert page.pop("items") == [api.get(f"/executions/{run.pk}").json()]
    assert page == {"page": 1, "pageSize": 100, "total": 1, "totalPages": 1, "isTotalExact": True}


def test_runs_that_sort_alike_each_appear_on_one_page(api, workflow):
    ids = {str(stored_run(workflow, created_at=at(0)).pk) for _ in range(6)}

    pages = [api.get(f"/executions?pageSize=2&page={page}").json() for page in (1, 2, 3)]

    assert {item["id"] for page in pages for item in page["items"]} == ids


def test_payloads_that_are_not_wanted_are_not_loaded(api, workflow):
    stored_run(workflow, inputs_json='{"a":"1"}', return_json='{"b":"2"}')

    with CaptureQueriesContext(connection) as queries:
        [item] = api.get("/executions?includePayloads=false").json()["items"]

    assert (item["inputParametersJson"], item["returnData"]) == (None, None)
    assert not any("return_json" in query["sql"] for query in queries)


@pytest.mark.parametrize("query", ["status=Done", "workflowId=7", "activeOnly=perhaps", "sortDir=up"])
def test_a_bad_filter_is_refused_instead_of_ignored(api, query):
    assert problem(api.get(f"/executions?{query}"), 400)["detail"].startswith(query.split("=")[0])


def test_the_routes_show_what_the_run_command_prints(api, workflow):
    run = stored_run(workflow)
    stored_step(run, "a", input_json='{"message":"hi"}')
    path = f"/executions/{run.pk}"

    assert api.get(path).json() | {"steps": api.get(f"{path}/steps").json()} == execution_with_steps(run.pk)


def test_steps_come_in_the_order_they_started(api, workflow):
    run = stored_run(workflow)
    stored_step(run, "never", "Skipped", reason="It is disabled.")
    stored_step(run, "second", started_at=at(2))
    stored_step(run, "first", started_at=at(1))

    steps = api.get(f"/executions/{run.pk}/steps").json()

    assert [step["stepId"] for step in steps] == ["first", "second", "never"]
    assert steps[2]["reason"] == "It is disabled."


def test_a_viewer_sees_a_steps_result_but_not_its_config(make_user, workflow):
    run = stored_run(workflow)
    stored_step(run, "a", input_json='{"script":"Get-Secret"}', output="done")

    [step] = Api(make_user("Viewer")).get(f"/executions/{run.pk}/steps").json()

    assert (step["inputJson"], step["output"]) == (None, "done")


@pytest.mark.parametrize("route", ["", "/steps"])
def test_an_unknown_run_is_404(api, route):
    problem(api.get(f"/executions/{uuid.uuid4()}{route}"), 404)


@pytest.mark.parametrize("path", ["/executions", "/executions/{run.pk}/steps"])
def test_a_list_of_100_takes_the_queries_of_a_list_of_1_and_loads_nothing_sealed(api, workflow, path):
    run = stored_run(workflow)

    def queries_after_adding(count):
        for _ in range(count):
            stored_step(run, "a", "Failed")
            stored_step(stored_run(workflow, parent=run, started_by=api.user), "a", "Failed")
        with CaptureQueriesContext(connection) as queries:
            assert api.get(path.format(run=run)).status_code == 200
        return [query["sql"] for query in queries]

    few, many = queries_after_adding(1), queries_after_adding(99)

    assert len(few) == len(many)
    assert not any("sealed_" in sql or "definition_json" in sql for sql in many)
