"""Runs as someone sees them who was granted one workflow."""

import pytest

from tests.support.admin import find, granted, make_run, make_workflow, run_url, text_of


@pytest.fixture
def mine(guest):
    workflow = make_workflow("Backup")
    granted(guest, "run", workflow)
    return workflow


@pytest.fixture
def hidden_run(db):
    return make_run(make_workflow("Payroll"))


def test_list_search_and_filters_leave_out_other_workflows(guest, mine, hidden_run):
    make_run(mine)

    assert len(find(guest.get(run_url("changelist")), "//table[@id='result_list']/tbody/tr")) == 1
    for query in ("", "q=pay", f"workflow={hidden_run.workflow_id}"):
        assert "Payroll" not in text_of(guest.get(f"{run_url('changelist')}?{query}"))


def test_a_run_of_another_workflow_does_not_exist(guest, mine, hidden_run):
    assert guest.get(run_url("change", hidden_run)).status_code == 404
    assert guest.post(run_url("retry", hidden_run)).status_code == 404


def test_hidden_parents_and_children_are_not_mentioned(guest, mine, hidden_run):
    run = make_run(mine, parent=hidden_run)
    make_run(hidden_run.workflow, parent=run)

    text = text_of(guest.get(run_url("change", run)))

    assert [word for word in ("Payroll", "Parent run", "Child runs") if word in text] == []
