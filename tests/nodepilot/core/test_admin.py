import uuid
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, Permission
from django.test import Client
from django.utils import timezone
from django_q.models import Task

from nodepilot.core.admin.display import span
from nodepilot.core.models import AuditEntry, ClusterHeartbeat, User
from tests.support.admin import (
    find,
    make_run,
    make_step,
    make_workflow,
    run_url,
    signed_in,
    text_of,
    workflow_url,
)
from tests.support.definitions import chain, node, trigger
from workflows.verbs.locking import lock

USERS = "/admin/core/user/"
THIRD_PARTY = ["django_q/schedule/", "django_q/schedule/add/", "django_q/ormq/"]


@pytest.fixture
def root(db):
    return signed_in(User.objects.create_superuser("root", password="correct horse"))


@pytest.fixture
def administrator(make_user):
    return signed_in(make_user("Admin"))


def test_home_tells_a_user_without_a_role_what_to_do(make_user):
    assert "Ask an administrator" in text_of(signed_in(make_user(None)).get("/admin/"))


def test_sign_in_page_carries_our_name(client, db):
    assert text_of(client.get("/admin/", follow=True), "//title") == "Log in | NodePilot"


def test_no_page_has_inline_code_or_turns_users_text_into_markup(root):
    markup = "<script>alert(1)</script>"
    start = trigger()
    start["data"]["config"] = {"title": markup, "parameters": [{"name": markup, "description": markup}]}
    workflow = make_workflow(markup, chain(start, node(markup, config={"message": markup, markup: 1})))
    lock(root.user, workflow)
    run = make_run(
        workflow, error_message=markup, triggered_by=markup, return_json=f'{{"{markup}":"{markup}"}}'
    )
    make_step(run, markup, status="Failed", output=markup, error=markup, reason=markup)
    pages = [
        *(
            "/admin/",
            USERS,
            f"{USERS}add/",
            "/admin/core/auditentry/",
            "/admin/workflows/globalvariable/add/",
        ),
        *(workflow_url(page) for page in ("changelist", "add", "import")),
        *(workflow_url(page, workflow) for page in ("change", "edit", "run", "delete")),
        *(run_url("changelist"), run_url("change", run), run_url("step", run, 0)),
    ]
    inline = "//script[not(@src)] | //style | //*[@style] | //@*[starts-with(name(), 'on')]"

    assert [page for page in pages if find(root.get(page), inline)] == []


@pytest.mark.parametrize("page", THIRD_PARTY)
def test_task_queue_and_tokens_are_closed_even_with_every_permission(administrator, page):
    administrator.user.user_permissions.set(Permission.objects.all())

    assert administrator.get(f"/admin/{page}").status_code == 403


@pytest.mark.parametrize("page", THIRD_PARTY)
def test_task_queue_and_tokens_are_open_to_superusers(root, page):
    assert root.get(f"/admin/{page}").status_code == 200


def test_a_new_user_gets_a_role_and_can_sign_in(administrator):
    assert find(administrator.get(f"{USERS}add/"), "//input[@name='is_staff']/@checked")
    entered = {"username": "eve", "password1": "tall green door", "password2": "tall green door"}
    administrator.post(
        f"{USERS}add/", {**entered, "is_staff": "on", "groups": Group.objects.get(name="Viewer").pk}
    )

    browser = Client()
    browser.login(username="eve", password="tall green door")
    assert browser.get(workflow_url("changelist")).status_code == 200


@pytest.mark.parametrize(("editor", "succeeds"), [("administrator", False), ("root", True)])
def test_only_a_superuser_makes_a_superuser(request, make_user, editor, succeeds):
    user = make_user("Viewer")

    response = request.getfixturevalue(editor).post(
        f"{USERS}{user.pk}/change/", {"username": "viewer", "is_superuser": "on"}
    )

    assert response.status_code == 302
    assert User.objects.get(pk=user.pk).is_superuser is succeeds


@pytest.mark.parametrize("page", ["change", "password", "delete"])
def test_an_admin_cannot_touch_a_superuser(administrator, root, page):
    assert administrator.post(f"{USERS}{root.user.pk}/{page}/", {"post": "yes"}).status_code == 403


def test_an_admin_cannot_delete_a_superuser_in_bulk(administrator, root):
    administrator.post(USERS, {"action": "delete_selected", "_selected_action": root.user.pk, "post": "yes"})

    assert User.objects.filter(username="root").exists()


def test_changes_to_users_and_groups_are_audited(administrator, make_user):
    user = make_user("Viewer")

    administrator.post(f"{USERS}{user.pk}/change/", {"username": "renamed"})
    administrator.post(f"{USERS}{user.pk}/delete/", {"post": "yes"})
    administrator.post("/admin/auth/group/add/", {"name": "Night shift"})

    assert set(AuditEntry.objects.values_list("actor", "action", "object_name")) == {
        ("admin", "user.change", "renamed"),
        ("admin", "user.delete", "renamed"),
        ("admin", "group.create", "Night shift"),
    }


def test_audit_log_says_who_did_what(administrator):
    make_workflow("Backup")

    assert "(system) workflow.publish Backup version 1" in " ".join(
        find(administrator.get("/admin/core/auditentry/"), "//tbody//text()")
    )


def test_not_even_a_superuser_deletes_audit_entries(root):
    make_workflow(enabled=False)
    pk = AuditEntry.objects.get().pk

    root.post(f"/admin/core/auditentry/{pk}/delete/", {"post": "yes"})
    root.post("/admin/core/auditentry/", {"action": "delete_selected", "_selected_action": pk, "post": "yes"})

    assert AuditEntry.objects.count() == 1


@pytest.mark.parametrize(("age", "state"), [(timedelta(0), "Alive"), (timedelta(minutes=1), "Silent")])
def test_heartbeats_say_whether_the_cluster_is_alive(administrator, age, state):
    ClusterHeartbeat.objects.create(
        id=uuid.uuid4(), name="default", host="a", pid=1, seen_at=timezone.now() - age
    )

    assert text_of(administrator.get("/admin/core/clusterheartbeat/"), "//td[@class='field-state']") == state


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [
        (-1, "0 ms"),
        (0.25, "250 ms"),
        (1.26, "1.2 s"),
        (59.99, "59.9 s"),
        (125, "2 min 5 s"),
        (7300, "2 h 1 min"),
    ],
)
def test_durations_use_a_fitting_unit(seconds, shown):
    assert span(timedelta(seconds=seconds)) == shown


def test_a_group_is_offered_only_permissions_that_have_an_effect_or_are_held(root):
    Group.objects.create(name="Older").permissions.add(Permission.objects.get(codename="view_session"))

    offered = text_of(root.get("/admin/auth/group/add/"), "//select[@name='permissions']")

    assert "Can add group" in offered
    assert "Can view machine" in offered
    assert "Can view session" in offered
    assert "Can add session" not in offered


def test_a_finished_task_reads_like_our_pages_and_has_nothing_to_save(root):
    at = timezone.now()
    task = Task.objects.create(id="3" * 32, name="t", func="f", started=at, stopped=at + timedelta(seconds=2))

    page = root.get(f"/admin/django_q/success/{task.pk}/change/")

    assert f"{timezone.localtime(at):%Y-%m-%d %H:%M:%S}" in text_of(page)
    assert text_of(page, "//*[@class='breadcrumbs']") == "Home › Successful tasks › t"
    assert find(page, "//main//input[@type='submit']") == []
    assert "2.0 s" in text_of(root.get("/admin/django_q/success/"))
