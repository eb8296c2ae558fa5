"""Schemathesis sends each route what our own OpenAPI document allows, and what it forbids.

It calls the application in this process. No worker runs, so the runs that it starts stay Pending.
"""

import json
import uuid

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from nodepilot.core.api.reference import openapi_document
from nodepilot.server.wsgi import application
from tests.support.api import Api, stored_objects, stored_run
from tests.support.definitions import chain, node
from workflows.verbs.editing import Draft, save
from workflows.verbs.locking import lock

# PostgreSQL refuses more values than SQLite.
pytestmark = [pytest.mark.only_postgresql, pytest.mark.full]

EXAMPLES_PER_MODE = 10
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
# The one route that connects to a machine by itself.
LEFT_OUT = "/api/machines/{id}/test"
MUST_SUCCEED = {
    *("POST /api/workflows", "PUT /api/workflows/{id}", "POST /api/workflows/{id}/execute"),
    *("POST /api/machines", "PUT /api/credentials/{id}", "PUT /api/folders/{id}/grants"),
    *("GET /api/workflows/{id}/versions/{number}", "POST /api/executions/{id}/retry"),
}


@pytest.fixture
def api(make_user):
    signed_in = Api(make_user("Admin"))
    # Django's test client does the same, or a request would close the test's transaction.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield signed_in
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def real_values(user):
    """The ids of things that exist, by route, and values that get past the first checks, by key."""
    things = stored_objects()
    workflow = things["workflows"]
    things["executions"] = stored_run(workflow, "Failed", outcome="failed")
    save(None, workflow, Draft(workflow.name, chain(node("second"))))
    lock(user, workflow)
    ids = {route: str(thing.pk) for route, thing in things.items()}
    return ids, {
        "name": "Fresh",
        "number": 1,
        "version": 2,
        "definitionJson": json.dumps(chain(node("say"))),
        "hostname": "fuzzed.invalid",
        "caCertificate": None,
        "username": "someone",
        "password": "long enough",
        "user": user.username,
        "group": None,
        "right": None,
        "debug": False,
        "workflowId": ids["workflows"],
        "folderId": ids["folders"],
        "parentId": ids["folders"],
        "defaultCredentialId": ids["credentials"],
        "machineIds": [ids["machines"]],
    }


def mix_in(case, ids, values, random):
    """Chance alone would never name an object that exists, and so get no further than 404."""
    share = random.choice([0, 0.7, 1, 1])
    for part in (case.path_parameters, case.query, case.body):
        for key in list(part) if isinstance(part, dict) else ():
            if key in values and random.random() < share:
                part[key] = values[key]
    if share and "id" in (case.path_parameters or ()):
        case.path_parameters["id"] = ids.get(case.path.split("/")[2], str(uuid.UUID(int=2)))
    if share and "/by-name/" in case.path:
        case.path_parameters["name"] = "Report"
    if share == 1 and case.path.endswith("/grants") and isinstance(case.body, dict):
        case.body["user"] = values["user"]


def test_no_request_is_a_server_error_and_every_answer_fits_the_document(api):
    ids, values = real_values(api.user)
    schema = schemathesis.openapi.from_dict(json.loads(json.dumps(openapi_document())))
    schema.app = application
    schema.config.generation.update(with_security_parameters=False)
    headers = {"Authorization": f"Bearer {api.token}", "Host": "localhost"}
    succeeded = set()

    def fuzz(operation, mode):
        @seed(1)
        @settings(
            max_examples=EXAMPLES_PER_MODE,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.randoms(use_true_random=True))
        def send(case, random):
            mix_in(case, ids, values, random)
            # Each request meets the same objects and the same session, whatever the last one deleted.
            with transaction.atomic():
                response = case.call(headers=headers)
                transaction.set_rollback(True)
            case.validate_response(response, checks=CHECKS)
            if response.status_code < 300:
                succeeded.add(operation.label)

        send()

    for operation in (each.ok() for each in schema.get_all_operations()):
        if operation.path != LEFT_OUT:
            fuzz(operation, schemathesis.GenerationMode.POSITIVE)
            if operation.body or operation.query:
                fuzz(operation, schemathesis.GenerationMode.NEGATIVE)

    assert MUST_SUCCEED - succeeded == set()
