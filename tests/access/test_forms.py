"""Walks every form of the admin. test_access.py sees to it that the table has every page."""

import re
from contextlib import contextmanager

import pytest
from django.db import transaction
from django.test import Client
from django.urls import resolve
from django.utils import timezone
from django_q.models import Schedule
from lxml import html

from nodepilot.core.models import AuditEntry, User
from tests.access.test_access import ADMIN_PAGES, proof_of, send, world  # noqa: F401
from tests.support.admin import sent_by, signed_in, text_of, values_of

# Forms with fields to fill in that need no `seen`, by the name of the address that they are sent to.
REPLACE_NOTHING = r"\w+_(add|new|changelist|delete|test|import|export\w*)|(auth_user_)?password_change|login"
CHECK_THEMSELVES = r"\w+_grant|executions_oncekey_change|workflows_importreport_change"


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture
def root(world):  # noqa: F811
    user = User.objects.create_superuser("root")
    world.lock_for(user)
    return user


def forms_with_fields(world, root):  # noqa: F811
    """Each as the path of its page, the name of the address that it is sent to, and its element."""
    headers, client = proof_of(root, by_token=False), signed_in(root)
    schedule = Schedule.objects.create(func="math.floor", next_run=timezone.now())
    pages = [send(world, row, root, headers, as_json=False)() for row in ADMIN_PAGES if row.method == "GET"]
    for page in [*pages, client.get(f"/admin/django_q/schedule/{schedule.pk}/change/")]:
        if page.status_code == 200 and page["Content-Type"].startswith("text/html"):
            path = page.wsgi_request.path
            for form in html.fromstring(page.text).xpath("//form[@method='post']"):
                if form.xpath(".//select | .//textarea | .//input[not(@type='hidden' or @type='submit')]"):
                    yield path, resolve(re.split("[?#]", form.action or "")[0] or path).url_name, form


def another_value(form):
    """A change to one field that the form will take."""
    for name in ("limit", "first_name", "name", "cluster"):
        if name in form.inputs:
            return {name: "7"}
    if "text" in form.inputs:
        return {"text": form.inputs["text"].value.replace("{", "{ ", 1)}
    select = form.xpath(".//select")[0]
    return {select.name: next(each for each in select.value_options if each and each != select.value)}


def test_no_form_undoes_what_was_saved_after_it_was_opened(world, root):  # noqa: F811
    client, walked = signed_in(root), set()
    for path, name, form in list(forms_with_fields(world, root)):
        if re.fullmatch(f"{REPLACE_NOTHING}|{CHECK_THEMSELVES}", name):
            continue
        assert "seen" in form.inputs, f"{name} must call refuse_if_stale, and show form.seen"
        walked.add(name)
        if name.startswith("workflows_workflow_run"):
            # Only a publish outdates it, as in test_stale_forms.py.
            continue
        with undone():
            change = another_value(form)
            saved = client.post(path, values_of(form) | change)
            assert saved.status_code == 302, f"{name}: {text_of(saved)}"
            entries = AuditEntry.objects.count()

            refused = client.post(path, values_of(form))

            assert "Nothing was saved" in text_of(refused), name
            assert AuditEntry.objects.count() == entries, name
            ((field, value),) = change.items()
            assert sent_by(refused)[field] == [value.strip()], name
    assert {
        "core_user_change",
        "auth_group_change",
        "django_q_schedule_change",
        "workflows_folder_edit",
    } < walked


def test_no_form_is_carried_out_twice(world, root, monkeypatch):  # noqa: F811
    post, acted = Client.post, set()

    def as_from_a_page(client, path, data):
        return post(client, path, {**(data or {}), "csrfmiddlewaretoken": "of one page"})

    monkeypatch.setattr(Client, "post", as_from_a_page)
    headers = proof_of(root, by_token=False)
    for row in ADMIN_PAGES:
        if row.method != "POST" or row.route == "admin/logout/":
            continue
        with undone():
            before, click = AuditEntry.objects.count(), send(world, row, root, headers, as_json=False)
            first, entries = click(), AuditEntry.objects.count()

            if "Content-Disposition" in first:
                # A download changes nothing, and is audited each time.
                continue

            second = click()

            assert AuditEntry.objects.count() == entries, row.route
            if first.status_code == 302:
                assert second["Location"] == first["Location"], row.route
            if entries > before:
                acted.add(row.route)
    assert {"admin/workflows/workflow/<uuid:pk>/run/", "admin/core/apitoken/add/"} < acted
