import json
import uuid

import pytest

from nodepilot.core.models import AuditEntry
from tests.support.api import problem, stored_run, stored_workflow, workflow_body
from tests.support.definitions import chain, graph, node, trigger
from workflows.models import Workflow

UNPUBLISHABLE = chain(node("odd", "noSuchType"))


@pytest.fixture
def live(db):
    """The path of a published workflow that nobody has locked."""
    return f"/workflows/{stored_workflow().pk}"


@pytest.fixture
def locked(api, live):
    """The same, locked by the operator."""
    api.post(f"{live}/lock")
    return live


def state(api, path):
    body = api.get(path).json()
    return body["version"], body["publishedVersion"], body["isEnabled"], body["checkedOutByUserName"]


def test_a_new_workflow_is_disabled_and_locked_by_its_creator(api):
    response = api.post("/workflows", workflow_body(folderId="00000000-0000-0000-0000-000000000001"))

    assert response.status_code == 201
    assert state(api, response["Location"].removeprefix("/api")) == (1, None, False, "operator")
    assert AuditEntry.objects.get(action="workflow.create").actor == "operator"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"name": " "}, "needs a name"),
        ({"name": "x" * 201}, "200 characters"),
        ({"definitionJson": '{"nodes": [}'}, "line 1, column 12"),
        ({"definitionJson": {"nodes": []}}, "definitionJson: Must be a string"),
        ({"definitionJson": json.dumps(graph([trigger()], "start>gone"))}, "edge 'start-gone', target"),
        ({"definitionJson": json.dumps(graph([trigger(), trigger()]))}, "node 'start': duplicate id"),
        ({"folderId": str(uuid.UUID(int=2))}, "folderId: There is no such folder"),
    ],
)
def test_a_bad_workflow_is_refused_with_the_place_and_not_stored(api, change, named):
    assert named in problem(api.post("/workflows", workflow_body() | change), 400)["detail"]
    assert not Workflow.objects.exists()


def test_a_definition_of_5_mib_fits_however_it_is_escaped(api):
    text = json.dumps({"nodes": [], "_comment": "<" * (5 * 1024 * 1024 - 100)})
    body = json.dumps({"name": "Large", "definitionJson": text}).replace("<", "\\u003c").encode()

    assert api.post("/workflows", body).status_code == 201


def test_a_larger_definition_is_refused_with_the_limit(api):
    body = workflow_body(definition={"nodes": [], "_comment": "x" * 5 * 1024 * 1024})

    assert "the limit is 5 MiB" in problem(api.post("/workflows", body), 400)["detail"]


def test_text_that_databases_refuse_is_stored_escaped(api):
    definition = chain(trigger(city="\0\ud800"))

    body = api.post("/workflows", workflow_body("a\0b", definition, description="\ud800")).json()

    assert (body["name"], body["description"]) == ("a\\u0000b", "\\ud800")
    assert json.loads(body["definitionJson"]) == definition


def test_locking_and_saving_leave_the_published_version_running(api, locked):
    assert api.put(locked, workflow_body("Renamed")).status_code == 204

    assert state(api, locked) == (2, 1, True, "operator")


def test_what_was_read_can_be_sent_back(api, locked):
    assert api.put(locked, api.get(locked).json()).status_code == 204


@pytest.mark.parametrize(("method", "route"), [("PUT", ""), ("POST", "/publish")])
def test_a_change_based_on_an_old_version_is_a_conflict(api, locked, method, route):
    api.put(locked, workflow_body(version=1))

    body = problem(api.send(method, locked + route, workflow_body(version=1)), 409)

    assert (body["code"], body["currentVersion"]) == ("workflow_version_conflict", 2)


@pytest.mark.parametrize(
    ("method", "route"),
    [("PUT", ""), ("DELETE", ""), ("POST", "/publish"), ("POST", "/unlock"), ("POST", "/enable")],
)
def test_another_users_lock_is_423(admin, locked, method, route):
    assert problem(admin.send(method, locked + route, workflow_body()), 423)["code"] == "LOCKED"


def test_saving_needs_the_lock(api, live):
    problem(api.put(live, workflow_body()), 423)


def test_a_taken_lock_names_its_owner_and_time(admin, locked):
    body = problem(admin.post(f"{locked}/lock"), 409)

    assert body["lockedByUserName"] == "operator"
    assert body["lockedAt"] == admin.get(locked).json()["checkedOutAt"]


def test_unlock_answers_with_the_free_workflow(api, locked):
    assert api.post(f"{locked}/unlock").json()["checkedOutByUserId"] is None


def test_only_an_admin_breaks_a_lock(api, admin, locked):
    problem(api.post(f"{locked}/force-unlock"), 403)

    assert admin.post(f"{locked}/force-unlock").json()["checkedOutByUserId"] is None


def test_only_the_holder_that_is_named_loses_the_lock(api, admin, locked):
    refused = problem(admin.post(f"{locked}/force-unlock", {"checkedOutByUserId": str(admin.user.pk)}), 409)

    assert refused["lockedByUserName"] == state(api, locked)[-1] == "operator"
    admin.post(f"{locked}/force-unlock", {"checkedOutByUserId": str(api.user.pk)})
    assert state(api, locked)[-1] is None


def test_a_stale_expected_version_is_a_conflict(api, locked):
    assert api.put(locked, workflow_body() | {"expectedVersion": 1}).status_code == 204
    stale = {"expectedVersion": 1}

    for answer in (
        api.put(locked, workflow_body() | stale | {"version": 2}),
        api.post(f"{locked}/publish", workflow_body() | stale),
        api.post(f"{locked}/publish", stale),
        api.post(f"{locked}/rollback/1", stale),
    ):
        body = problem(answer, 409)
        assert (body["code"], body["currentVersion"]) == ("workflow_version_conflict", 2)
    assert api.post(f"{locked}/publish", {"expectedVersion": 2}).status_code == 200
    assert state(api, locked) == (2, 2, True, None)


def test_a_lock_goes_with_its_deleted_owner(api, admin, locked):
    api.user.delete()

    assert admin.get(locked).json()["checkedOutAt"] is None


def test_publish_saves_enables_and_unlocks(api, locked):
    api.post(f"{locked}/disable")

    assert api.post(f"{locked}/publish", workflow_body("Second")).json()["name"] == "Second"
    assert state(api, locked) == (2, 2, True, None)


def test_publish_without_a_body_makes_no_new_version(api, locked):
    api.put(locked, workflow_body())

    api.post(f"{locked}/publish")

    assert state(api, locked) == (2, 2, True, None)


def test_a_refused_publish_names_the_node_and_changes_nothing(api, locked):
    body = problem(api.post(f"{locked}/publish", workflow_body(definition=UNPUBLISHABLE)), 400)

    assert [(each["node"], each["field"]) for each in body["problems"]] == [("odd", "data.activityType")]
    assert state(api, locked) == (1, 1, True, "operator")


def test_enable_makes_the_latest_version_live(api, locked):
    api.put(locked, workflow_body())
    api.post(f"{locked}/unlock")

    assert api.post(f"{locked}/enable").status_code == 204
    assert state(api, locked) == (2, 2, True, None)


def test_disable_and_enable_of_the_published_version_ignore_the_lock_and_the_draft(api, admin, locked):
    api.put(locked, workflow_body(definition=UNPUBLISHABLE))

    assert admin.post(f"{locked}/disable").status_code == 204
    assert state(api, locked) == (2, 1, False, "operator")
    assert admin.post(f"{locked}/enable", {"version": 1}).status_code == 204
    assert state(api, locked) == (2, 1, True, "operator")


@pytest.mark.parametrize("limit", [3, None])
def test_the_concurrency_limit_needs_no_lock_and_makes_no_version(admin, locked, limit):
    response = admin.put(f"{locked}/concurrency-limit", {"maxConcurrentExecutions": limit, "onLimit": "skip"})

    body = admin.get(locked).json()
    assert response.status_code == 204
    assert (body["maxConcurrentExecutions"], body["onLimit"], body["version"]) == (limit, "skip", 1)


@pytest.mark.parametrize(
    "body",
    [
        {},
        *({"maxConcurrentExecutions": limit} for limit in (0, 1001, 1.5, True, "many")),
        {"maxConcurrentExecutions": 1, "onLimit": "drop"},
    ],
)
def test_a_bad_concurrency_limit_has_its_own_code(api, live, body):
    assert problem(api.put(f"{live}/concurrency-limit", body), 400)["code"] == "invalid_concurrency_limit"


def test_only_an_admin_deletes_a_workflow_with_its_runs(api, admin, live):
    run = stored_run(Workflow.objects.get())

    problem(api.delete(live), 403)
    assert admin.delete(live).status_code == 204

    problem(admin.get(live), 404)
    problem(admin.get(f"/executions/{run.pk}"), 404)
