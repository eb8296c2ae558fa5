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
