import pytest

from executions.models import Execution
from tests.support.admin import buttons_of, find, form_values, make_workflow, text_of, workflow_url
from tests.support.definitions import chain, node, trigger
from workflows.models import Workflow
from workflows.verbs import editing, locking, publishing


def saying(message):
    return chain(node("note", config={"message": message}))


@pytest.fixture
def workflow(db):
    """Version 1 is published, and two drafts follow it."""
    made = make_workflow("Backup", saying("one"))
    editing.save(None, made, editing.Draft("Backup", saying("two"), note="Second thoughts"))
    editing.save(None, made, editing.Draft("Backup", saying("three")))
    return made


def changed_lines(response):
    return find(response, "//del/text()"), find(response, "//ins/text()")


def roll_back(client, workflow, number, shown=3):
    return client.post(workflow_url("roll_back", workflow, number), {"version": shown}, follow=True)


def test_the_history_marks_the_published_version_and_the_draft(viewer, workflow):
    assert text_of(viewer.get(workflow_url("history", workflow)), "//tbody//th") == "3 Draft 2 1 Published"


def test_a_note_from_the_editor_is_in_the_history_with_its_author(operator, workflow):
    locking.lock(operator.user, workflow)
    url = workflow_url("edit", workflow)

    operator.post(url, form_values(operator.get(url)) | {"note": "Checked with the owners"})

    newest = text_of(operator.get(workflow_url("history", workflow)), "//tbody/tr[1]")
    assert "by operator Checked with the owners" in newest


@pytest.mark.parametrize(("query", "before"), [("", "two"), ("?against=published", "one")])
def test_a_version_is_compared_with_the_previous_or_the_published_one(operator, workflow, query, before):
    assert changed_lines(operator.get(workflow_url("version", workflow, 3) + query)) == ([before], ["three"])


def test_the_first_version_is_all_additions(operator, workflow):
    removed, added = changed_lines(operator.get(workflow_url("version", workflow, 1)))

    assert removed == []
    assert {"Backup", "one"} <= set(added)


def test_a_new_name_and_description_are_changes(operator, workflow):
    editing.save(None, workflow, editing.Draft("Restore", saying("three"), "Now in reverse"))

    response = operator.get(workflow_url("version", workflow, 4))

    assert changed_lines(response) == (["Backup"], ["Restore", "Now in reverse"])


def test_markup_and_broken_characters_in_a_diff_stay_text(operator, workflow):
    editing.save(None, workflow, editing.Draft("Backup", saying("<b>bold</b>\ud800")))

    [added] = changed_lines(operator.get(workflow_url("version", workflow, 4)))[1]

    assert added.startswith("<b>bold</b>")


def test_changes_are_for_editors(viewer, workflow):
    assert viewer.get(workflow_url("version", workflow, 3)).status_code == 403
    assert find(viewer.get(workflow_url("history", workflow)), "//tbody//a | //tbody//button") == []


def test_a_rollback_takes_the_free_lock_and_leaves_the_published_version_running(operator, workflow):
    roll_back(operator, workflow, 2)

    workflow.refresh_from_db()
    assert (workflow.latest.definition, workflow.checked_out_by) == (saying("two"), operator.user)
    assert workflow.published_version.number == 1


def test_a_rollback_offers_to_publish(operator, workflow):
    [offer] = find(roll_back(operator, workflow, 2), "//form[button='Publish']")

    operator.post(offer.action, dict(offer.form_values()))

    assert Workflow.objects.get().published_version.number == 4


def test_a_rollback_respects_another_users_lock(operator, administrator, workflow):
    locking.lock(administrator.user, workflow)

    response = roll_back(operator, workflow, 2)

    assert "admin has been editing" in text_of(response)
    assert find(response, "//tbody//button") == []


def test_a_rollback_from_a_stale_page_is_refused_and_leaves_no_lock(operator, workflow):
    assert "the latest is version 3" in text_of(roll_back(operator, workflow, 1, shown=2))
    assert Workflow.objects.get().checked_out_by is None


def test_duplicate_leads_to_a_copy_that_does_not_run(operator, workflow):
    response = operator.post(workflow_url("duplicate", workflow), follow=True)

    assert text_of(response, "//h1") == "Backup (Copy)"
    assert "Run" not in buttons_of(response)


def test_the_lock_owner_runs_the_draft_with_its_own_parameters(operator, workflow):
    locking.lock(operator.user, workflow)
    editing.save(operator.user, workflow, editing.Draft("Backup", chain(trigger(city="Graz"))))
    url = workflow_url("run_draft", workflow)

    operator.post(url, form_values(operator.get(url)))

    run = Execution.objects.get()
    assert (run.mode, run.version.number) == ("draft", 4)
    assert "Graz" in run.inputs_json


def test_nobody_else_runs_the_draft(operator, administrator, workflow):
    locking.lock(operator.user, workflow)

    assert "operator has been editing" in text_of(administrator.post(workflow_url("run_draft", workflow)))
    assert not Execution.objects.exists()


def test_the_editor_saves_and_goes_on_to_run_the_draft(operator, workflow):
    publishing.disable(None, workflow)
    locking.lock(operator.user, workflow)
    url = workflow_url("edit", workflow)

    response = operator.post(
        url, form_values(operator.get(url)) | {"name": "Restore", "run": ""}, follow=True
    )

    assert text_of(response, "//h1") == "Run the draft of Restore"
