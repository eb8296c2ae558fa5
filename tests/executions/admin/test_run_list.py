import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions.models import Execution
from nodepilot.core.admin.pages import BoundedPaginator
from tests.support.admin import find, make_run, make_workflow, run_url, text_of, unsaved_run

pytestmark = pytest.mark.postgresql

LIST = run_url("changelist")


@pytest.fixture
def runs(operator):
    backup, report = make_workflow("Backup"), make_workflow("Report")
    old = make_run(backup, outcome="partial", created_at=timezone.now() - timedelta(days=3))
    return {
        "old": old,
        "child": make_run(report, status="Failed", outcome="failed", parent=old, depth=1),
        "stopping": make_run(backup, status="Running", outcome="failed", started_by=operator.user),
    }


def listed(client, runs, query):
    names = {run_url("change", run): name for name, run in runs.items()}
    return [names[url] for url in find(client.get(f"{LIST}?{query}"), "//td[@class='field-run']/a/@href")]


def test_an_empty_list_says_what_to_do_next(viewer):
    assert "Choose Run beside one of the workflows" in text_of(viewer.get(LIST))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["stopping", "child", "old"]),
        ("status=Running", ["stopping"]),
        ("status=Succeeded", ["old"]),
        ("outcome=failed", ["child"]),
        ("outcome=partial", ["old"]),
        ("started=day", ["stopping", "child"]),
        ("level=top", ["stopping", "old"]),
        ("level=child", ["child"]),
        ("workflow={old.workflow_id}", ["stopping", "old"]),
        ("parent={old.pk}", ["child"]),
        ("q=repo", ["child"]),
        ("q=Operator", ["stopping"]),
        ("q={old.pk}", ["old"]),
        ("q={old}", ["old"]),
        ("q={day}", ["old"]),
        ("q=2026-02-31", []),
    ],
)
def test_filters_and_search(viewer, runs, query, expected):
    old = runs["old"]

    assert listed(viewer, runs, query.format(old=old, day=timezone.localdate(old.created_at))) == expected


def test_a_workflow_that_never_ran_lists_no_runs(viewer, runs):
    assert listed(viewer, runs, f"workflow={make_workflow('Idle').pk}") == []


@pytest.mark.parametrize("query", ["workflow=nonsense", "parent=1", "status=Asleep", "started=never", "p=99"])
def test_a_malformed_filter_leads_back_to_the_list(viewer, runs, query):
    assert "Backup" in text_of(viewer.get(f"{LIST}?{query}", follow=True))


def test_the_address_cannot_filter_on_hidden_columns(viewer):
    assert viewer.get(f"{LIST}?sealed_inputs__startswith=g").status_code == 400


def test_the_list_reads_no_whole_payloads_and_takes_no_query_per_row(viewer, runs):
    with CaptureQueriesContext(connection) as few:
        viewer.get(LIST)
    query_count = len(few)
    Execution.objects.bulk_create(
        unsaved_run(runs["old"].workflow, started_by=viewer.user) for _ in range(60)
    )

    with CaptureQueriesContext(connection) as many:
        viewer.get(LIST)

    assert len(many) == query_count
    sql = "".join(query["sql"] for query in many)
    assert [word for word in ("sealed_", "return_json") if word in sql] == []
    assert not re.search(r'(?<!\()"executions_execution"."(inputs_json|error_message)"', sql)


def test_counting_stops_at_a_bound_and_says_so(viewer, monkeypatch):
    monkeypatch.setattr(BoundedPaginator, "most", 60)
    workflow = make_workflow()
    Execution.objects.bulk_create(unsaved_run(workflow) for _ in range(70))

    assert "Only the newest 60 are listed" in text_of(viewer.get(LIST))
