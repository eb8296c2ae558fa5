import json
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.api import Api, problem, stored_run, stored_workflow, workflow_body
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger

pytestmark = pytest.mark.postgresql

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)


def names(rows):
    return [row["name"] for row in rows]


def timed_run(workflow, minute, seconds, status="Succeeded"):
    start = NOON + timedelta(minutes=minute)
    end = start + timedelta(seconds=seconds)
    return stored_run(workflow, status, created_at=start, admitted_at=start, completed_at=end)


def test_a_workflow_has_every_field(api):
    definition = chain(trigger(city="Graz"), node("greet"))
    id = api.post("/workflows", workflow_body("Report", definition, description="Daily")).json()["id"]

    body = api.get(f"/workflows/{id.upper()}").json()

    assert json.loads(body.pop("definitionJson")) == definition
    assert all(body.pop(name).endswith("Z") for name in ("createdAt", "updatedAt", "checkedOutAt"))
    assert body == {
        "id": id,
        "name": "Report",
        "description": "Daily",
        "version": 1,
        "publishedVersion": None,
        "isEnabled": False,
        "createdBy": "operator",
        "updatedBy": "operator",
        "activityCount": 1,
        "triggerTypes": ["manualTrigger"],
        "lastExecution": None,
        "successCount": 0,
        "totalCount": 0,
        "avgDurationMs": None,
        "maxConcurrentExecutions": None,
        "onLimit": "queue",
        "cluster": "default",
        "checkedOutByUserId": str(api.user.pk),
        "checkedOutByUserName": "operator",
        "folderId": "00000000-0000-0000-0000-000000000001",
        "folderPath": "/",
        "capabilities": {
            "canRead": True,
            "canRun": True,
            "canEdit": True,
            "canDelete": False,
            "canAdmin": False,
        },
    }


def test_a_row_trades_the_definition_for_a_flag(api):
    whole = api.get(f"/workflows/{stored_workflow(definition=chain(trigger(city='Graz'))).pk}").json()
    del whole["definitionJson"]

    assert api.get("/workflows").json() == [whole | {"hasManualTriggerParameters": True}]


def test_an_unknown_id_is_404(api):
    problem(api.get(f"/workflows/{uuid.uuid4()}"), 404)


def test_a_viewer_gets_the_graph_without_configs_or_literals(make_user):
    def definition(hidden, literal):
        work = node(
            "work", config={"message": hidden, "retry": hidden}, label="Work", breakpointCondition=hidden
        )
        test = compare(output_of("start"), "==", literal)
        condition = {"type": "group", "op": "AND", "children": [{"type": "not", "child": test}]}
        nodes = [node("start", "manualTrigger"), work | {"position": {"x": 1, "y": 2}, "scorchRaw": hidden}]
        return graph(nodes, edge("start", "work", condition, label="go")) | {"_comment": hidden}

    stored = stored_workflow(definition=definition({"a": ["hunter2"]}, {"value": 42}), published=False)

    body = Api(make_user("Viewer")).get(f"/workflows/{stored.pk}").json()

    assert json.loads(body["definitionJson"]) == definition("***", {"value": "***"})
    assert [name for name, allowed in body["capabilities"].items() if allowed] == ["canRead"]


def test_the_figures_cover_each_workflows_last_twenty_runs(api):
    busy, quiet = stored_workflow("Busy"), stored_workflow("Quiet")
    timed_run(quiet, 0, 0.5)
    for minute in range(5):
        timed_run(busy, minute, 3600)
    for minute in range(5, 24):
        timed_run(busy, minute, 1)
    last = timed_run(busy, 24, 21, "Failed")

    rows = {row["name"]: row for row in api.get("/workflows").json()}

    figures = {name: (r["totalCount"], r["successCount"], r["avgDurationMs"]) for name, r in rows.items()}
    assert figures == {"Busy": (20, 19, 2000), "Quiet": (1, 1, 500)}
    assert rows["Busy"]["lastExecution"] == {
        "id": str(last.pk),
        "status": "Failed",
        "startedAt": "2026-07-01T12:24:00.000000Z",
        "completedAt": "2026-07-01T12:24:21.000000Z",
        "durationMs": 21000,
    }


def test_a_live_run_has_no_duration_to_average(api):
    workflow = stored_workflow()
    timed_run(workflow, 0, 4)
    stored_run(workflow, "Pending", created_at=NOON + timedelta(hours=1))

    body = api.get(f"/workflows/{workflow.pk}").json()

    assert (body["avgDurationMs"], body["lastExecution"]["durationMs"]) == (4000, None)


def test_the_plain_list_holds_all_workflows_and_the_last_changed_first(api):
    for name in "ABC":
        stored_workflow(name)

    assert names(api.get("/workflows").json()) == ["C", "B", "A"]


def test_names_lists_ids_and_names_alphabetically(api):
    second, first = stored_workflow("Beta"), stored_workflow("alpha")

    assert api.get("/workflows/names").json() == [{"id": str(w.pk), "name": w.name} for w in (first, second)]


def test_a_page_says_where_it_is(api):
    for name in "ABCDE":
        stored_workflow(name)

    page = api.get("/workflows/paged?page=2&pageSize=2").json()

    assert names(page.pop("items")) == ["C", "B"]
    assert page == {"page": 2, "pageSize": 2, "total": 5, "totalPages": 3}


def test_a_page_past_the_end_is_empty(api):
    stored_workflow()

    page = api.get("/workflows/paged?page=2000000000").json()

    assert (page["items"], page["total"]) == ([], 1)


@pytest.mark.parametrize(("query", "size"), [("", 50), ("pageSize=", 50), ("pageSize=5000", 200)])
def test_the_page_size_has_a_default_and_a_cap(api, query, size):
    assert api.get(f"/workflows/paged?{query}").json()["pageSize"] == size


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("sortBy=name&sortDir=asc", ["alpha", "Beta 100%"]),
        ("sortBy=created&sortDir=ASC", ["Beta 100%", "alpha"]),
        ("sortBy=status", ["Beta 100%", "alpha"]),
        ("sortBy=activities", ["alpha", "Beta 100%"]),
        ("search=ALPH", ["alpha"]),
        ("search=%25", ["Beta 100%"]),
        ("folderId=00000000-0000-0000-0000-000000000001", ["alpha", "Beta 100%"]),
    ],
)
def test_pages_are_sorted_and_searched(api, query, expected):
    stored_workflow("Beta 100%")
    stored_workflow("alpha", chain(node("a")), published=False)

    assert names(api.get(f"/workflows/paged?{query}").json()["items"]) == expected


@pytest.mark.parametrize("query", ["page=0", "pageSize=x", "sortBy=password", "folderId=root"])
def test_a_bad_query_value_is_named(api, query):
    assert problem(api.get(f"/workflows/paged?{query}"), 400)["detail"].startswith(query.split("=")[0])


@pytest.mark.parametrize("asked", ["Büro / Nacht", "BÜRO / nacht"])
def test_a_name_is_found_in_any_case(api, asked):
    workflow = stored_workflow("Büro / Nacht")

    assert api.get(f"/workflows/by-name/{quote(asked)}").json()["id"] == str(workflow.pk)


@pytest.mark.parametrize(("asked", "status"), [("Twin", 200), ("twin", 409), ("other", 404), ("%00", 404)])
def test_the_exact_name_wins_and_an_ambiguous_one_is_a_conflict(api, asked, status):
    stored_workflow("Twin")
    stored_workflow("TWIN")

    assert api.get(f"/workflows/by-name/{asked}").status_code == status


@pytest.mark.parametrize("path", ["/workflows", "/workflows/paged?pageSize=200", "/workflows/names"])
def test_a_list_of_100_takes_the_queries_of_a_list_of_1_and_loads_no_definition(api, path):
    def queries_after_adding(count):
        for _ in range(count):
            timed_run(stored_workflow(), 0, 1)
        with CaptureQueriesContext(connection) as queries:
            assert api.get(path).status_code == 200
        return [query["sql"] for query in queries]

    few, many = queries_after_adding(1), queries_after_adding(99)

    assert len(few) == len(many)
    assert not any("definition_json" in sql or "sealed_" in sql for sql in many)
