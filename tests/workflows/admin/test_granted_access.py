"""What someone without a role gets from a grant."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from executions.models import Execution
from tests.support.admin import (
    admin_url,
    buttons_of,
    find,
    form_values,
    granted,
    make_folder,
    make_run,
    make_step,
    make_workflow,
    run_url,
    text_of,
    unsaved_run,
    workflow_url,
)
from tests.support.definitions import chain, node
from workflows.models import Workflow, WorkflowVersion
from workflows.verbs.locking import lock

LIST = workflow_url("changelist")
SCRIPTED = chain(node("script", "runScript", {"script": "Get-Hidden"}))


def names(response):
    return find(response, "//a[@class='name']/text()")


def test_a_grant_on_one_workflow_opens_workflows_and_runs(guest):
    granted(guest, "view", make_workflow())

    assert find(guest.get("/admin/"), "//nav[@class='sections']/a/text()") == [
        "Home",
        "Workflows",
        "Runs",
        "Triggers",
        "Incidents",
        "API tokens",
    ]


def test_the_list_has_what_is_granted_directly_or_through_a_folder_above(guest):
    team = make_folder("Team")
    make_workflow("inherited", folder=make_folder("Nightly", team))
    make_workflow("hidden")
    granted(granted(guest, "view", team), "view", make_workflow("direct"))

    assert names(guest.get(LIST)) == ["direct", "inherited"]


def test_only_rows_that_may_be_run_have_a_run_button(guest):
    runnable = make_workflow("a")
    granted(granted(guest, "run", runnable), "view", make_workflow("b"))

    assert find(guest.get(LIST), "//td//a[text()='Run']/@href") == [workflow_url("run", runnable)]


@pytest.mark.parametrize("page", ["change", "run", "run_draft", "edit", "history", "move", "delete"])
def test_pages_of_other_workflows_do_not_exist(guest, page):
    granted(guest, "manage", make_workflow("mine"))

    assert guest.get(workflow_url(page, make_workflow("other"))).status_code == 404


@pytest.mark.parametrize(
    ("right", "buttons"),
    [
        ("view", ["Open the designer"]),
        ("run", ["Run", "Open the designer"]),
        ("edit", ["Run", "Open the designer", "Edit JSON", "Disable", "Rehearse", "Export"]),
        ("manage", ["Run", "Open the designer", "Edit JSON", "Disable", "Rehearse", "Export", "Delete"]),
    ],
)
def test_buttons_follow_the_grant(guest, right, buttons):
    workflow = make_workflow()

    assert buttons_of(granted(guest, right, workflow).get(workflow_url("change", workflow))) == buttons


def test_editing_one_workflow_shows_no_script_of_another(guest):
    workflow = make_workflow("runnable", SCRIPTED)
    granted(granted(guest, "run", workflow), "edit", make_workflow("editable"))
    run = make_run(workflow)
    make_step(run, input_json='{"script":"Get-Hidden"}')
    pages = [workflow_url(page, workflow) for page in ("change", "run", "history")]
    pages += [run_url("change", run), run_url("live", run), run_url("step", run, 0)]

    assert [page for page in pages if "Get-Hidden" in text_of(guest.get(page), "/*")] == []


def test_a_runner_starts_a_run_and_lands_on_its_page(guest):
    workflow = make_workflow()

    response = granted(guest, "run", workflow).post(workflow_url("run", workflow), follow=True)

    assert buttons_of(response) == ["Cancel run"]


def test_a_hidden_callee_is_neither_linked_nor_described(guest):
    make_workflow("Payroll", enabled=False)
    caller = make_workflow("Caller", chain(node("call", "startWorkflow", {"workflowNameOrId": "Payroll"})))

    response = granted(guest, "edit", caller).get(workflow_url("change", caller))

    assert "There is no workflow 'Payroll' that you may see." in text_of(response)


def test_a_bulk_action_passes_over_what_may_only_be_viewed(guest):
    editable, viewable = make_workflow("a"), make_workflow("b")
    granted(granted(guest, "edit", editable), "view", viewable)
    chosen = {"action": "disable", "_selected_action": [editable.pk, viewable.pk]}

    response = guest.post(LIST, chosen, follow=True)

    assert list(Workflow.objects.filter(is_enabled=True)) == [viewable]
    assert "'b': You are not allowed to disable" in text_of(response)


def test_a_right_missing_to_publish_is_named_and_the_text_is_kept(guest):
    workflow = make_workflow("Backup", SCRIPTED)
    lock(granted(guest, "edit", workflow).user, workflow)
    url = workflow_url("edit", workflow)

    response = guest.post(url, form_values(guest.get(url)) | {"name": "Renamed", "publish": ""})

    assert "you need the right to run steps on the server itself" in text_of(response)
    assert form_values(response)["name"] == "Renamed"


def test_deleting_ones_only_workflow_leads_home(guest):
    workflow = make_workflow()

    assert granted(guest, "manage", workflow).post(workflow_url("delete", workflow)).url == "/admin/"


@pytest.mark.parametrize("reader", ["operator", "guest"])
def test_lists_take_as_many_queries_for_a_thousand_workflows_as_for_ten(request, reader):
    client, team = request.getfixturevalue(reader), make_folder("Team")
    granted(granted(client, "run", team), "edit", make_workflow("Granted alone"))
    pages = ["/admin/", LIST, f"{LIST}?folder={team.pk}", run_url("changelist")]
    pages += [admin_url("folder", "changelist"), admin_url("folder", "change", team)]

    def queries_after_adding(count):
        folders = [team, *(make_folder(f"{count}-{number}", team) for number in range(count // 50))]
        added = [Workflow(name=f"w{n}", folder=folders[n % len(folders)]) for n in range(count)]
        for each in added:
            each.checked_out_by = client.user
            each.latest_version = WorkflowVersion(workflow=each, number=1, activity_count=0)
        Workflow.objects.bulk_create(added)
        WorkflowVersion.objects.bulk_create([each.latest_version for each in added])
        Execution.objects.bulk_create(map(unsaved_run, added))
        counts = {}
        for page in pages:
            client.get(page)  # The first look validates the published versions.
            with CaptureQueriesContext(connection) as queries:
                assert client.get(page).status_code == 200
            counts[page] = len(queries)
        return counts

    assert queries_after_adding(9) == queries_after_adding(990)
