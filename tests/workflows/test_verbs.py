from decimal import Decimal

import pytest

from executions import verbs as run_verbs
from nodepilot.core.errors import Conflict, Forbidden, Locked, Refusal
from nodepilot.core.models import AuditEntry
from tests.support.definitions import chain, node
from tests.support.engine import publish as published
from tests.support.engine import set_global
from workflows.models import GlobalVariable, Workflow
from workflows.resources.globals.values import current_globals
from workflows.resources.globals.verbs import save_global
from workflows.verbs.editing import Draft, create, revise, save
from workflows.verbs.locking import lock
from workflows.verbs.publishing import disable, enable, publish

pytestmark = pytest.mark.django_db

UNFINISHED = Draft("Test", chain(node("a", "log", {})))


def test_a_version_cannot_be_changed():
    with pytest.raises(TypeError):
        published(chain()).latest.save()


def test_a_definition_is_stored_whole_with_unknown_keys_and_unstorable_text():
    definition = chain(node("a\0", "log", {"message": "\0 \udc80 😀"}, colour="red")) | {"_comment": "kept"}

    workflow = create(None, Draft("Odd \0", definition))

    assert Workflow.objects.get(pk=workflow.pk).latest.definition == definition


def test_a_revision_keeps_every_digit_of_what_it_does_not_change():
    definition = chain(node("a", "returnData", {"data": {"amount": Decimal("12345678901234567890.10")}}))
    workflow = create(None, Draft("Exact", definition))

    revise(None, workflow, lambda it: it.setdefault("_revised", True), "")

    assert workflow.latest.definition == definition | {"_revised": True}


def test_the_published_version_keeps_running_while_a_draft_is_locked(make_user):
    editor, workflow = make_user("Operator"), published(chain())

    lock(editor, workflow)
    save(editor, workflow, UNFINISHED)

    assert run_verbs.start(editor, workflow).version.number == 1
    assert workflow.latest.number == 2


def test_a_refused_publish_stores_nothing_and_keeps_the_lock(make_user):
    editor = make_user("Operator")
    workflow = create(editor, Draft("Test", chain()))

    with pytest.raises(Refusal, match=r"node 'a', config\.message: is required"):
        publish(editor, workflow, UNFINISHED)

    workflow = Workflow.objects.get()
    assert (workflow.versions.count(), workflow.is_enabled, workflow.checked_out_by) == (1, False, editor)


@pytest.mark.parametrize("draft", [None, Draft("Test", chain())])
def test_publishing_from_a_stale_version_is_refused(draft):
    workflow = published(chain())
    save(None, workflow, Draft("Test", chain()))

    with pytest.raises(Conflict):
        publish(None, workflow, draft, based_on=1)


def test_the_published_version_can_be_switched_back_on_under_a_lock(make_user):
    editor, workflow = make_user("Operator"), published(chain())
    lock(editor, workflow)
    save(editor, workflow, UNFINISHED)
    disable(None, workflow)

    with pytest.raises(Locked):
        enable(editor, workflow)
    enable(None, workflow, version=1)

    assert (workflow.is_enabled, workflow.published_version.number) == (True, 1)


def test_a_viewer_can_change_and_start_nothing(make_user):
    viewer, workflow = make_user("Viewer"), published(chain())

    for verb in (lock, enable, disable, publish, run_verbs.start, run_verbs.delete_workflow):
        with pytest.raises(Forbidden):
            verb(viewer, workflow)


def test_verbs_write_the_audit_log(make_user):
    editor = make_user("Operator", "olga")
    workflow = create(editor, Draft("Test", chain()))
    publish(editor, workflow)
    run_verbs.cancel(editor, run_verbs.start(editor, workflow))

    actions = (
        AuditEntry.objects.filter(actor="olga", object_id=workflow.pk)
        .order_by("at")
        .values_list("action", flat=True)
    )
    assert list(actions) == ["workflow.create", "workflow.publish", "workflow.run", "run.cancel"]


def test_a_workflow_is_deleted_with_its_runs_but_only_once_they_have_ended():
    workflow = published(chain())
    execution = run_verbs.start(None, workflow)

    with pytest.raises(Conflict):
        run_verbs.delete_workflow(None, workflow)
    run_verbs.cancel(None, execution)
    run_verbs.delete_workflow(None, workflow)

    assert not Workflow.objects.exists()


def test_a_secret_global_is_encrypted_at_rest_and_cannot_be_turned_into_a_readable_one():
    set_global("pw", "hunter2", secret=True)
    variable = GlobalVariable.objects.get()
    variable.is_secret = False

    with pytest.raises(Refusal):
        save_global(None, variable, None)

    assert "hunter2" not in repr(list(GlobalVariable.objects.values()))
    assert current_globals().values == {"pw": "hunter2"}
