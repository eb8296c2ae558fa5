"""`import --from`, against a stand-in with the original NodePilot's routes."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.support.api import stored_credential, stored_folder, stored_machine
from tests.support.definitions import chain, node
from tests.support.http import Answer, HttpServer
from tests.support.portability import guid, ids_in, script_on, team
from workflows.definition.leftovers import PLACEHOLDER
from workflows.models import Workflow

SCRIPT = "$password = 'travels whole'"


def workflow(number, name, definition, may_edit=True):
    shown = {"id": guid(number), "name": name, "description": None, "definitionJson": json.dumps(definition)}
    return shown | {"version": 3, "maxConcurrentExecutions": 2, "capabilities": {"canEdit": may_edit}}


def log_in(request):
    if request.json != {"username": "ops", "password": "right"}:
        return Answer(401, {})
    return {"token": "t0ken"} if request.headers["X-Auth-Token-Response"] == "true" else {}


def serve(server, route, answer):
    def guarded(request):
        return answer if request.headers["Authorization"] == "Bearer t0ken" else Answer(401, {})

    server.on(f"GET /api{route}", guarded)


def posted_to(server):
    return [each.path for each in server.requests if each.method != "GET"]


@pytest.fixture
def original(db, monkeypatch):
    monkeypatch.setattr("nodepilot.server.preparing.migrate", lambda: None)
    monkeypatch.setenv("NODEPILOT_SOURCE_PASSWORD", "right")
    child = chain(script_on(guid(7), script=SCRIPT, credentialId=guid(8)), team(skillIds=[guid(9)]))
    workflows = [
        workflow(1, "Parent", chain(node("a", "startWorkflow", {"workflowNameOrId": guid(2)}))),
        workflow(2, "Child", child),
        workflow(3, "Theirs", chain(node("a", "log", {"message": "***"})), may_edit=False),
    ]
    machine = {"id": guid(7), "name": "web", "hostname": "web.invalid", "winRmPort": 5985, "useSsl": False}
    routes = {
        "/workflows/names": [{"id": each["id"], "name": each["name"]} for each in workflows],
        **{f"/workflows/{each['id']}": each for each in workflows},
        "/machines": [machine],
        "/credentials": [{"id": guid(8), "name": "Service", "username": "svc", "domain": None}],
        "/agents/skills": Answer(403, {"detail": "Not for you."}),
    }
    with HttpServer() as server:
        server.on("POST /api/auth/login", log_in)
        server.on("POST /api/auth/logout", Answer(204))
        for route, answer in routes.items():
            serve(server, route, answer)
        yield server


def pull(original, *arguments, **streams):
    out = StringIO()
    call_command("import", "--from", original.url("/api/"), *arguments, stdout=out, **streams)
    return out.getvalue()


def test_workflows_arrive_unmasked_and_rebound_and_the_session_is_ended(original):
    machine, credential, folder = stored_machine(), stored_credential(), stored_folder("Team")

    said = pull(original, "--user", "ops", "--workflow", "parent", "--with-called", "--folder", "/Team")

    child, parent = folder.workflows.order_by("name")
    assert (ids_in(parent), parent.max_concurrent_executions) == ([str(child.pk)], 2)
    assert ids_in(child) == [str(machine.pk), str(credential.pk), PLACEHOLDER]
    assert child.latest.graph.nodes[1].config["script"] == SCRIPT
    assert "/agents/skills answered 403: Not for you." in said
    assert posted_to(original) == ["/api/auth/login", "/api/auth/logout"]


def test_a_workflow_that_would_come_masked_is_skipped_and_a_token_stays_valid(original, monkeypatch):
    monkeypatch.setenv("NODEPILOT_SOURCE_TOKEN", "t0ken")
    errors = StringIO()

    with pytest.raises(SystemExit):
        pull(original, stderr=errors)

    assert sorted(Workflow.objects.values_list("name", flat=True)) == ["Child", "Parent"]
    assert "workflows[2] (Theirs): The account may not edit it" in errors.getvalue()
    assert not posted_to(original)


@pytest.mark.parametrize(
    ("route", "answer", "message"),
    [
        ("/workflows/names", b"<html>", "did not answer with JSON"),
        ("/workflows/names", Answer(302, headers={"Location": "/elsewhere"}), "redirects to /elsewhere"),
        ("/workflows/names", [{"id": guid(n)} for n in range(501)], "over the limit of 500"),
        (f"/workflows/{guid(2)}", b'{"name": "Chi', "cut off"),
        (f"/workflows/{guid(2)}", Answer(503, {"detail": "No database."}), "answered 503: No database."),
    ],
)
def test_a_failure_on_the_way_is_named_and_changes_nothing(original, route, answer, message):
    serve(original, route, answer)

    with pytest.raises(CommandError, match=message):
        pull(original, "--user", "ops")

    assert not Workflow.objects.exists()


def test_a_wrong_password_is_tried_once(original, monkeypatch):
    monkeypatch.setenv("NODEPILOT_SOURCE_PASSWORD", "wrong")

    with pytest.raises(CommandError, match="does not accept the user and password"):
        pull(original, "--user", "ops")

    assert [each.path for each in original.requests] == ["/api/auth/login"]
