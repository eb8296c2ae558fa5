import pytest

from executions.admin.display import RunRow
from executions.models import Execution
from tests.support.admin import buttons_of, find, make_run, make_step, make_workflow, run_url, text_of


def test_a_body_names_its_loop_and_item_and_offers_no_retry(operator):
    parent = make_run(make_workflow())
    make_step(parent, "For each server", type="forEach")
    body = make_run(parent.workflow, scope='["each"]', parent=parent, parent_position=0, item_index=3)

    page = operator.get(run_url("change", body))

    assert text_of(page, "//*[@id='loop']/dd") == "For each server, item 3"
    assert find(page, "//*[@id='loop']//a/@href") == [f"{run_url('change', parent)}#step-0"]
    assert buttons_of(page) == []


@pytest.mark.parametrize(("mode", "shown"), [("normal", ""), ("debug", "Debug run"), ("test", "Step test")])
def test_the_heading_tells_the_mode(viewer, mode, shown):
    run = make_run(make_workflow(), mode=mode)

    assert text_of(viewer.get(run_url("change", run)), "//*[@id='mode']") == shown


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("forEach:each[3]", "Loop 'each', item 3"),
        ("startWorkflow:call", "Called by step 'call'"),
        ("alert:7b0e1c52", "Alert"),
        ("plug-in", "plug-in"),
    ],
)
def test_how_a_run_started_is_put_into_words(stored, shown):
    assert RunRow(Execution(triggered_by=stored)).origin == shown


def test_a_child_and_its_parent_name_the_calling_step_by_its_label(viewer):
    parent = make_run(make_workflow())
    make_step(parent, "Each server", type="forEach")
    child = make_run(parent.workflow, parent=parent, parent_position=0, triggered_by="forEach:each[1]")

    for run in (parent, child):
        assert "Loop 'Each server', item 1" in text_of(viewer.get(run_url("change", run)))


@pytest.mark.parametrize(("fired", "bystander"), [("", "Nightly"), ("Nightly", "By hand")])
def test_a_trigger_that_only_ran_along_says_so(viewer, fired, bystander):
    run = make_run(make_workflow(), trigger_node=fired)
    make_step(run, "By hand", type="manualTrigger", output="{}")
    make_step(run, "Nightly", type="scheduleTrigger")

    rows = find(viewer.get(run_url("change", run)), "//summary[*[@class='gist']/text()]")

    assert [(row[1].text, row[2].text) for row in rows] == [(bystander, "Another trigger started this run.")]


def test_the_worker_is_named_by_its_host_first(viewer):
    run = make_run(make_workflow(), worker="default (high-asparagus-failed on app-01)")

    assert "app-01 (random name: high-asparagus-failed)" in text_of(viewer.get(run_url("change", run)))
