"""What must hold for every route, including those that are added later."""

import re
import uuid

import pytest
from django.urls import URLResolver, get_resolver

from nodepilot.core.models import AuditEntry
from tests.support.api import Api, problem, stored_run, stored_workflow, workflow_body
from workflows.models import GlobalVariable
from workflows.verbs.locking import lock

pytestmark = pytest.mark.django_db

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
ANONYMOUS = {"/auth/login", "/auth/methods"}


def api_routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from api_routes(each.url_patterns, route)
        elif route.startswith("api/"):
            yield route.removeprefix("api"), each.callback.view_class


ROUTES = dict(api_routes())
CALLS = [
    (method, route) for route, view in ROUTES.items() for method in METHODS if hasattr(view, method.lower())
]
WRITES = [(method, route) for method, route in CALLS if method != "GET" and not route.startswith("/auth")]


@pytest.fixture
def workflow():
    return stored_workflow()


@pytest.fixture
def path_of(workflow):
    """Fills a route in with something that exists."""
    ids = {
        "workflows": workflow.pk,
        "executions": stored_run(workflow, "Pending").pk,
        "global-variables": GlobalVariable.objects.create(name="region").pk,
    }
    return lambda route: re.sub("<.*?>", str(ids.get(route.split("/")[1], uuid.uuid4())), route)


def test_the_walk_finds_the_routes():
    assert {*ANONYMOUS, "/workflows/<guid:id>/execute", "/global-variables"} <= ROUTES.keys()


@pytest.mark.parametrize("route", sorted(ROUTES.keys() - ANONYMOUS))
def test_nothing_else_is_anonymous(path_of, route):
    for method in (*METHODS, "OPTIONS"):
        assert problem(Api().send(method, path_of(route)), 401)["code"] == "UNAUTHORIZED"


@pytest.mark.parametrize(("method", "route"), WRITES)
def test_a_viewer_changes_nothing(make_user, path_of, method, route):
    entries = AuditEntry.objects.count()
    body = workflow_body(isSecret=False, maxConcurrentExecutions=1)

    problem(Api(make_user("Viewer")).send(method, path_of(route), body), 403)

    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize(
    ("method", "route"), [c for c in CALLS if re.match("/(workflows|executions)/.*<", c[1])]
)
def test_what_a_user_may_not_see_does_not_exist(make_user, path_of, method, route):
    problem(Api(make_user(None)).send(method, path_of(route), workflow_body()), 404)


@pytest.mark.parametrize("route", ["/workflows", "/workflows/names", "/workflows/paged", "/executions"])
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
GOOD_BODY = workflow_body(username="u", password="p", isSecret=False, maxConcurrentExecutions=1)
BODY_KEYS = [
    *GOOD_BODY,
    "description",
    "folderId",
    "version",
    "onLimit",
    "value",
    "parameters",
    "timeoutSeconds",
    "draft",
    "debug",
]


@pytest.mark.parametrize(
    ("method", "route"),
    [
        ("POST", "/auth/login"),
        *[c for c in WRITES if c[0] != "DELETE" and not re.search("(lock|disable|cancel|cancel-all)$", c[1])],
    ],
)
def test_no_value_in_a_body_is_a_server_error(make_user, workflow, path_of, method, route):
    api = Api(make_user("Admin"))
    bodies = ODD_VALUES + [GOOD_BODY | {key: value} for key in BODY_KEYS for value in ODD_VALUES]

    for body in bodies:
        if route.endswith(("publish", "workflows/<guid:id>")):
            lock(api.user, workflow)
        response = api.send(method, path_of(route), body)

        assert response.status_code in (200, 201, 202, 204, 400, 401, 409, 423), ascii(body)[:300]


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
