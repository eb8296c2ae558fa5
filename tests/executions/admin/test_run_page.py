import json
import uuid
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions.admin.run_page import MOST_CHILDREN, MOST_RUN_CHARACTERS
from executions.models import Execution
from nodepilot.core.models import ClusterHeartbeat
from tests.support import engine
from tests.support.admin import (
    buttons_of,
    find,
    make_run,
    make_step,
    make_workflow,
    run_url,
    signed_in,
    text_of,
    unsaved_run,
)
from tests.support.definitions import chain, node, trigger


@pytest.fixture
def workflow(db):
    return make_workflow()


def page(client, run):
    return client.get(run_url("change", run))


def test_a_real_run_shows_its_inputs_steps_and_return_data(transactional_db, operator):
    answer = node("answer", "returnData", {"data": {"greeting": "Hello, {{manual.who}}"}})
    run = engine.run(chain(trigger(who=""), answer), {"who": "Ada"}).execution

    response = page(operator, run)

    assert text_of(response, "//h1") == "Test Succeeded"
    assert text_of(response, "//*[@id='inputs']//dd") == "Ada"
    assert text_of(response, "//*[@id='returned']//dd") == "Hello, Ada"
    assert find(response, "//summary/*[@class='name']/text()") == ["start", "answer"]


def test_it_says_who_and_what_started_the_run_and_where(viewer, workflow):
    run = make_run(workflow, triggered_by="api", started_by=viewer.user, worker="host-a", task="task-7")

    text = text_of(page(viewer, run))

    assert [part for part in ("API · viewer", "host-a", "task-7") if part not in text] == []


def test_failed_steps_are_open_and_linked_from_the_error(viewer, workflow):
    run = make_run(workflow, status="Failed", outcome="failed", error_message="It broke")
    make_step(run, "fine")
    make_step(run, "copy", status="Failed", error="Disk full")

    response = page(viewer, run)

    assert find(response, "//details[@open]/@id") == ["step-1"]
    assert find(response, "//*[@id='run-error']//a/@href") == ["#step-1"]
    assert "It broke" in text_of(response, "//*[@id='run-error']")


def test_a_step_shows_all_that_is_known_of_it(operator, workflow):
    run = make_run(workflow)
    now = timezone.now()
    texts = {"output": "the output", "error": "the error", "trace": "the trace", "reason": "the reason"}
    make_step(
        run,
        started_at=now - timedelta(seconds=2),
        completed_at=now,
        attempt_count=2,
        failed_attempts_json=json.dumps([{"number": 1, "at": now.isoformat(), "error": "first try"}]),
        input_json='{"script":"the input"}',
        params_json='{"key":"the param"}',
        **texts,
    )

    text = text_of(page(operator, run), "//details")

    expected = [*texts.values(), "the input", "the param", "first try", "2 attempts · 2.0 s"]
    assert [part for part in expected if part not in text] == []


def test_the_resolved_input_is_for_editors_only(viewer, workflow):
    run = make_run(workflow)
    make_step(run, input_json='{"script":"Get-Payroll"}', output="done")

    for url in (run_url("change", run), run_url("live", run), run_url("step", run, 0)):
        assert "done" in viewer.get(url).text
        assert "Get-Payroll" not in viewer.get(url).text


def test_sealed_columns_are_never_selected(operator, workflow):
    run = make_run(workflow, parent=make_run(workflow), status="Running")
    make_run(workflow, parent=run)
    make_step(run)

    with CaptureQueriesContext(connection) as queries:
        for url in (run_url("change", run), run_url("live", run), run_url("step", run, 0)):
            assert operator.get(url).status_code == 200

    assert "sealed_" not in "".join(query["sql"] for query in queries)


def test_long_return_data_is_cut_and_says_so(viewer, workflow):
    run = make_run(workflow, return_json=json.dumps({"rows": "x" * 10 * MOST_RUN_CHARACTERS}))

    response = page(viewer, run)

    assert "Cut for display" in text_of(response, "//*[@id='returned']")
    assert len(response.text) < 2 * MOST_RUN_CHARACTERS


def test_long_output_continues_on_the_steps_own_page(viewer, workflow):
    run = make_run(workflow)
    make_step(run, output="x" * 20_000 + "the end")

    response = page(viewer, run)
    [more] = find(response, "//a[text()='Show more of this step']/@href")

    assert "the end" not in response.text
    assert "the end" in viewer.get(more).text


def test_many_children_are_bounded_with_failed_ones_first(viewer, workflow):
    run = make_run(workflow)
    Execution.objects.bulk_create(unsaved_run(workflow, parent=run, item_index=index) for index in range(99))
    failed = make_run(workflow, parent=run, item_index=99, status="Failed")

    response = page(viewer, run)

    links = find(response, "//*[@id='children']//td/a/@href")
    assert (len(links), links[0]) == (MOST_CHILDREN, run_url("change", failed))
    assert find(response, "//a[text()='All child runs']/@href") == [
        f"{run_url('changelist')}?parent={run.pk}"
    ]


def test_a_child_links_to_its_parent(viewer, workflow):
    parent = make_run(workflow)

    assert run_url("change", parent) in find(page(viewer, make_run(workflow, parent=parent)), "//dd/a/@href")


@pytest.mark.parametrize(("status", "follows"), [("Pending", True), ("Running", True), ("Failed", False)])
def test_only_a_live_run_asks_to_be_fetched_again(viewer, workflow, status, follows):
    run = make_run(workflow, status=status)

    for name in ("change", "live"):
        assert bool(find(viewer.get(run_url(name, run)), "//*[@id='live']/@data-source")) is follows


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"status": "Pending", "queued_at": timezone.now()}, "Waiting for a slot"),
        ({"status": "Running", "stopping_as": "Cancelled"}, "Stopping"),
        ({"status": "Succeeded", "outcome": "partial"}, "Succeeded in part"),
    ],
)
def test_the_status_says_what_is_going_on(viewer, workflow, fields, shown):
    assert text_of(page(viewer, make_run(workflow, **fields)), "//*[@role='status']") == shown


@pytest.mark.parametrize(
    ("cluster", "age", "status", "warns"),
    [
        ("default", 0, "Pending", False),
        ("default", 16, "Pending", True),
        ("other", 0, "Running", True),
        ("other", 0, "Succeeded", False),
    ],
)
def test_it_warns_when_no_worker_can_drive_the_run(viewer, workflow, cluster, age, status, warns):
    run = make_run(workflow, status=status)
    seen_at = timezone.now() - timedelta(seconds=age)
    ClusterHeartbeat.objects.create(id=uuid.uuid4(), name=cluster, host="a", pid=1, seen_at=seen_at)

    assert ("No worker is running for the cluster 'default'" in text_of(page(viewer, run))) is warns


def test_cancel_ends_the_run(operator, workflow):
    run = make_run(workflow, status="Pending")
    assert buttons_of(page(operator, run)) == ["Cancel run"]

    response = operator.post(run_url("cancel", run), follow=True)

    assert "Cancelled by operator" in text_of(response)
    assert buttons_of(response) == ["Retry from the failed steps", "Retry from the start", "New run"]


def test_cancel_needs_a_post_and_the_right_to_run(operator, viewer, workflow):
    run = make_run(workflow, status="Pending")

    assert operator.get(run_url("cancel", run)).status_code == 405
    assert viewer.post(run_url("cancel", run)).status_code == 403
    assert Execution.objects.get().is_live


def test_a_user_without_a_role_finds_no_run(make_user, workflow):
    stranger, run = signed_in(make_user(None)), make_run(workflow)
    make_step(run)

    for url in (run_url("change", run), run_url("live", run), run_url("step", run, 0)):
        assert stranger.get(url).status_code == 404


def test_a_scripts_warnings_and_the_line_of_its_error_are_shown(viewer, workflow):
    run = make_run(workflow)
    make_step(run, status="Failed", error="boom", error_line=7, warnings_json='["<b>careful</b>"]')

    response = page(viewer, run)

    assert text_of(response, "//*[@id='step-0-warnings']//code") == "<b>careful</b>"
    assert text_of(response, "//dt[.='Failed at']/following-sibling::dd") == "Line 7"
