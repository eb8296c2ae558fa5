"""The journal in the API and on the run page, and what a crash leaves of it."""

import threading

import pytest
from django.db import transaction

from executions import verbs
from executions.cluster.inline import driving
from executions.engine.storage import lifecycle
from executions.models import DriverLease, Execution
from executions.models.agents import AgentEvent, AgentRun
from tests.support.admin import find, make_run, make_step, make_workflow, run_url, signed_in, text_of
from tests.support.agents import agent_node
from tests.support.api import Api, problem
from tests.support.definitions import chain
from tests.support.engine import finish, publish, wait_until

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def journal(db):
    run = make_run(make_workflow())
    make_step(run, "a", type="aiAgent")
    counts = {"model_calls": 2, "tool_calls": 1, "input_tokens": 20, "event_count": 600}
    made = AgentRun.objects.create(
        execution=run,
        position=0,
        node_id="a",
        status="Succeeded",
        outcome="partial",
        result="Report",
        **counts,
    )
    AgentEvent.objects.bulk_create(
        AgentEvent(
            run=made,
            sequence=n,
            member_id="agent",
            kind="tool_refused",
            tool_name=MARKUP,
            content=f"{MARKUP} {n}",
        )
        for n in range(1, 601)
    )
    return made


def test_the_api_lists_journals_and_pages_through_their_events(journal, make_user):
    api, events = Api(make_user("Operator")), f"/agents/runs/{journal.pk}/events"

    [listed] = api.get(f"/agents/runs?executionId={journal.execution_id}").json()
    [event] = api.get(f"{events}?after=7&pageSize=1").json()

    assert listed.pop("startedAt") <= listed.pop("completedAt")
    assert listed == {
        "id": str(journal.pk),
        "workflowExecutionId": str(journal.execution_id),
        "stepId": "a",
        "status": "Succeeded",
        "result": "Report",
        "error": None,
        "outcome": "partial",
        "outcomeReason": None,
        "modelCalls": 2,
        "toolCalls": 1,
        "delegations": 0,
        "inputTokens": 20,
        "outputTokens": None,
    }
    assert event.pop("timestamp").endswith("Z")
    assert event == {
        "agentRunId": str(journal.pk),
        "sequence": 8,
        "memberId": "agent",
        "kind": "tool_refused",
        "toolName": MARKUP,
        "content": f"{MARKUP} 8",
    }
    assert [len(api.get(events + query).json()) for query in ("", "?pageSize=9999", "?after=600")] == [
        200,
        500,
        0,
    ]
    assert "executionId" in problem(api.get("/agents/runs"), 400)["detail"]


def test_the_run_page_shows_the_latest_entries_and_the_steps_page_all_of_them(journal, make_user):
    editor, run = signed_in(make_user("Operator")), journal.execution

    overview = editor.get(run_url("change", run))
    second_page = editor.get(run_url("step", run, 0) + "?page=2")

    contents = "//section[@class='journal']//code/text()"
    assert find(overview, contents) == [f"{MARKUP} {n}" for n in range(589, 601)]
    assert "Journal Partial" in text_of(overview)
    assert "(600 refused)" in text_of(overview)
    assert find(second_page, contents) == [f"{MARKUP} {n}" for n in range(51, 101)]
    assert "Page 2 of 12" in text_of(second_page)
    assert not find(overview, "//img[@src='x']") + find(second_page, "//img[@src='x']")


def test_a_viewer_sees_what_happened_but_not_what_the_agent_read(journal, make_user):
    viewer, run = make_user("Viewer"), journal.execution
    journal.events.update(kind="tool_result", content="Salaries")
    journal.events.filter(sequence=600).update(kind="end", content="partial: Tired.")

    events = Api(viewer).get(f"/agents/runs/{journal.pk}/events?after=598").json()

    assert [(each["kind"], each["content"]) for each in events] == [
        ("tool_result", ""),
        ("end", "partial: Tired."),
    ]
    for url in (run_url("change", run), run_url("step", run, 0) + "?page=12"):
        page = signed_in(viewer).get(url)
        assert b"Salaries" not in page.content
        assert "partial: Tired." in text_of(page)


def test_a_journal_ends_with_its_run_and_goes_with_it(journal):
    AgentRun.objects.update(status="Running")

    assert AgentRun.objects.with_shown_status().get().shown_status == "Interrupted"
    Execution.objects.all().delete()
    assert (AgentRun.objects.count(), AgentEvent.objects.count()) == (0, 0)


def test_after_a_lost_driver_the_step_starts_afresh_and_the_old_journal_stays_as_it_was(model):
    too_late = threading.Event()
    model.script(lambda request: too_late.wait(60) and "Late.", "Second go.")
    execution = verbs.start(None, publish(chain(agent_node())))

    with driving():
        wait_until(lambda: model.requests)
        with transaction.atomic():
            assert lifecycle.reap(DriverLease.objects.all()) == 1
        too_late.set()
    with driving():
        step = finish(execution)["a"]

    first, second = AgentRun.objects.with_shown_status()
    assert (first.shown_status, [each.kind for each in first.events.all()]) == ("Interrupted", ["model_call"])
    assert (second.shown_status, step.output) == ("Succeeded", "Second go.")
