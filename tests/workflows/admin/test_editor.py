import json

import pytest

from tests.support.admin import form_values, make_workflow, text_of, workflow_url
from tests.support.definitions import chain, graph, node, trigger
from workflows.models import Workflow
from workflows.verbs import locking

UNPUBLISHABLE = json.dumps(chain(node("x", "teleport")))


@pytest.fixture
def workflow(db):
    return make_workflow()


@pytest.fixture
def submit(operator, workflow):
    """Opens the editor. Every call submits that same tab."""
    shown = form_values(operator.post(workflow_url("lock", workflow), follow=True))

    def send(button, **changes):
        response = operator.post(
            workflow_url("edit", workflow), {**shown, **changes, button: ""}, follow=True
        )
        workflow.refresh_from_db()
        return response

    return send


def add(client, button, **changes):
    shown = form_values(client.get(workflow_url("add")))
    return client.post(workflow_url("add"), {**shown, "name": "New", **changes, button: ""}, follow=True)


def test_edit_takes_the_lock_and_shows_indented_json(operator, workflow):
    shown = form_values(operator.post(workflow_url("lock", workflow), follow=True))

    assert shown["definition"].strip() == json.dumps(workflow.latest.definition, indent=2)
    assert Workflow.objects.get().checked_out_by == operator.user


def test_visiting_the_editor_takes_no_lock(operator, workflow):
    assert operator.get(workflow_url("edit", workflow)).url == workflow_url("change", workflow)
    assert Workflow.objects.get().checked_out_by is None


def test_a_viewer_cannot_open_the_editor(viewer, workflow):
    assert viewer.get(workflow_url("edit", workflow)).status_code == 403


def test_saving_a_draft_leaves_the_published_version_running(submit, workflow):
    submit("save", name="Renamed", description="one\r\ntwo")

    assert (workflow.name, workflow.latest.name, workflow.latest.description) == (
        "Backup",
        "Renamed",
        "one\ntwo",
    )
    assert (workflow.is_enabled, workflow.published_version.number) == (True, 1)


def test_publishing_makes_the_edit_live_and_unlocks(submit, workflow):
    submit("publish", definition=json.dumps(chain()))

    assert workflow.published_version.definition == chain()
    assert workflow.checked_out_by is None


def test_changing_only_the_limit_makes_no_version(submit, workflow):
    submit("save", limit=2, on_limit="skip")

    assert (workflow.max_concurrent_executions, workflow.on_limit, workflow.latest.number) == (2, "skip", 1)


def test_a_draft_with_errors_is_saved_and_shows_them(submit, workflow):
    response = submit("save", definition=UNPUBLISHABLE)

    assert workflow.latest.number == 2
    assert "unknown type 'teleport'" in text_of(response)


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ('{\n"nodes": [}', "line 2, column 11"),
        (json.dumps(graph([trigger()], "start>gone")), "there is no node 'gone'"),
        (UNPUBLISHABLE, "unknown type 'teleport'"),
        ("null", "must be an object"),
    ],
)
def test_a_refused_edit_stores_nothing_and_keeps_the_input(submit, workflow, definition, message):
    response = submit("publish", name="Renamed", limit=3, definition=definition)

    assert message in text_of(response)
    assert form_values(response)["definition"].strip() == definition
    assert (workflow.name, workflow.max_concurrent_executions, workflow.latest.number) == ("Backup", None, 1)


def test_a_stale_tab_cannot_overwrite(submit, workflow):
    submit("save", name="First")

    response = submit("save", name="Second")

    assert workflow.latest.name == "First"
    assert "the latest is version 2" in text_of(response)
    assert (form_values(response)["name"], form_values(response)["based_on"]) == ("Second", "1")


def test_a_broken_lock_stops_publishing_and_is_taken_again_only_on_request(submit, operator, workflow):
    locking.break_lock(None, workflow)

    refused = submit("publish", name="Renamed")

    assert "Take the lock again" in text_of(refused)
    assert (workflow.name, workflow.checked_out_by, form_values(refused)["name"]) == (
        "Backup",
        None,
        "Renamed",
    )
    submit("relock", name="Renamed")
    assert (workflow.latest.name, workflow.checked_out_by) == ("Renamed", operator.user)
    assert workflow.published_version.number == 1


def test_saving_under_another_users_lock_keeps_the_input(submit, administrator, workflow):
    locking.break_lock(administrator.user, workflow)
    locking.lock(administrator.user, workflow)

    response = submit("save", name="Renamed")

    assert "admin has been editing" in text_of(response)
    assert (workflow.name, form_values(response)["name"]) == ("Backup", "Renamed")


def test_the_starter_definition_publishes_without_warnings(operator):
    response = add(operator, "publish")

    assert Workflow.objects.get().is_enabled
    assert "Warning" not in text_of(response)


def test_a_new_draft_stays_locked_and_off(operator):
    add(operator, "save")

    assert Workflow.objects.filter(is_enabled=False, checked_out_by=operator.user).exists()


def test_a_refused_new_workflow_is_not_half_stored(operator):
    assert "cannot be published" in text_of(add(operator, "publish", definition=UNPUBLISHABLE))
    assert not Workflow.objects.exists()
