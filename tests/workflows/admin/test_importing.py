import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from nodepilot.core.models import AuditEntry
from tests.support.admin import find, make_workflow, text_of, workflow_url
from tests.support.api import stored_machine
from tests.support.definitions import chain, envelope, graph, node, trigger
from tests.support.portability import declared, file_with, guid, ids_in, script_on, team
from workflows.definition.leftovers import PLACEHOLDER
from workflows.models import Workflow
from workflows.models.import_report import ImportReport
from workflows.portability import formats

MIXED = envelope(
    Sound=chain(node("a", config={"message": "x", "levle": "info"})),
    Blocked=chain(node("b", "teleport")),
    Broken=graph([trigger()], "start>gone"),
)
MOVED = file_with(
    [declared("machine", guid(1), "<b>web</b>", identity="web.invalid:5985:http")],
    Patch=chain(script_on(guid(1), label="Install"), team(skillIds=[guid(2)])),
)


def upload(client, fields=None, **contents):
    files = [
        SimpleUploadedFile(f"{name}.json", each if isinstance(each, bytes) else json.dumps(each).encode())
        for name, each in contents.items()
    ]
    return client.post(workflow_url("import"), {"uploads": files, **(fields or {})}, follow=True)


def preview(client, content):
    hidden = find(client.get(workflow_url("import")), "//input[@type='hidden']")
    return upload(client, {each.name: each.value for each in hidden}, export=content)


def press(client, page, button, choices=None):
    fields = dict(find(page, "//form[@id='choices']")[0].form_values()) | (choices or {})
    return client.post(page.request["PATH_INFO"], fields | {button: ""}, follow=True)


def enable_offered(client, result):
    offered = find(result, "//input[@name='workflow']/@value")
    return client.post(workflow_url("enable_imported"), {"workflow": offered}, follow=True)


def test_the_result_says_what_was_created_blocked_and_skipped(operator):
    text = text_of(upload(operator, export=MIXED))

    assert "Created 2 workflows. 1 cannot be published yet. Skipped 1." in text
    assert "unknown type 'teleport'" in text
    assert "there is no node 'gone'" in text
    assert "levle: unknown key" in text


def test_one_click_enables_what_can_be_published_and_offers_to_run_it(operator):
    response = enable_offered(operator, upload(operator, export=MIXED))

    sound = Workflow.objects.get(is_enabled=True)
    assert sound.name == "Sound"
    assert find(response, "//main//a[text()='Run']/@href") == [workflow_url("run", sound)]


def test_several_files_are_imported_and_enabled_together(operator):
    enable_offered(operator, upload(operator, parent=chain(), child=chain()))

    assert set(Workflow.objects.filter(is_enabled=True).values_list("name", flat=True)) == {"parent", "child"}


def test_an_older_tab_enables_only_what_it_showed(operator):
    older = upload(operator, first=chain())
    upload(operator, second=chain())

    enable_offered(operator, older)

    assert Workflow.objects.get(is_enabled=True).name == "first"


def test_a_taken_name_is_explained(operator):
    make_workflow("Backup")

    assert "Renamed, because 'Backup' was taken" in text_of(upload(operator, Backup=chain()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"nodes": [}', "bad.json: Invalid JSON at line 2"),
        (b"", "It is empty"),
        (b"{}", "not a workflow file"),
    ],
)
def test_one_unreadable_file_is_named_and_nothing_is_stored(operator, content, message):
    assert message in text_of(upload(operator, good=chain(), bad=content))
    assert not Workflow.objects.exists()


def test_the_limit_on_workflows_holds_across_files(operator, monkeypatch):
    monkeypatch.setattr(formats, "MOST_WORKFLOWS", 1)

    assert "the limit is 1" in text_of(upload(operator, one=chain(), two=chain()))


def test_sending_no_file_asks_for_one(operator):
    assert "Choose a file" in text_of(upload(operator))


def test_the_result_page_without_an_import_leads_to_the_form(operator):
    assert operator.get(workflow_url("imported")).url == workflow_url("import")


def test_a_viewer_cannot_import(viewer):
    assert upload(viewer, one=chain()).status_code == 403


def test_a_preview_changes_nothing_and_its_choices_carry_into_the_import(operator):
    machine, entries = stored_machine("production", hostname="web.invalid"), AuditEntry.objects.count()

    page = preview(operator, MOVED)
    assert "Will create 1 workflow. 1 cannot be published yet." in text_of(page)
    assert text_of(page, "//tbody/tr[1]/*[position() < 4]").startswith("<b>web</b> Machine")
    assert "Patch › Install › Target machine" in text_of(page)
    assert find(page, "//optgroup[@label='Candidates']/option/@value") == [str(machine.pk)]
    page = press(operator, page, "update", {"dependency-1": machine.pk, "dependency-2": "remove"})
    assert text_of(page, "//p[@class='lead']") == "Will create 1 workflow."
    assert (Workflow.objects.count(), AuditEntry.objects.count()) == (0, entries)
    assert "Look into it" not in str(ImportReport.objects.values().get())
    press(operator, page, "confirm")
    press(operator, page, "confirm")

    assert ids_in(Workflow.objects.get()) == [str(machine.pk)]
    assert ImportReport.objects.get().sealed_upload == ""


def test_choices_in_the_report_make_one_new_version_that_can_be_enabled(administrator):
    page = press(administrator, preview(administrator, MOVED), "confirm")
    workflow, machine = Workflow.objects.get(), stored_machine()
    assert ids_in(workflow) == [PLACEHOLDER, PLACEHOLDER]

    page = press(administrator, page, "repair", {"dependency-1": machine.pk, "dependency-2": "remove"})
    enable_offered(administrator, page)

    assert (ids_in(workflow), workflow.published_version.number) == ([str(machine.pk)], 2)


def test_a_discarded_preview_leaves_nothing(operator):
    discard = find(preview(operator, MOVED), "//form[button='Discard']/@action")[0]

    assert "Nothing was imported" in text_of(operator.post(discard, follow=True))
    assert (ImportReport.objects.count(), Workflow.objects.count()) == (0, 0)
