import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.admin import find, make_workflow, text_of, workflow_url
from tests.support.definitions import chain, envelope, graph, node, trigger
from workflows.admin import importing
from workflows.models import Workflow

MIXED = envelope(
    Sound=chain(node("a", config={"message": "x", "levle": "info"})),
    Blocked=chain(node("b", "teleport")),
    Broken=graph([trigger()], "start>gone"),
)


def upload(client, **contents):
    files = [
        SimpleUploadedFile(f"{name}.json", each if isinstance(each, bytes) else json.dumps(each).encode())
        for name, each in contents.items()
    ]
    return client.post(workflow_url("import"), {"uploads": files}, follow=True)


def enable_offered(client, result):
    offered = find(result, "//input[@name='workflow']/@value")
    return client.post(workflow_url("enable_imported"), {"workflow": offered}, follow=True)


def test_the_result_says_what_was_created_blocked_and_skipped(operator):
    text = text_of(upload(operator, export=MIXED))

    assert "Created 2 workflows. 1 cannot be published yet. Skipped 1." in text
    assert "unknown type 'teleport'" in text
    assert "there is no node 'gone'" in text
    assert "config.levle: unknown key" in text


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
    monkeypatch.setattr(importing, "MOST_WORKFLOWS", 1)

    assert "the limit is 1" in text_of(upload(operator, one=chain(), two=chain()))


def test_sending_no_file_asks_for_one(operator):
    assert "Choose a file" in text_of(upload(operator))


def test_the_result_page_without_an_import_leads_to_the_form(operator):
    assert operator.get(workflow_url("imported")).url == workflow_url("import")


def test_a_viewer_cannot_import(viewer):
    assert upload(viewer, one=chain()).status_code == 403
