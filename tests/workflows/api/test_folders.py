import uuid

import pytest

from tests.support.api import problem, stored_folder, stored_workflow, workflow_body
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.verbs.grants import grant


def paths(api):
    return [folder["path"] for folder in api.get("/folders").json()]


def test_folders_nest_and_are_listed_by_path(api):
    created = api.post("/folders", {"name": "Ops"})
    ops = created.json()
    api.post("/folders", {"name": "Ops 2"})
    below = api.post("/folders", {"name": "Backups", "parentId": ops["id"]}).json()

    assert (created.status_code, created["Location"]) == (201, f"/api/folders/{ops['id']}")
    assert (ops["parentId"], below["parentId"]) == (str(ROOT_FOLDER_ID), ops["id"])
    assert api.get(f"/folders/{below['id']}").json() == below
    assert paths(api) == ["/", "/Ops", "/Ops/Backups", "/Ops 2"]


def test_a_new_folder_has_the_rights_of_its_parent(guest):
    team = stored_folder()
    grant(None, team, guest.user, "edit")

    body = guest.post("/folders", {"name": "Mine", "parentId": str(team.pk)}).json()

    assert (body["path"], body["capabilities"]["canEdit"]) == ("/Team/Mine", True)
    problem(guest.post("/folders", {"name": "In the root"}), 403)


def test_a_rename_leaves_a_folder_where_it_is_and_a_move_takes_its_workflows_along(admin):
    inner, other = stored_folder("Inner", stored_folder("Outer")), stored_folder("Other")
    path = f"/workflows/{stored_workflow(folder=inner).pk}"

    assert admin.put(f"/folders/{inner.pk}", {"name": "New"}).status_code == 204
    assert admin.get(path).json()["folderPath"] == "/Outer/New"
    assert admin.put(f"/folders/{inner.pk}", {"name": "New", "parentId": str(other.pk)}).status_code == 204
    assert admin.get(path).json()["folderPath"] == "/Other/New"


@pytest.mark.parametrize(
    ("body", "status", "text"),
    [
        ({"name": " "}, 400, "name:"),
        ({"name": "a/b"}, 400, "name:"),
        ({"name": "Team"}, 409, "already"),
        ({"name": "A", "parentId": str(uuid.UUID(int=2))}, 400, "parentId: There is no such folder"),
    ],
)
def test_a_bad_folder_is_refused(admin, body, status, text):
    stored_folder("Team")

    assert text in problem(admin.post("/folders", body), status)["detail"]


def test_a_folder_cannot_move_below_itself(admin):
    outer = stored_folder("Outer")
    body = {"name": "Outer", "parentId": str(stored_folder("Inner", outer).pk)}

    assert problem(admin.put(f"/folders/{outer.pk}", body), 400)["field"] == "parentId"


def test_only_an_empty_folder_can_be_deleted(admin):
    empty, full = stored_folder("Empty"), stored_folder("Full")
    stored_workflow(folder=full)

    assert admin.delete(f"/folders/{empty.pk}").status_code == 204
    problem(admin.delete(f"/folders/{full.pk}"), 409)
    problem(admin.delete(f"/folders/{ROOT_FOLDER_ID}"), 400)
    assert paths(admin) == ["/", "/Full"]


def test_the_names_of_hidden_folders_are_left_out_of_paths(guest):
    merger = stored_folder("Merger", stored_folder("Board"))
    shared = stored_folder("Shared", merger)
    workflow = stored_workflow(folder=merger)
    grant(None, shared, guest.user, "manage")
    grant(None, workflow, guest.user, "view")

    assert [(each["path"], each["parentId"]) for each in guest.get("/folders").json()] == [
        ("/…/Shared", None)
    ]
    assert guest.get(f"/workflows/{workflow.pk}").json()["folderPath"] == "/…"
    problem(guest.get(f"/folders/{merger.pk}"), 404)
    assert guest.put(f"/folders/{shared.pk}", {"name": "Ours", "parentId": None}).status_code == 204


def test_lists_can_be_narrowed_to_one_folder(api):
    team = stored_folder()
    stored_workflow("In the root")
    stored_workflow("Below", folder=stored_folder("Below", team))
    api.post("/workflows", workflow_body("Here", folderId=str(team.pk)))

    rows = api.get(f"/workflows/paged?folderId={team.pk}").json()["items"]

    assert [(row["name"], row["folderId"]) for row in rows] == [("Here", str(team.pk))]
    assert api.get(f"/workflows?folderId={team.pk}").json() == rows
    assert api.get(f"/workflows/paged?folderId={uuid.uuid4()}").json()["total"] == 0


def test_moving_a_workflow_takes_the_right_to_manage_it_and_changes_who_sees_it(api, admin, guest):
    team, path = stored_folder(), f"/workflows/{stored_workflow().pk}"
    grant(None, team, guest.user, "view")

    problem(api.put(f"{path}/folder", {"folderId": str(team.pk)}), 403)
    problem(guest.get(path), 404)
    assert admin.put(f"{path}/folder", {"folderId": str(team.pk)}).status_code == 204
    assert guest.get(path).json()["folderPath"] == "/Team"
