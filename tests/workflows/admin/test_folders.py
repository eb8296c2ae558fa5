import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.admin import (
    admin_url,
    buttons_of,
    find,
    form_values,
    granted,
    make_folder,
    make_workflow,
    text_of,
    workflow_url,
)
from tests.support.definitions import chain
from workflows.models import Folder, Workflow

TREE = admin_url("folder", "changelist")
LIST = workflow_url("changelist")


@pytest.fixture
def team(db):
    return make_folder("Team")


@pytest.fixture
def nightly(team):
    return make_folder("Nightly", team)


def test_the_tree_puts_each_folder_under_its_parent_and_counts_what_is_below(viewer, nightly):
    make_folder("Zoo")
    make_workflow(folder=nightly)

    rows = find(viewer.get(TREE), "//table[@id='tree']/tbody/tr")

    assert [(len(row.xpath("th/span")), row[0].text_content(), row[1].text_content()) for row in rows] == [
        (0, "All workflows", "1"),
        (1, "Team", "1"),
        (2, "Nightly", "1"),
        (1, "Zoo", "0"),
    ]


def test_no_page_names_the_folder_above_a_granted_one(guest, nightly):
    workflow = make_workflow(folder=nightly)
    granted(guest, "manage", nightly)
    pages = [TREE, LIST, *(admin_url("folder", page, nightly) for page in ("change", "edit"))]
    pages += [workflow_url("change", workflow), workflow_url("move", workflow), workflow_url("add")]

    assert [page for page in pages if "Team" in text_of(guest.get(page))] == []


def test_a_hidden_folder_does_not_exist(guest, team, nightly):
    assert granted(guest, "manage", nightly).get(admin_url("folder", "change", team)).status_code == 404


def test_a_folder_is_added_where_the_button_was(operator, team):
    url = f"{admin_url('folder', 'add')}?parent={team.pk}"

    operator.post(url, form_values(operator.get(url)) | {"name": "Weekly"})

    assert Folder.objects.get(name="Weekly").parent == team


def test_a_taken_name_is_refused_at_its_field(operator, team, nightly):
    response = operator.post(admin_url("folder", "add"), {"name": "Nightly", "parent": team.pk})

    assert "There is a folder named 'Nightly'" in text_of(response, "//*[@id='id_name_error']")


def test_renaming_takes_no_right_on_the_folder_above(guest, team, nightly):
    url = admin_url("folder", "edit", nightly)

    guest.post(url, form_values(granted(guest, "manage", nightly).get(url)) | {"name": "Daily"})

    assert team.children.get().name == "Daily"


def test_a_folder_is_moved(administrator, nightly):
    other = make_folder("Other")

    administrator.post(admin_url("folder", "edit", nightly), {"name": "Nightly", "parent": other.pk})

    assert other.children.get() == nightly


def test_a_folder_is_not_offered_a_place_inside_itself(administrator, team, nightly):
    assert find(administrator.get(admin_url("folder", "edit", team)), "//option/text()") == ["All workflows"]


def test_only_an_empty_folder_is_deleted(administrator, team, nightly):
    assert "Delete" not in buttons_of(administrator.get(admin_url("folder", "change", team)))

    refused = administrator.post(admin_url("folder", "delete", team), follow=True)
    administrator.post(admin_url("folder", "delete", nightly))

    assert "is not empty" in text_of(refused)
    assert list(Folder.objects.exclude(parent=None)) == [team]


def test_the_filter_includes_subfolders_and_the_column_shows_the_path(viewer, team, nightly):
    make_workflow("inside", folder=nightly)
    make_workflow("outside")

    assert text_of(viewer.get(f"{LIST}?folder={team.pk}"), "//td[@class='field-folder']") == "Team / Nightly"


def test_a_workflow_is_added_to_the_only_folder_on_offer(guest, team):
    url = workflow_url("add")

    guest.post(url, form_values(granted(guest, "edit", team).get(url)) | {"name": "New"})

    assert Workflow.objects.get().folder == team


def test_a_folder_that_may_only_be_viewed_takes_no_workflow(guest, team, nightly):
    granted(granted(guest, "view", team), "edit", nightly)
    url = workflow_url("add")

    response = guest.post(url, form_values(guest.get(url)) | {"name": "New", "folder": team.pk})

    assert "Select a valid choice" in text_of(response)


def test_an_import_goes_to_the_chosen_folder(guest, team):
    upload = SimpleUploadedFile("one.json", json.dumps(chain()).encode())

    granted(guest, "edit", team).post(workflow_url("import"), {"uploads": upload, "folder": team.pk})

    assert Workflow.objects.get().folder == team


@pytest.mark.parametrize(("mover", "moves"), [("administrator", True), ("operator", False)])
def test_moving_a_workflow_takes_the_right_to_manage_it(request, team, mover, moves):
    request.getfixturevalue(mover).post(workflow_url("move", make_workflow()), {"folder": team.pk})

    assert team.workflows.exists() is moves
