import pytest
from django.contrib.auth.models import Group

from tests.support.api import problem, stored_credential, stored_folder, stored_machine, stored_workflow
from workflows.models import GlobalVariable


@pytest.mark.parametrize(
    ("route", "make", "right"),
    [
        ("workflows", stored_workflow, "run"),
        ("folders", stored_folder, "edit"),
        ("machines", stored_machine, "use"),
        ("credentials", stored_credential, "use"),
        ("global-variables", lambda: GlobalVariable.objects.create(name="key", is_secret=True), "use"),
    ],
)
def test_a_grant_is_listed_takes_effect_and_can_be_taken_away(admin, guest, route, make, right):
    subject = make()
    path = f"/{route}/{subject.pk}/grants"

    assert admin.put(path, {"user": "guest", "right": right}).status_code == 204
    assert admin.get(path).json() == [{"user": "guest", "group": None, "right": right}]
    assert [row["id"] for row in guest.get(f"/{route}").json()] == [str(subject.pk)]
    problem(guest.get(path), 403)

    assert admin.put(path, {"user": "guest", "right": None}).status_code == 204
    assert admin.get(path).json() == []
    problem(guest.get(path), 404)


def test_a_grant_replaces_only_that_holders(admin, guest):
    Group.objects.create(name="guest")
    path = f"/workflows/{stored_workflow().pk}/grants"

    for body in ({"user": "guest", "right": "manage"}, {"group": "guest", "right": "run"}):
        admin.put(path, body)
    admin.put(path, {"user": "guest", "right": "view"})

    assert admin.get(path).json() == [
        {"user": None, "group": "guest", "right": "run"},
        {"user": "guest", "group": None, "right": "view"},
    ]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ({"right": "run"}, "either"),
        ({"user": "admin", "group": "Admin", "right": "run"}, "either"),
        ({"user": "nobody", "right": "run"}, "no user 'nobody'"),
        ({"group": "no\0body", "right": "run"}, "no group"),
        ({"user": "admin"}, "right:"),
        ({"user": "admin", "right": "use"}, "view, run, edit, manage"),
    ],
)
def test_a_bad_grant_is_refused(admin, body, text):
    assert text in problem(admin.put(f"/workflows/{stored_workflow().pk}/grants", body), 400)["detail"]


def test_only_those_who_may_grant_learn_whether_an_account_exists(api):
    for path in (f"/workflows/{stored_workflow().pk}/grants", f"/machines/{stored_machine().pk}/grants"):
        problem(api.put(path, {"user": "nobody", "right": None}), 403)
