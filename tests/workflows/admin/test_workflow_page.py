import pytest

from nodepilot.core.models import AuditEntry
from tests.support.admin import buttons_of, find, make_run, make_workflow, run_url, text_of, workflow_url
from tests.support.definitions import chain, edge, graph, node, trigger
from workflows.models import Workflow
from workflows.verbs import editing, locking

BUTTONS = ["publish", "enable", "disable", "lock", "unlock", "break_lock"]


def page(client, workflow):
    return client.get(workflow_url("change", workflow))


def press(client, button, workflow, **data):
    return client.post(workflow_url(button, workflow), data, follow=True)


def test_steps_are_listed_in_running_order_with_their_conditions(viewer):
    definition = graph(
        [node("alert"), node("copy"), trigger()], "start>copy", edge("copy", "alert", "copy.failed")
    )

    response = page(viewer, make_workflow(definition=definition))

    assert find(response, "//th[@scope='row']/text()") == ["start", "copy", "alert"]
    assert "copy if it fails" in text_of(response)


def test_errors_and_warnings_name_their_place(operator):
    definition = chain(node("a", "teleport"), node("b", config={"message": "x", "levle": "info"}))

    response = page(operator, make_workflow(definition=definition, enabled=False))

    assert "a › Type: unknown type" in text_of(response, "//*[@class='notice bad']")
    assert "b › levle: unknown key" in text_of(response, "//*[@class='notice warning']")
    assert "Publish" not in buttons_of(response)


def test_only_editors_see_config_or_problems_that_quote_it(operator, viewer):
    workflow = make_workflow(definition=chain(node("a", config={"message": "{{globals.hidden}}"})))

    assert "globals.hidden" in page(operator, workflow).text
    assert "globals.hidden" not in page(viewer, workflow).text


def test_half_a_surrogate_pair_does_not_break_the_pages(operator):
    definition = chain(trigger(half="\ud800"), node("a", config={"message": "\ud800"}, label="\ud800"))
    workflow = make_workflow(definition=definition)
    locking.lock(operator.user, workflow)

    for name in ("change", "edit", "run"):
        assert "\\ud800" in operator.get(workflow_url(name, workflow)).text


def test_called_workflows_that_cannot_run_are_named(operator):
    make_workflow("Asleep", enabled=False)
    make_workflow("Awake")
    calls = [
        node(name, "startWorkflow", {"workflowNameOrId": name}) for name in ("Asleep", "Awake", "Absent")
    ]

    notice = text_of(
        page(operator, make_workflow(definition=chain(*calls))), "//div[@class='notice warning']"
    )

    assert "Asleep is not enabled" in notice
    assert "There is no workflow 'Absent'" in notice
    assert "Awake" not in notice


def test_recent_runs_are_linked(viewer):
    workflow = make_workflow()
    run = make_run(workflow)

    assert run_url("change", run) in find(page(viewer, workflow), "//a/@href")


def test_buttons_follow_the_role(administrator, operator, viewer):
    workflow = make_workflow()
    for_editors = ["Run", "Open the designer", "Edit JSON", "Disable", "Rehearse", "Export", "Duplicate"]

    assert buttons_of(page(administrator, workflow)) == [*for_editors, "Delete"]
    assert buttons_of(page(operator, workflow)) == for_editors
    assert buttons_of(page(viewer, workflow)) == ["Open the designer"]


def test_buttons_follow_the_lock(administrator, operator):
    workflow = make_workflow(enabled=False)
    locking.lock(operator.user, workflow)
    first, last = ["Open the designer"], ["Rehearse", "Export", "Duplicate"]

    assert buttons_of(page(operator, workflow)) == [
        *first,
        "Publish",
        "Edit JSON",
        "Run draft",
        "Unlock",
        *last,
    ]
    assert buttons_of(page(administrator, workflow)) == [*first, *last, "Break the lock"]


@pytest.mark.parametrize("button", BUTTONS)
def test_buttons_do_nothing_on_get(administrator, button):
    assert administrator.get(workflow_url(button, make_workflow())).status_code == 405


@pytest.mark.parametrize("button", [*BUTTONS, "edit", "run", "delete"])
def test_a_viewer_may_press_nothing(viewer, button):
    assert press(viewer, button, make_workflow(), version=1).status_code == 403


@pytest.mark.parametrize("locked", [False, True])
def test_publish_makes_the_version_live_and_leaves_no_lock(operator, locked):
    workflow = make_workflow(enabled=False)
    if locked:
        locking.lock(operator.user, workflow)

    press(operator, "publish", workflow, version=1)

    assert Workflow.objects.filter(is_enabled=True, checked_out_by=None).exists()


def test_publish_refuses_a_version_that_the_page_did_not_show(operator):
    workflow = make_workflow(enabled=False)
    editing.save(None, workflow, editing.Draft("Backup", chain()))

    response = press(operator, "publish", workflow, version=1)

    assert "the latest is version 2" in text_of(response)
    assert Workflow.objects.get().published_version is None


def test_disable_and_enable_are_audited(operator):
    workflow = make_workflow()

    assert "Enable" in buttons_of(press(operator, "disable", workflow))
    assert "Run" in buttons_of(press(operator, "enable", workflow))

    actions = AuditEntry.objects.filter(actor="operator").values_list("action", flat=True)
    assert set(actions) == {"workflow.disable", "workflow.enable"}


@pytest.mark.parametrize("button", ["lock", "unlock", "publish", "delete"])
def test_another_users_lock_is_explained(administrator, operator, button):
    workflow = make_workflow(enabled=False)
    locking.lock(operator.user, workflow)

    assert "operator has been editing this workflow" in text_of(
        press(administrator, button, workflow, version=1)
    )
    assert Workflow.objects.get().checked_out_by == operator.user


@pytest.mark.parametrize(("who", "button"), [("operator", "unlock"), ("administrator", "break_lock")])
def test_owner_and_admin_can_end_a_lock(request, operator, who, button):
    workflow = make_workflow()
    locking.lock(operator.user, workflow)

    press(request.getfixturevalue(who), button, workflow, holder=operator.user.pk)

    assert Workflow.objects.get().checked_out_by is None


def fields_of(client, button, workflow):
    page = client.get(workflow_url("change", workflow))
    inputs = find(page, f"//form[@action='{workflow_url(button, workflow)}']/input")
    return {each.get("name"): each.get("value") for each in inputs}


def test_an_older_page_neither_publishes_without_its_lock_nor_breaks_the_next_holders(
    administrator, operator, make_user
):
    workflow, next_holder = make_workflow(enabled=False), make_user("Operator", username="next")
    locking.lock(operator.user, workflow)
    publishing = fields_of(operator, "publish", workflow)
    breaking, in_another_tab = (fields_of(administrator, "break_lock", workflow) for _ in range(2))

    assert "The lock is broken" in text_of(press(administrator, "break_lock", workflow, **breaking))
    assert "Lock the workflow before" in text_of(press(operator, "publish", workflow, **publishing))
    locking.lock(next_holder, workflow)
    assert "next has been editing" in text_of(press(administrator, "break_lock", workflow, **in_another_tab))

    assert Workflow.objects.filter(published_version=None, checked_out_by=next_holder).exists()


def test_delete_asks_first(administrator):
    workflow = make_workflow()
    make_run(workflow)

    assert "1 version and 1 run are deleted" in text_of(administrator.get(workflow_url("delete", workflow)))
    assert Workflow.objects.exists()
    assert "Deleted 'Backup'" in text_of(press(administrator, "delete", workflow))
    assert not Workflow.objects.exists()


def test_delete_is_refused_while_a_run_is_live(administrator):
    workflow = make_workflow()
    make_run(workflow, status="Running")

    assert "Cancel them first" in text_of(press(administrator, "delete", workflow))
