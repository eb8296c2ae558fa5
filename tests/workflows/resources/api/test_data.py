import pytest
from django.contrib.auth.models import Permission

from nodepilot.core.crypto import unseal
from nodepilot.core.models import AuditEntry
from tests.support.api import Api, problem
from workflows.models.connection import Connection

MAIN = {"name": "Main", "provider": "postgres", "host": "db.invalid", "username": "u", "password": "pw-1234"}
OFFICE = {"name": "Office", "country": "at", "subdivision": "wien", "ownDates": {"2026-12-24": "Eve"}}


@pytest.fixture
def api(make_user):
    return Api(make_user("Admin"))


def test_a_password_goes_in_and_only_to_the_server_it_was_entered_for(api):
    created = api.post("/connections", MAIN)
    path, kept = f"/connections/{created.json()['id']}", MAIN | {"password": None}

    assert api.put(path, kept | {"database": "other"}).status_code == 204
    for change in ({"host": "other.invalid"}, {"tls": "disable"}, {"port": 1}):
        assert "enter it again" in problem(api.put(path, kept | change), 400)["detail"]
    assert unseal(Connection.objects.get().sealed_password) == "pw-1234"
    assert api.get(path).json()["hasPassword"] is True
    assert "already a connection" in problem(api.post("/connections", MAIN | {"name": "MAIN"}), 409)["detail"]
    assert api.delete(path).status_code == 204
    entries = AuditEntry.objects.filter(action__startswith="connection.")
    assert {each.action for each in entries} == {
        f"connection.{verb}" for verb in ("create", "change", "delete")
    }
    assert "pw-1234" not in created.text + str(list(entries.values()))


def test_a_file_takes_the_right_to_run_on_the_server_and_a_test_creates_none(api, make_user, tmp_path):
    body = {"name": "File", "provider": "sqlite", "database": str(tmp_path / "a.db")}
    helper = make_user("Operator")
    helper.user_permissions.add(Permission.objects.get(codename="add_connection"))

    problem(Api(helper).post("/connections", body), 403)
    test = f"/connections/{api.post('/connections', body).json()['id']}/test"
    assert "cannot be opened" in api.post(test).json()["error"]
    (tmp_path / "a.db").touch(exist_ok=False)
    assert api.post(test).json()["version"].startswith("SQLite 3")


def test_a_calendar_lists_its_days_off(api):
    calendar = api.post("/calendars", OFFICE).json()

    days = api.get(f"/calendars/{calendar['id']}/days-off?year=2026").json()

    assert (calendar["country"], calendar["subdivision"], calendar["weekendDays"]) == ("AT", "9", [6, 7])
    assert days[-3:-1] == [
        {"date": "2026-12-24", "name": "Eve", "isOwn": True},
        {"date": "2026-12-25", "name": "Christmas Day", "isOwn": False},
    ]


def test_bad_values_are_refused_by_their_key(api):
    bad = {
        "/connections": (
            MAIN,
            {"host": "a b", "name": "", "password": "\0", "caCertificate": "x", "port": 0},
        ),
        "/calendars": (
            OFFICE,
            {
                "country": "XX",
                "subdivision": "X",
                "weekendDays": [*range(1, 8)],
                "ownDates": {"2026-02-30": ""},
            },
        ),
    }
    for path, (good, values) in bad.items():
        for key, value in values.items():
            assert problem(api.post(path, good | {key: value}), 400)["detail"].startswith(f"{key}: ")
            for odd in ("\ud800", "\0", [[]], {"\0": {}}, True):
                problem(api.post(path, good | {key: odd}), 400)
