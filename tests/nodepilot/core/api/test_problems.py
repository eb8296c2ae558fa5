import io
import sys

import pytest
from django.db import InterfaceError, OperationalError, connection

from tests.support.api import Api, problem, stored_workflow, workflow_body
from workflows.models import Workflow


@pytest.fixture
def api(make_user):
    return Api(make_user("Admin"))


def failing_with(error):
    def fail(*_):
        raise error

    return connection.execute_wrapper(fail)


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("path", ["", "/", "/nothing", "/workflows/", "/workflows/17", "/%00"])
def test_an_unknown_path_is_404(api, method, path):
    assert problem(api.send(method, path), 404)["code"] == "NOT_FOUND"


def test_pages_outside_the_api_keep_their_html_errors(client):
    assert client.get("/apiary")["Content-Type"].startswith("text/html")


def test_a_wrong_method_is_405_and_names_the_right_ones(api):
    response = api.send("PATCH", "/workflows")

    assert problem(response, 405)["instance"] == "/api/workflows"
    assert {"GET", "POST"} <= set(response["Allow"].split(", "))


def test_a_host_that_is_not_allowed_is_400(api):
    response = api.get("/auth/me", headers={"Host": "elsewhere.example"})

    assert "NODEPILOT_ALLOWED_HOSTS" in problem(response, 400)["detail"]


def test_the_answer_is_json_whatever_the_client_asks_for(api):
    assert api.get("/workflows?format=xml", headers={"Accept": "text/html"}).json() == []


def test_broken_json_names_line_and_column(api):
    body = problem(api.post("/workflows", b'{\n  "name": oops\n}'), 400)

    assert "line 2, column 11" in body["detail"]


@pytest.mark.parametrize("body", [b"[]", b'"text"', b"null", b"7"])
def test_a_body_that_is_no_object_is_refused(api, body):
    assert "must be a JSON object" in problem(api.post("/workflows", body), 400)["detail"]


def test_each_wrong_field_is_named(api):
    body = problem(api.post("/workflows", {"name": 7}), 400)

    assert body["errors"] == {"name": ["Must be a string."], "definitionJson": ["This field is required."]}
    assert body["detail"] == "name: Must be a string. definitionJson: This field is required."


def test_keys_are_read_in_any_case(api):
    body = {key.upper(): value for key, value in workflow_body("Loud").items()}

    assert api.post("/workflows", body).json()["name"] == "Loud"


def test_json_at_any_depth_is_answered(api):
    path = f"/workflows/{stored_workflow().pk}/execute"
    statuses = set()

    for depth in (10, *range(sys.getrecursionlimit() - 200, sys.getrecursionlimit()), 100_000):
        statuses.add(api.post(path, b'{"parameters":{"a":%s%s}}' % (b"[" * depth, b"]" * depth)).status_code)

    assert statuses == {202, 400}


@pytest.mark.parametrize(
    ("path", "limit"), [("/workflows", "40 MiB"), ("/workflows/import", "40 MiB"), ("/auth/login", "1 MiB")]
)
def test_an_oversized_body_is_refused_unread(api, path, limit):
    stream = io.BytesIO(b"{}")

    response = api.post(path, b"{}", CONTENT_LENGTH=str(10**10), **{"wsgi.input": stream})

    assert f"limit of {limit}" in problem(response, 400)["detail"]
    assert stream.tell() == 0


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"HTTP_TRANSFER_ENCODING": "chunked", "CONTENT_LENGTH": ""}, "needs a Content-Length"),
        ({"CONTENT_LENGTH": "30"}, "did not arrive"),
    ],
)
def test_a_body_that_is_not_passed_on_whole_is_not_taken_for_empty(api, headers, reason):
    path = f"/workflows/{stored_workflow().pk}/execute"

    response = api.post(path, b"{}", **headers, **{"wsgi.input": io.BytesIO()})

    assert reason in problem(response, 400)["detail"]


@pytest.mark.parametrize("parameter", ["charset=hex", "CHARSET=utf-16", "a*=nope'x'%ff"])
def test_an_odd_charset_does_no_harm(api, parameter):
    response = api.get("/executions?pageSize=7", CONTENT_TYPE=f"application/json; {parameter}")

    assert response.json()["pageSize"] == 7


def test_a_flood_of_query_parameters_is_400(api):
    problem(api.get("/executions?" + "a=1&" * 2000), 400)


@pytest.mark.parametrize("error", [OperationalError, InterfaceError])
def test_a_database_outage_is_503_and_its_details_stay_in_the_log(api, caplog, error):
    with failing_with(error("no route to db.internal")):
        response = api.get("/workflows")

    body = problem(response, 503)
    assert body["code"] == "DATABASE_UNAVAILABLE"
    assert b"db.internal" not in response.content
    assert "db.internal" in caplog.text
    assert body["traceId"] in caplog.text


def test_an_outage_in_the_middle_of_a_save_stores_nothing(api):
    def fail_on_audit(execute, sql, *rest):
        if "auditentry" in sql:
            raise OperationalError("gone")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_on_audit):
        problem(api.post("/workflows", workflow_body()), 503)

    assert not Workflow.objects.exists()


def test_a_bug_is_a_problem_without_a_traceback(api, caplog):
    api.client.raise_request_exception = False

    with failing_with(ZeroDivisionError("inner detail")):
        response = api.get("/workflows")

    assert problem(response, 500)["traceId"] in caplog.text
    assert b"inner detail" not in response.content
    assert "inner detail" in caplog.text
