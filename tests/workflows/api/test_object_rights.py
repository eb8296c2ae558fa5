"""What a caller with grants, and no role, gets to see and do."""

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions.models import Execution, Step
from tests.support.api import (
    problem,
    stored_credential,
    stored_folder,
    stored_machine,
    stored_run,
    stored_step,
    stored_workflow,
    workflow_body,
)
from tests.support.definitions import chain, envelope, node, trigger
from workflows.models import GlobalVariable, Workflow, WorkflowVersion
from workflows.models.dependency import Dependency
from workflows.verbs.editing import Draft, save
from workflows.verbs.grants import grant

SECRET = "hunter2"


def test_lists_hold_only_what_was_granted(guest):
    team = stored_folder()
    inherited = stored_workflow("Inherited", folder=stored_folder("Below", team))
    direct, hidden = stored_workflow("Direct"), stored_workflow("Hidden")
    for workflow in (inherited, direct, hidden):
        stored_run(workflow)
    group = Group.objects.create(name="Night shift")
    guest.user.groups.add(group)
    grant(None, team, group, "view")
    grant(None, direct, guest.user, "run")

    for path in ("/workflows", "/workflows/names"):
        assert {row["name"] for row in guest.get(path).json()} == {"Inherited", "Direct"}
    for path in ("/workflows/paged", "/executions"):
        assert guest.get(path).json()["total"] == 2
        assert guest.get(f"{path}?search=Hidden").json()["total"] == 0
    assert guest.get(f"/executions?workflowId={hidden.pk}").json()["total"] == 0
    problem(guest.get("/workflows/by-name/Hidden"), 404)


def test_a_hidden_namesake_makes_no_name_ambiguous(guest):
    mine, _ = stored_workflow(), stored_workflow()
    grant(None, mine, guest.user, "view")

    assert guest.get("/workflows/by-name/report").json()["id"] == str(mine.pk)
    assert guest.get("/workflows/by-name/report/contract").json()["workflowId"] == str(mine.pk)


@pytest.mark.parametrize(
    ("right", "allowed"),
    [
        ("view", "canRead"),
        ("run", "canRead canRun"),
        ("edit", "canRead canRun canEdit"),
        ("manage", "canRead canRun canEdit canDelete canAdmin"),
    ],
)
def test_capabilities_follow_the_level_on_each_workflow(guest, right, allowed):
    grant(None, stored_workflow("This"), guest.user, right)
    grant(None, stored_workflow("Other"), guest.user, "view")

    rows = {row["name"]: row["capabilities"] for row in guest.get("/workflows").json()}

    assert [name for name, can in rows["This"].items() if can] == allowed.split()
    assert [name for name, can in rows["Other"].items() if can] == ["canRead"]


@pytest.mark.parametrize(("right", "sees_configs"), [("view", False), ("run", False), ("edit", True)])
def test_configs_take_the_right_to_edit_that_very_workflow(guest, right, sees_configs):
    workflow = stored_workflow(definition=chain(node("say", "log", {"message": SECRET})))
    run = stored_run(workflow)
    stored_step(run, "say", input_json=f'{{"message":"{SECRET}"}}')
    grant(None, workflow, guest.user, right)
    grant(None, stored_workflow("Other"), guest.user, "manage")

    for path in (
        f"/workflows/{workflow.pk}",
        "/workflows/by-name/Report",
        f"/workflows/{workflow.pk}/versions/1",
        f"/executions/{run.pk}/steps",
    ):
        response = guest.get(path)
        assert (response.status_code, SECRET in response.text) == (200, sees_configs), path


def test_a_runner_is_not_told_what_is_wrong_with_a_draft(guest):
    workflow = stored_workflow()
    save(None, workflow, Draft("Report", chain(node("a", SECRET))))
    draft_run = stored_run(workflow, "Failed", mode="draft")
    grant(None, workflow, guest.user, "run")

    for response in (
        guest.post(f"/workflows/{workflow.pk}/execute", {"draft": True}),
        guest.post(f"/workflows/{workflow.pk}/enable"),
        guest.post(f"/executions/{draft_run.pk}/retry"),
    ):
        assert SECRET not in str(problem(response, 403))


@pytest.mark.parametrize(
    ("right", "name", "default"), [("view", "site", "***"), ("run", "site", SECRET), ("run", "token", "***")]
)
def test_the_default_of_an_input_takes_the_right_to_run(guest, right, name, default):
    workflow = stored_workflow(definition=chain(trigger(**{name: SECRET})))
    grant(None, workflow, guest.user, right)

    assert guest.get(f"/workflows/{workflow.pk}/contract").json()["inputs"][0]["default"] == default


def test_a_run_names_its_parent_only_to_those_who_may_see_it(guest):
    caller, callee = stored_workflow("Caller"), stored_workflow("Callee")
    parent = stored_run(caller)
    path = f"/executions/{stored_run(callee, parent=parent).pk}"
    grant(None, callee, guest.user, "view")

    for body in (guest.get(path).json(), guest.get("/executions").json()["items"][0]):
        assert (body["parentExecutionId"], body["parentWorkflowName"]) == (None, None)
    grant(None, caller, guest.user, "view")
    body = guest.get(path).json()
    assert (body["parentExecutionId"], body["parentWorkflowName"]) == (str(parent.pk), "Caller")


def test_an_editor_of_one_folder_adds_there_and_nowhere_else(guest):
    mine, readable, hidden = stored_folder("Mine"), stored_folder("Readable"), stored_folder("Hidden")
    grant(None, mine, guest.user, "edit")
    grant(None, readable, guest.user, "view")

    assert guest.post("/workflows", workflow_body(folderId=str(mine.pk))).json()["folderPath"] == "/Mine"
    assert guest.post(f"/workflows/import?folderId={mine.pk}", envelope(A=chain())).json()["created"] == 1
    problem(guest.post("/workflows", workflow_body()), 403)
    problem(guest.post("/workflows/import", envelope(B=chain())), 403)
    problem(guest.post("/workflows", workflow_body(folderId=str(readable.pk))), 403)
    refused = problem(guest.post("/workflows", workflow_body(folderId=str(hidden.pk))), 400)
    assert refused["detail"] == "folderId: There is no such folder."
    assert {workflow.folder for workflow in Workflow.objects.all()} == {mine}


def test_a_copy_takes_the_right_to_add_to_the_folder(guest):
    workflow = stored_workflow(folder=stored_folder())
    grant(None, workflow, guest.user, "manage")

    assert "Team" not in problem(guest.post(f"/workflows/{workflow.pk}/duplicate"), 403)["detail"]


@pytest.mark.parametrize(
    ("route", "make"),
    [
        ("machines", stored_machine),
        ("credentials", stored_credential),
        ("global-variables", lambda name: GlobalVariable.objects.create(name=name, is_secret=True)),
    ],
)
def test_a_grant_of_use_shows_that_one_thing_and_allows_no_change(guest, route, make):
    granted, hidden = make("granted"), make("hidden")
    grant(None, granted, guest.user, "use")

    assert [row["name"] for row in guest.get(f"/{route}").json()] == ["granted"]
    for method in ("PUT", "DELETE"):
        problem(guest.send(method, f"/{route}/{granted.pk}", b"not JSON"), 403)
        problem(guest.send(method, f"/{route}/{hidden.pk}", b"not JSON"), 404)


def add_workflows(count, user, machine):
    """Each in a granted folder of its own, or granted directly, and with a child run on the machine."""
    first = Workflow.objects.count()
    folders = [stored_folder(f"Folder {first + number}") for number in range(count // 10)]
    workflows = Workflow.objects.bulk_create(
        Workflow(name=f"W{number}", folder=folders[number % len(folders)], created_by=user, updated_by=user)
        for number in range(count)
    )
    versions = WorkflowVersion.objects.bulk_create(
        WorkflowVersion(workflow=each, number=1, activity_count=0) for each in workflows
    )
    Dependency.objects.bulk_create(
        Dependency(
            workflow=each.workflow, version=each, kind="machine", key=machine.name, written=machine.name
        )
        for each in versions
    )
    for workflow, version in zip(workflows, versions, strict=True):
        workflow.latest_version = workflow.published_version = version
    Workflow.objects.bulk_update(workflows, ["latest_version", "published_version"], batch_size=100)
    parent = stored_run(workflows[0])
    runs = Execution.objects.bulk_create(
        Execution(workflow=each, version=each.latest, status="Running", started_by=user, parent=parent)
        for each in workflows
    )
    Step.objects.bulk_create(
        Step(execution=run, position=0, status="Failed", machine_id=machine.pk, started_at=timezone.now())
        for run in runs
    )
    credential = stored_credential()
    credential.machines.add(machine)
    for subject in (*folders, *workflows[::10]):
        grant(None, subject, user, "edit")
    for subject in (credential, machine):
        grant(None, subject, user, "use")


@pytest.mark.parametrize("who", ["guest", "admin"])
def test_lists_take_the_same_queries_for_10_and_for_990_workflows(db, request, who):
    """On SQLite, Django loads more than 999 rows by their ids in batches, with a query for each."""
    api = request.getfixturevalue(who)

    def count_queries():
        counts = {}
        for path in (
            *("/workflows", "/workflows/paged?pageSize=200", "/workflows/names", "/executions?pageSize=200"),
            *("/folders", "/machines", "/credentials"),
        ):
            with CaptureQueriesContext(connection) as queries:
                assert api.get(path).status_code == 200
            counts[path] = len(queries)
        return counts

    add_workflows(10, api.user, stored_machine("first"))
    # The first use of a token may be written down.
    api.get("/auth/me")
    for_ten = count_queries()
    add_workflows(980, api.user, stored_machine("second"))

    assert count_queries() == for_ten
    assert api.get("/workflows/paged").json()["total"] == 990
