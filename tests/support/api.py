"""A client for the API in this process, and stored workflows and runs for it to read."""

import json

from django.test import Client

from executions.models import Execution, Step
from tests.support.definitions import chain
from workflows.verbs.editing import Draft, create
from workflows.verbs.publishing import publish

PASSWORD = "correct horse"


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


def stored_workflow(name="Report", definition=None, *, published=True):
    """Not locked by anyone."""
    workflow = create(None, Draft(name, definition or chain()))
    if published:
        publish(None, workflow)
    return workflow


def stored_run(workflow, status="Succeeded", **fields):
    fields = {"cluster": "default", "triggered_by": "manual"} | fields
    return Execution.objects.create(workflow=workflow, version=workflow.latest, status=status, **fields)


def stored_step(run, node_id, status="Succeeded", **fields):
    fields = {"name": node_id.title(), "type": "log", "position": run.steps.count()} | fields
    return Step.objects.create(execution=run, node_id=node_id, status=status, **fields)
