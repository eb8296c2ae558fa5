from functools import partial

import pytest
from django.core.management import call_command
from django.test import Client

from nodepilot.core.api_tokens import create_token
from nodepilot.core.errors import Conflict, NotFound
from nodepilot.core.models import ApiToken, AuditEntry, User
from tests.support.admin import (
    find,
    granted,
    make_run,
    make_workflow,
    run_url,
    signed_in,
    text_of,
    workflow_url,
)
from tests.support.api import Api
from tests.support.definitions import chain
from tests.support.racing import all_at_once
from workflows.verbs.editing import Draft, create
from workflows.verbs.locking import lock
from workflows.verbs.publishing import publish

USERS = "/admin/core/user/"
PASSWORD, NEW = "correct horse", "tall green door"


def superuser(name, **fields):
    return User.objects.create_superuser(name, password=PASSWORD, **fields)


def form_of(client, user, *, without="", **changed):
    page = client.get(f"{USERS}{user.pk}/change/")
    values = [each for each in find(page, "//form[@id='user_form']")[0].form_values() if each[0] != without]
    return {name: [value for key, value in values if key == name] for name, _ in values} | changed


def change(client, user, **options):
    return client.post(f"{USERS}{user.pk}/change/", form_of(client, user, **options), follow=True)


def logged(action):
    entries = AuditEntry.objects.filter(action__startswith=action).order_by("at")
    return list(entries.values_list("actor", "action", "object_name", "detail"))


def statuses(browser, *tokens):
    by_token = [Client().get("/api/auth/me", headers={"Authorization": f"Bearer {each}"}) for each in tokens]
    return [each.status_code for each in (browser.get("/api/auth/me"), *by_token)]


@pytest.mark.parametrize("how", ["page", "sql", "older copy"])
def test_no_sign_in_comes_back_with_a_deactivated_user(administrator, make_user, how):
    user = make_user("Viewer")
    browser, tokens = signed_in(user), [Api().log_in("viewer", PASSWORD).json()["token"]]
    tokens.append(create_token(user, "CI")[1])
    change(administrator, user, first_name="Vi")
    assert statuses(browser, *tokens) == [200] * 3

    if how == "sql":
        User.objects.filter(pk=user.pk).update(is_active=False)
    else:
        change(administrator, user, without="is_active")
    if how == "older copy":
        user.save()
    else:
        change(administrator, user, is_active="on")

    assert statuses(browser, *tokens) == [401] * 3
    fresh = Api().log_in("viewer", PASSWORD).json()["token"]
    assert statuses(signed_in(User.objects.get(pk=user.pk)), fresh) == [200] * 2


def _delete(client, user):
    return client.post(f"{USERS}{user.pk}/delete/", {"post": "yes"}, follow=True)


def _delete_selected(client, *users):
    chosen = {"action": "delete_selected", "_selected_action": [each.pk for each in users], "post": "yes"}
    return client.post(USERS, chosen, follow=True)


def _disable_password(client, user):
    unset = {"usable_password": "false", "unset-password": "1"}
    return client.post(f"{USERS}{user.pk}/password/", unset, follow=True)


WAYS_OUT = [
    *(partial(change, without=flag) for flag in ("is_active", "is_staff", "is_superuser")),
    _delete,
    _delete_selected,
    _disable_password,
]


@pytest.mark.parametrize("leave", WAYS_OUT)
def test_a_superuser_can_leave_only_while_another_can_sign_in(db, leave):
    root = superuser("root")
    superuser("asleep", is_active=False)
    User.objects.create_superuser("without_password")
    client, before = signed_in(root), list(User.objects.order_by("pk").values())

    assert "root is the last superuser who can sign in" in leave(client, root).text
    assert list(User.objects.order_by("pk").values()) == before
    assert logged("user") == []

    superuser("heir")
    assert "last superuser" not in leave(client, root).text
    assert len(logged("user")) == 1


def test_deleting_all_superusers_together_deletes_none(db):
    users = [superuser("one"), superuser("two")]

    assert "is the last superuser" in _delete_selected(signed_in(users[0]), *users).text
    assert User.objects.count() == 2


@pytest.mark.postgresql
def test_of_two_superusers_who_leave_at_once_one_stays(transactional_db):
    def deactivate(user):
        user.is_active = False
        try:
            user.save()
        except Conflict:
            return "refused"
        return "left"

    results = all_at_once([partial(deactivate, superuser(name)) for name in ("one", "two")])

    assert sorted(results) == ["left", "refused"]


def test_a_deleted_user_leaves_the_name_and_nothing_else(administrator, make_user):
    user = make_user("Operator", "olga")
    workflow = create(user, Draft("Backup", chain()))
    publish(user, workflow)
    lock(user, workflow)
    run, browser = make_run(workflow, started_by=user), granted(signed_in(user), "manage", make_workflow("B"))
    token = create_token(user, "CI")[1]

    _delete(administrator, user)

    for page in (workflow_url("history", workflow), workflow_url("change", workflow), run_url("change", run)):
        assert "olga (deleted)" in text_of(administrator.get(page))
    shown = administrator.get(f"/api/workflows/{workflow.pk}").json()
    assert (shown["createdBy"], shown["checkedOutByUserName"]) == ("olga (deleted)", None)
    assert statuses(browser, token) == [401, 401]
    assert "olga" not in text_of(administrator.get(USERS), "//table")
    left = User._base_manager.get(pk=user.pk)
    assert [*left.groups.all(), *left.userobjectpermission_set.all(), *ApiToken.objects.all()] == []
    with pytest.raises(NotFound):
        user.save()


def test_the_name_of_a_deleted_user_is_free_again(make_user):
    for _ in range(2):
        make_user("Viewer", "olga")
        User.objects.filter(username="olga").delete()

    names = User._base_manager.values_list("username", flat=True)
    assert set(names) == {"olga (deleted)", "olga (deleted 2)"}


def test_sign_ins_are_audited_without_what_was_typed(make_user):
    make_user("Viewer")
    User.objects.create_user("script", password=PASSWORD)
    for name, password in [("viewer", PASSWORD), ("viewer", NEW), ("script", PASSWORD), (NEW, "x")]:
        Client().post("/admin/login/", {"username": name, "password": password})
    Api().log_in("script", PASSWORD)
    Api().log_in("script", PASSWORD, token=False)

    entries = logged("user.sign-in")
    assert {each for each in entries if not each[2].startswith("(unknown name")} == {
        ("viewer", "user.sign-in", "viewer", "from 127.0.0.1 to the admin"),
        ("", "user.sign-in-failed", "viewer", "from 127.0.0.1"),
        ("script", "user.sign-in-failed", "script", "from 127.0.0.1 to the admin, without staff status"),
        ("script", "user.sign-in", "script", "from 127.0.0.1 to the API, for a token"),
        ("script", "user.sign-in", "script", "from 127.0.0.1 to the API, for a cookie"),
    }
    assert len(entries) == 6
    assert NEW not in str(entries)


def test_each_way_to_set_a_password_is_audited(viewer, administrator, monkeypatch):
    own = {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
    viewer.post("/admin/password_change/", own)
    assert statuses(viewer) == [200]
    assert Api().log_in("viewer", NEW).status_code == 200
    given = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}
    administrator.post(f"{USERS}{viewer.user.pk}/password/", given)
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
    call_command("changepassword", "viewer")
    call_command("createsuperuser", username="root", email="", interactive=False)

    assert {(actor, detail) for actor, _, _, detail in logged("user.password")} == {
        ("viewer", "changed by its owner"),
        ("admin", "set"),
        ("", "set on the command line"),
    }
    assert logged("user.create") == [("", "user.create", "root", "a superuser, made on the command line")]


def test_a_change_to_a_user_is_audited_with_old_and_new(administrator, make_user):
    user = make_user("Viewer")

    change(
        administrator, user, without="is_staff", username="vera", groups=administrator.user.groups.get().pk
    )

    detail = "username: 'viewer' → 'vera'; staff status: yes → no; groups: added 'Admin', removed 'Viewer'"
    assert logged("user") == [("admin", "user.change", "vera", detail)]
