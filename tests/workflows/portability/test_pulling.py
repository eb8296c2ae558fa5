"""`import --from`, against a stand-in with the original NodePilot's routes."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.support.api import stored_credential, stored_folder, stored_machine
from tests.support.definitions import chain, node
from tests.support.portability import guid, ids_in, script_on, team
from workflows.definition.leftovers import PLACEHOLDER
from workflows.models import Workflow

SCRIPT = "$password = 'travels whole'"


def workflow(number, name, definition, may_edit=True):
    shown = {"id": guid(number), "name": name, "description": None, "definitionJson": json.dumps(definition)}
    return shown | {"version": 3, "maxConcurrentExecutions": 2, "capabilities": {"canEdit": may_edit}}


class Original(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/api/auth/login":
            is_right = json.loads(body) == {"username": "ops", "password": "right"}
            token = {"token": "t0ken"} if self.headers["X-Auth-Token-Response"] == "true" else {}
            self.answer(*((200, token) if is_right else (401, {})))
        else:
            self.answer(204, b"")

    def do_GET(self):
        if self.headers["Authorization"] != "Bearer t0ken":
            return self.answer(401, {})
        return self.answer(*self.server.routes.get(self.path.removeprefix("/api"), (404, {})))

    def answer(self, status, body):
        self.server.seen.append(f"{self.command} {self.path}")
        self.send_response(status)
        if status == 302:
            self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def original(db, monkeypatch):
    monkeypatch.setattr("nodepilot.preparing.migrate", lambda: None)
    monkeypatch.setenv("NODEPILOT_SOURCE_PASSWORD", "right")
    child = chain(script_on(guid(7), script=SCRIPT, credentialId=guid(8)), team(skillIds=[guid(9)]))
    workflows = [
        workflow(1, "Parent", chain(node("a", "startWorkflow", {"workflowNameOrId": guid(2)}))),
        workflow(2, "Child", child),
        workflow(3, "Theirs", chain(node("a", "log", {"message": "***"})), may_edit=False),
    ]
    machine = {"id": guid(7), "name": "web", "hostname": "web.invalid", "winRmPort": 5985, "useSsl": False}
    with HTTPServer(("127.0.0.1", 0), Original) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.routes = {
            "/workflows/names": (200, [{"id": each["id"], "name": each["name"]} for each in workflows]),
            **{f"/workflows/{each['id']}": (200, each) for each in workflows},
            "/machines": (200, [machine]),
            "/credentials": (200, [{"id": guid(8), "name": "Service", "username": "svc", "domain": None}]),
            "/agents/skills": (403, {"detail": "Not for you."}),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def pull(original, *arguments, **streams):
    out = StringIO()
    call_command("import", "--from", f"{original.url}/api/", *arguments, stdout=out, **streams)
    return out.getvalue()


def test_workflows_arrive_unmasked_and_rebound_and_the_session_is_ended(original):
    machine, credential, folder = stored_machine(), stored_credential(), stored_folder("Team")

    said = pull(original, "--user", "ops", "--workflow", "parent", "--with-called", "--folder", "/Team")

    child, parent = folder.workflows.order_by("name")
    assert (ids_in(parent), parent.max_concurrent_executions) == ([str(child.pk)], 2)
    assert ids_in(child) == [str(machine.pk), str(credential.pk), PLACEHOLDER]
    assert child.latest.graph.nodes[1].config["script"] == SCRIPT
    assert "/agents/skills answered 403: Not for you." in said
    assert [each for each in original.seen if "GET" not in each] == [
        "POST /api/auth/login",
        "POST /api/auth/logout",
    ]


def test_a_workflow_that_would_come_masked_is_skipped_and_a_token_stays_valid(original, monkeypatch):
    monkeypatch.setenv("NODEPILOT_SOURCE_TOKEN", "t0ken")
    errors = StringIO()

    with pytest.raises(SystemExit):
        pull(original, stderr=errors)

    assert sorted(Workflow.objects.values_list("name", flat=True)) == ["Child", "Parent"]
    assert "workflows[2] (Theirs): The account may not edit it" in errors.getvalue()
    assert not [each for each in original.seen if "GET" not in each]


@pytest.mark.parametrize(
    ("route", "answer", "message"),
    [
        ("/workflows/names", (200, b"<html>"), "did not answer with JSON"),
        ("/workflows/names", (302, b""), "redirects to /elsewhere"),
        ("/workflows/names", (200, [{"id": guid(n)} for n in range(501)]), "over the limit of 500"),
        (f"/workflows/{guid(2)}", (200, b'{"name": "Chi'), "cut off"),
        (f"/workflows/{guid(2)}", (503, {"detail": "No database."}), "answered 503: No database."),
    ],
)
def test_a_failure_on_the_way_is_named_and_changes_nothing(original, route, answer, message):
    original.routes[route] = answer

    with pytest.raises(CommandError, match=message):
        pull(original, "--user", "ops")

    assert not Workflow.objects.exists()


def test_a_wrong_password_is_tried_once(original, monkeypatch):
    monkeypatch.setenv("NODEPILOT_SOURCE_PASSWORD", "wrong")

    with pytest.raises(CommandError, match="does not accept the user and password"):
        pull(original, "--user", "ops")

    assert original.seen == ["POST /api/auth/login"]
