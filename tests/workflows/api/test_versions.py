import json

import pytest

from tests.support.api import problem, stored_folder, stored_workflow, workflow_body
from tests.support.definitions import chain, node

FIRST, SECOND = chain(node("first")), chain(node("second"))


@pytest.fixture
def path(api):
    """Version 1 is published, version 2 is a draft, and the lock is the caller's."""
    path = f"/workflows/{stored_workflow('Old name', FIRST, folder=stored_folder()).pk}"
    api.post(f"{path}/lock")
    api.put(path, workflow_body("New name", SECOND, changeNote="Second try"))
    return path


def test_versions_are_listed_latest_first_with_author_and_note(api, path):
    rows = api.get(f"{path}/versions").json()

    assert [list(row) for row in rows] == 2 * [
        ["version", "name", "createdAt", "createdBy", "changeNote", "isCurrent", "isPublished"]
    ]
    assert [[value for key, value in row.items() if key != "createdAt"] for row in rows] == [
        [2, "New name", "operator", "Second try", True, False],
        [1, "Old name", None, None, False, True],
    ]


def test_a_version_has_its_definition(api, path):
    assert json.loads(api.get(f"{path}/versions/1").json()["definitionJson"]) == FIRST


@pytest.mark.parametrize("number", [0, 3, 10**30])
def test_an_unknown_version_is_not_found(api, path, number):
    problem(api.get(f"{path}/versions/{number}"), 404)
    problem(api.post(f"{path}/rollback/{number}"), 404)


def test_publishing_takes_a_note(api, path):
    api.post(f"{path}/publish", workflow_body(changeNote="Ready"))

    latest = api.get(f"{path}/versions").json()[0]
    assert (latest["changeNote"], latest["isPublished"]) == ("Ready", True)


def test_a_rollback_is_a_new_version_that_is_not_yet_published(api, path):
    body = api.post(f"{path}/rollback/1", {"reason": "It broke"}).json()

    assert (body["version"], body["publishedVersion"], body["name"]) == (3, 1, "Old name")
    assert json.loads(body["definitionJson"]) == FIRST
    assert api.get(f"{path}/versions/3").json()["changeNote"] == "Rolled back to version 1: It broke"


def test_a_rollback_needs_an_earlier_version_the_latest_state_and_the_lock(api, admin, path):
    problem(api.post(f"{path}/rollback/2"), 400)
    assert problem(api.post(f"{path}/rollback/1", {"version": 1}), 409)["currentVersion"] == 2
    problem(admin.post(f"{path}/rollback/1"), 423)


def test_a_copy_is_the_latest_version_disabled_in_the_same_folder(api, path):
    response = api.post(f"{path}/duplicate")
    copy = response.json()

    assert (response.status_code, response["Location"]) == (201, f"/api/workflows/{copy['id']}")
    assert (copy["name"], copy["isEnabled"], copy["folderPath"]) == ("New name (Copy)", False, "/Team")
    assert json.loads(copy["definitionJson"]) == SECOND
