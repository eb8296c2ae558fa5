import uuid

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.api import Api, problem
from workflows.models import GlobalVariable
from workflows.resources.globals.values import current_globals

SECRET = {"name": "DB_PASSWORD", "value": "hunter2!", "isSecret": True}


@pytest.fixture
def secret(admin):
    return f"/global-variables/{admin.post('/global-variables', SECRET).json()['id']}"


def test_a_new_variable_is_answered_as_it_is_listed(admin, api):
    response = admin.post("/global-variables", {"name": "region", "value": " west ", "isSecret": False})

    body = response.json()
    assert response.status_code == 201
    assert api.get("/global-variables").json() == [body]
    assert all(body.pop(name).endswith("Z") for name in ("createdAt", "updatedAt"))
    assert body == {
        "id": str(GlobalVariable.objects.get().pk),
        "name": "region",
        "value": " west ",
        "isSecret": False,
        "description": None,
        "folderId": "00000000-0000-0000-0000-000000000001",
        "updatedBy": "admin",
    }


def test_a_secret_is_never_sent_back(admin):
    created = admin.post("/global-variables", SECRET).json()

    assert created["value"] == admin.get("/global-variables").json()[0]["value"] == "***"


@pytest.mark.parametrize(
    ("sent", "stored"), [(None, "hunter2!"), ("***", "hunter2!"), ("new one", "new one")]
)
def test_null_or_the_mask_keeps_the_value(admin, secret, sent, stored):
    assert admin.put(secret, SECRET | {"name": "RENAMED", "value": sent}).status_code == 204

    assert current_globals().values == {"RENAMED": stored}


def test_a_secret_cannot_be_made_readable(admin, secret):
    problem(admin.put(secret, SECRET | {"isSecret": False, "value": None}), 400)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": "a", "value": "1"}, "isSecret"),
        (SECRET | {"name": "two words"}, "name"),
        (SECRET | {"name": ""}, "name"),
        (SECRET | {"value": 7}, "value"),
        (SECRET | {"folderId": str(uuid.UUID(int=2))}, "folderId"),
    ],
)
def test_a_bad_field_is_named(admin, body, field):
    assert problem(admin.post("/global-variables", body), 400)["detail"].startswith(f"{field}: ")


def test_a_taken_name_is_a_conflict(admin, secret):
    problem(admin.post("/global-variables", SECRET | {"name": "db_password"}), 409)


def test_a_deleted_variable_is_gone(admin, secret):
    assert admin.delete(secret).status_code == 204

    problem(admin.put(secret, SECRET), 404)


def test_an_operator_cannot_write(api, secret):
    problem(api.post("/global-variables", SECRET), 403)
    problem(api.put(secret, SECRET), 403)
    problem(api.delete(secret), 403)


def test_a_viewer_cannot_read(make_user):
    problem(Api(make_user("Viewer")).get("/global-variables"), 403)


def test_a_list_of_100_takes_the_queries_of_a_list_of_1(admin, secret):
    def count_queries():
        with CaptureQueriesContext(connection) as queries:
            admin.get("/global-variables")
        return len(queries)

    few = count_queries()
    GlobalVariable.objects.bulk_create(GlobalVariable(name=f"v{n}", updated_by=admin.user) for n in range(99))

    assert count_queries() == few
