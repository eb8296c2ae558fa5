import pytest
from django.contrib.auth.models import Group, Permission
from django.test import Client

from nodepilot.core.api_tokens import create_token
from nodepilot.core.models import AuditEntry, User
from tests.support.admin import make_workflow, signed_in
from tests.support.api import Api
from triggers.external.verbs import create_key
from workflows.verbs.grants import grant

USERS, GROUPS = "/admin/core/user/", "/admin/auth/group/"
NEW_USER = {
    "username": "eve",
    "password1": "tall green door",
    "password2": "tall green door",
    "is_staff": "on",
}


@pytest.fixture
def administrator(make_user):
    return signed_in(make_user("Admin"))


@pytest.fixture
def lacking(db):
    return Permission.objects.get(codename="add_schedule")


@pytest.fixture
def higher_group(lacking):
    group = Group.objects.create(name="Higher")
    group.permissions.add(lacking)
    return group


def test_an_admin_makes_another_admin_who_signs_in_through_the_form(administrator):
    administrator.post(f"{USERS}add/", NEW_USER | {"groups": Group.objects.get(name="Admin").pk})

    browser = Client()
    browser.post("/admin/login/", {"username": "eve", "password": "tall green door"})

    assert browser.get(USERS).status_code == 200
    assert AuditEntry.objects.get(action="user.create").detail == "Now: active, staff, group Admin."


def test_an_admin_makes_a_group_with_rights_that_they_hold(administrator):
    held = Permission.objects.get(codename="run_workflow")

    administrator.post(f"{GROUPS}add/", {"name": "Runners", "permissions": held.pk})

    assert list(Group.objects.get(name="Runners").permissions.all()) == [held]


def test_an_admin_gives_no_group_a_right_that_they_lack(administrator, lacking):
    own = Group.objects.get(name="Admin")

    administrator.post(f"{GROUPS}add/", {"name": "New", "permissions": lacking.pk})
    administrator.post(f"{GROUPS}{own.pk}/change/", {"name": "Admin", "permissions": lacking.pk})

    assert not lacking.group_set.exists()


def test_an_admin_gives_no_user_a_right_that_they_lack(administrator, lacking):
    form = {"username": "admin", "user_permissions": lacking.pk}

    administrator.post(f"{USERS}{administrator.user.pk}/change/", form)

    assert not lacking.user_set.exists()


def test_an_admin_puts_nobody_into_a_group_with_more_rights(administrator, higher_group):
    administrator.post(f"{USERS}add/", NEW_USER | {"groups": higher_group.pk})

    assert not higher_group.user_set.exists()


@pytest.mark.parametrize("page", ["change", "delete"])
def test_an_admin_cannot_touch_a_group_with_more_rights(administrator, higher_group, page):
    assert administrator.post(f"{GROUPS}{higher_group.pk}/{page}/", {"post": "yes"}).status_code == 403


@pytest.mark.parametrize("is_active", [True, False])
@pytest.mark.parametrize("page", ["change", "password", "delete"])
def test_an_admin_cannot_take_over_a_user_with_more_rights(administrator, higher_group, page, is_active):
    user = User.objects.create_user("higher", is_active=is_active)
    user.groups.add(higher_group)

    assert administrator.post(f"{USERS}{user.pk}/{page}/", {"post": "yes"}).status_code == 403


@pytest.mark.parametrize("on_folder", [True, False])
def test_grants_on_objects_count_as_rights(make_user, administrator, on_folder):
    helpdesk, holder, team = make_user(None, "helpdesk"), make_user(None), Group.objects.create(name="Team")
    helpdesk.user_permissions.set(Permission.objects.filter(codename__in=["add_user", "change_user"]))
    workflow = make_workflow()
    for each in (holder, team):
        grant(None, workflow.folder if on_folder else workflow, each, "run")

    signed_in(helpdesk).post(f"{USERS}add/", NEW_USER | {"groups": team.pk})

    assert not team.user_set.exists()
    assert signed_in(helpdesk).get(f"{USERS}{holder.pk}/password/").status_code == 403
    assert administrator.get(f"{USERS}{holder.pk}/password/").status_code == 200


def test_tokens_and_keys_do_not_stand_in_the_way_of_deleting_a_user(administrator, make_user):
    user = make_user("Admin", "leaver")
    Api(user)
    create_token(user, "deploy")
    create_key(user, "monitor", [make_workflow()])

    administrator.post(f"{USERS}{user.pk}/delete/", {"post": "yes"})

    assert not User.objects.filter(username="leaver").exists()
