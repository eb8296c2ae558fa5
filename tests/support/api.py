"""A client for the API in this process, and stored workflows and runs for it to read."""

import json

from django.test import Client
from django.urls import URLResolver, get_resolver

from executions.models import Execution, Step
from tests.support.definitions import chain
from workflows.models import Credential, Folder, GlobalVariable, Machine
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.resources.credentials.verbs import save_credential
from workflows.verbs.editing import Draft, create
from workflows.verbs.publishing import publish

PASSWORD = "correct horse"
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class Api:
    """Paths are below /api. A body is sent as JSON, unless it is bytes."""

    def __init__(self, user=None):
        self.user = user
        self.client = Client(enforce_csrf_checks=True)
        self.token = None
        if user:
            self.token = self.log_in(user.username).json()["token"]

    def log_in(self, username, password=PASSWORD, *, token=True):
        headers = {"X-Auth-Token-Response": "true"} if token else {}
        return self.post("/auth/login", {"username": username, "password": password}, headers=headers)

    def send(self, method, path, body=None, *, headers=None, content_type="application/json", **environ):
        if not isinstance(body, bytes):
            body = b"" if body is None else json.dumps(body).encode()
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        return self.client.generic(method, f"/api{path}", body, content_type, headers=headers, **environ)

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.send("POST", path, body, **options)

    def put(self, path, body=None, **options):
        return self.send("PUT", path, body, **options)

    def delete(self, path, **options):
        return self.send("DELETE", path, **options)


def api_calls(patterns=None, prefix=""):
    """Each method and route that is served below /api."""
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from api_calls(each.url_patterns, route)
        elif route.startswith("api/"):
            for method in METHODS:
                if method.lower() in getattr(each.callback, "actions", dir(each.callback.cls)):
                    yield method, route.removeprefix("api")


def problem(response, status):
    """The body of an error answer, once it is known to be problem+json with this status."""
    assert response.status_code == status, response.content[:500]
    assert response["Content-Type"] == "application/problem+json"
    body = response.json()
    assert body.keys() >= {"status", "title", "detail", "instance", "code", "traceId"}
    assert body["status"] == status
    return body


def workflow_body(name="Report", definition=None, **more):
    return {"name": name, "definitionJson": json.dumps(definition or chain()), **more}


def stored_workflow(name="Report", definition=None, *, published=True, folder=None):
    """Not locked by anyone."""
    workflow = create(None, Draft(name, definition or chain()), folder=folder)
    if published:
        publish(None, workflow)
    return workflow


def stored_folder(name="Team", parent=None):
    return Folder.objects.create(name=name, parent_id=parent.pk if parent else ROOT_FOLDER_ID)


def stored_machine(name="web", **fields):
    """Nothing is there: the host name is under the reserved .invalid."""
    return Machine.objects.create(name=name, **{"hostname": f"{name}.invalid"} | fields)


def stored_credential(name="Service", password="s3cret-pa55word", **fields):
    credential = Credential(name=name, username="svc", **fields)
    save_credential(None, credential, password)
    return credential


def unsaved_run(workflow, status="Succeeded", **fields):
    fields = {"cluster": "default", "triggered_by": "manual"} | fields
    return Execution(workflow=workflow, version=workflow.latest, status=status, **fields)


def stored_run(workflow, status="Succeeded", **fields):
    run = unsaved_run(workflow, status, **fields)
    run.save(force_insert=True)
    return run


def stored_step(run, node_id, status="Succeeded", **fields):
    fields = {"name": node_id.title(), "type": "log", "position": run.steps.count()} | fields
    return Step.objects.create(execution=run, node_id=node_id, status=status, **fields)


def stored_objects():
    """One object of each kind, by the route that it is below."""
    workflow = stored_workflow()
    return {
        "workflows": workflow,
        "executions": stored_run(workflow, "Pending"),
        "folders": stored_folder(),
        "machines": stored_machine(),
        "credentials": stored_credential(),
        "global-variables": GlobalVariable.objects.create(name="region"),
    }
