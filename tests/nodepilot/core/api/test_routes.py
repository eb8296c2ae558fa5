"""What must hold for every route, including those that are added later."""

import re
import uuid

import pytest
from django.db import transaction

from nodepilot.core.models import AuditEntry
from tests.support.api import METHODS, PASSWORD, Api, api_calls, problem, stored_objects, workflow_body
from tests.support.definitions import chain
from workflows.verbs.editing import Draft, save
from workflows.verbs.locking import lock

pytestmark = pytest.mark.django_db

ANONYMOUS = {"/auth/login", "/auth/methods", "/webhooks/<path:address>"}
CALLS = list(api_calls())
ROUTES = {route for _, route in CALLS}
OBJECTS = "/(workflows|executions|folders|machines|credentials|global-variables)"
WRITES = [(method, route) for method, route in CALLS if method != "GET" and re.match(OBJECTS, route)]


@pytest.fixture
def objects():
    return stored_objects()


@pytest.fixture
def path_of(objects):
    """Fills a route in with something that exists."""

    def fill(route):
        subject = objects.get(route.split("/")[1])
        numbered = re.sub(r"<int:\w+>", "1", route)
        return re.sub("<.*?>", str(subject.pk if subject else uuid.uuid4()), numbered)

    return fill


def test_the_walk_finds_the_routes():
    assert {*ANONYMOUS, "/workflows/<guid:id>/execute", "/global-variables"} <= ROUTES


@pytest.mark.parametrize("route", sorted(ROUTES - ANONYMOUS))
def test_nothing_else_is_anonymous(path_of, route):
    for method in (*METHODS, "OPTIONS"):
        assert problem(Api().send(method, path_of(route)), 401)["code"] == "UNAUTHORIZED"


@pytest.mark.parametrize(("method", "route"), WRITES)
def test_a_viewer_changes_nothing(make_user, path_of, method, route):
    viewer = Api(make_user("Viewer"))
    entries = AuditEntry.objects.count()
    is_hidden = route.startswith(("/credentials/", "/global-variables/"))
    body = workflow_body(isSecret=False, maxConcurrentExecutions=1)

    problem(viewer.send(method, path_of(route), body), 404 if is_hidden else 403)

    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize(("method", "route"), [c for c in CALLS if re.match(f"{OBJECTS}/.*<", c[1])])
def test_what_a_user_may_not_see_does_not_exist(make_user, path_of, method, route):
    problem(Api(make_user(None)).send(method, path_of(route), b"not JSON"), 404)


@pytest.mark.parametrize(
    "route", ["/workflows", "/workflows/names", "/workflows/paged", "/executions", "/folders", "/machines"]
)
def test_lists_are_empty_for_a_user_without_a_role(make_user, path_of, route):
    body = Api(make_user(None)).get(route).json()

    assert body == [] or (body["items"], body["total"]) == ([], 0)


ODD_VALUES = [
    None,
    True,
    -1,
    10**400,
    1.5,
    float("nan"),
    "",
    "\0",
    "\ud800",
    "x" * 70_000,
    [],
    [[]],
    {"\0": {}},
]
WORKFLOW = workflow_body(description="", changeNote="", version=None, folderId=None)
MACHINE = {"name": "n", "hostname": "h.invalid", "winRmPort": 1, "useSsl": True, "defaultCredentialId": None}
MACHINE |= {"tags": "", "authentication": "negotiate", "checkCertificate": True, "caCertificate": None}
CREDENTIAL = {"name": "n", "username": "u", "password": "long enough", "domain": "", "expiresAt": None}
CREDENTIAL |= {"isRestricted": False, "machineIds": [], "hostPatterns": []}
GLOBAL = {"name": "n", "value": "", "isSecret": True, "description": "", "folderId": None}
GOOD_BODIES = {
    "POST /auth/login": {"username": "admin", "password": PASSWORD},
    "POST /workflows": WORKFLOW,
    "POST /workflows/import": WORKFLOW,
    "PUT /workflows/<guid:id>": WORKFLOW,
    "POST /workflows/<guid:id>/publish": WORKFLOW,
    "POST /workflows/<guid:id>/enable": {"version": 1},
    "POST /workflows/<guid:id>/rollback/<int:number>": {"reason": "", "version": None},
    "PUT /workflows/<guid:id>/concurrency-limit": {"maxConcurrentExecutions": 1, "onLimit": "skip"},
    "PUT /workflows/<guid:id>/folder": {"folderId": str(uuid.UUID(int=1))},
    "PUT /workflows/<guid:id>/grants": {"user": "admin", "group": None, "right": "run"},
    "POST /workflows/<guid:id>/execute": {
        "parameters": {},
        "timeoutSeconds": 1,
        "draft": False,
        "debug": False,
    },
    "POST /folders": {"name": "n", "parentId": None},
    "PUT /folders/<guid:id>": {"name": "n", "parentId": None},
    "POST /machines": MACHINE,
    "PUT /machines/<guid:id>": MACHINE,
    "POST /credentials": CREDENTIAL,
    "PUT /credentials/<guid:id>": CREDENTIAL,
    "POST /global-variables": GLOBAL,
    "PUT /global-variables/<guid:id>": GLOBAL,
}


@pytest.mark.parametrize(("call", "good"), GOOD_BODIES.items(), ids=GOOD_BODIES)
def test_no_value_in_a_body_is_a_server_error(make_user, objects, path_of, call, good):
    api, (method, route) = Api(make_user("Admin")), call.split()
    lock(api.user, objects["workflows"])
    save(api.user, objects["workflows"], Draft("Second version", chain()))

    def status_for(body):
        with transaction.atomic():
            status = api.send(method, path_of(route), body).status_code
            transaction.set_rollback(True)
        return status

    assert status_for(good) < 300
    for body in ODD_VALUES + [good | {key: value} for key in good for value in ODD_VALUES]:
        assert status_for(body) in (200, 201, 202, 204, 400, 401, 409, 423), ascii(body)[:300]


@pytest.mark.parametrize("route", ["/workflows", "/workflows/paged", "/executions"])
def test_no_value_in_a_query_is_a_server_error(make_user, path_of, route):
    api = Api(make_user("Admin"))
    keys = [
        "page",
        "pageSize",
        "search",
        "sortBy",
        "sortDir",
        "folderId",
        "workflowId",
        "status",
        "activeOnly",
    ]
    values = ["", "0", "-1", "1e9", "2147483647", "9" * 30, "9" * 5000, "%00", "%ff", "%25", "%5C", "%C2%B2"]

    statuses = {api.get(f"{route}?{key}={value}").status_code for key in keys for value in values}

    assert statuses == {200, 400}
