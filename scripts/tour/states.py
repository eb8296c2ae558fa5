"""The admin's pages that take a POST, a certain user or a certain state to be seen."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import json
from datetime import timedelta
from uuid import uuid4

from django.conf import settings
from django.db import connection
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import Page

from executions.models import DriverLease, OnceKey
from executions.models.capacity import StepWait
from nodepilot.core.models import ClusterHeartbeat
from tests.support.api import stored_run, stored_step
from tests.support.installation import PASSWORD
from tour import definitions
from tour.camera import Camera, Scene
from tour.estate import Estate
from triggers.models.sources import TriggerSource
from workflows.models import Credential, Machine
from workflows.models.calendar import Calendar
from workflows.models.mcp_server import McpServer
from workflows.models.model_profile import ModelProfile


def url(route: str, *arguments: object) -> str:
    return reverse(f"admin:{route}", args=arguments)


def press(page: Page, button: str) -> None:
    with page.expect_navigation():
        page.locator("#content").get_by_role("button", name=button).first.click()


def sending(address: str, button: str, **fields: str) -> Scene:
    """Sends a form even if the browser would find fault with it."""

    def scene(page: Page) -> None:
        page.goto(address)
        page.evaluate("for (const form of document.forms) form.noValidate = true")
        for name, value in fields.items():
            page.fill(f"[name={name}]", value)
        press(page, button)

    return scene


def _signing_in(username: str, password: str = PASSWORD) -> Scene:
    return sending(url("login"), "Log in", username=username, password=password)


def signed_in(camera: Camera, username: str) -> Page:
    page = camera.new_page()
    _signing_in(username)(page)
    return page


def signing_in(camera: Camera) -> None:
    def lock_out(page: Page) -> None:
        for _ in range(settings.NODEPILOT_LOGIN_ATTEMPTS):
            _signing_in("intern", "wrong")(page)

    def without_cookies(page: Page) -> None:
        page.goto(url("login"))
        page.context.clear_cookies()
        page.evaluate("document.forms[0].noValidate = true")
        press(page, "Log in")

    def sign_out(page: Page) -> None:
        page.goto(url("index"))
        with page.expect_navigation():
            page.click("#logout-form button")

    page = camera.new_page()
    camera.take("login", page, url("login"))
    camera.take("login-refused", page, _signing_in("viewer", "wrong"))
    camera.take("login-lockout", page, lock_out, status=429)
    camera.take("error-csrf", page, without_cookies, status=403)
    _signing_in("viewer")(page)
    camera.take("viewer-home", page, url("index"))
    camera.take("viewer-workflow-list", page, url("workflows_workflow_changelist"))
    camera.take("error-403", page, url("core_user_changelist"), status=403)
    camera.take("logout", page, sign_out)


def errors(camera: Camera, page: Page) -> None:
    def with_a_damaged_row(page: Page) -> None:
        damaged = Calendar.objects.create(name="Damaged", own_dates=1)
        try:
            page.goto(url("workflows_calendar_change", damaged.pk))
        finally:
            damaged.delete()

    def without_a_table(page: Page) -> None:
        table = Calendar._meta.db_table
        with connection.cursor() as cursor:
            cursor.execute(f"ALTER TABLE {table} RENAME TO away")
            try:
                page.goto(url("workflows_calendar_changelist"))
            finally:
                cursor.execute(f"ALTER TABLE away RENAME TO {table}")

    camera.take("error-400", page, url("core_user_changelist") + "?" + "a&" * 2000, status=400)
    camera.take("error-404", page, "/admin/nothing/", status=404)
    camera.take("error-500", page, with_a_damaged_row, status=500)
    camera.take("error-503", page, without_a_table, status=503)


def _importing(name: str, content: str, *then: str) -> Scene:
    def scene(page: Page) -> None:
        page.goto(url("workflows_workflow_import"))
        page.set_input_files(
            "[type=file]", {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
        )
        for button in ("Preview", *then):
            press(page, button)

    return scene


def _emptied(address: str) -> Scene:
    def scene(page: Page) -> None:
        page.goto(address)
        page.evaluate("for (const form of document.forms) form.noValidate = true")
        with page.expect_navigation():
            page.locator("#content :is(button.primary, input.default)").first.click()

    return scene


def answers_to_forms(camera: Camera, page: Page, estate: Estate) -> None:
    def make_key(page: Page) -> None:
        page.goto(url("triggers_triggerkey_add"))
        page.fill("[name=name]", "Service desk")
        page.get_by_label("Disk clean-up").check()
        press(page, "Make")
        page.context.grant_permissions(["clipboard-write"])
        page.get_by_role("button", name="Copy").click()
        page.get_by_role("button", name="Copied").wait_for()

    def delete_selected(page: Page) -> None:
        page.goto(url("auth_group_changelist"))
        page.check("#action-toggle")
        page.select_option("[name=action]", "delete_selected")
        press(page, "Go")

    editor, scorch = url("workflows_workflow_edit", estate.workflows["disk"].pk), definitions.scorch_export()
    dangling = json.dumps({"nodes": [], "edges": [{"id": "e", "source": "a", "target": "b"}]}, indent=2)
    scenes = {
        "apitoken-made": sending(url("core_apitoken_add"), "Make", name="Reports"),
        "triggerkey-made": make_key,
        "group-delete-selected": delete_selected,
        "import-refused": _importing("notes.json", "{nodes"),
        "import-preview": _importing("export.json", json.dumps(definitions.export_with_gaps())),
        "import-scorch-preview": _importing("accounts.ois_export", scorch),
        "import-scorch-report": _importing("accounts.ois_export", scorch, "Import"),
        "workflow-edit-invalid": sending(editor, "Save draft", definition=dangling),
        "workflow-run-invalid": sending(
            url("workflows_workflow_run", estate.workflows["disk"].pk), "Run", **{"input-minimumGb": "lots"}
        ),
        "password-change-invalid": _emptied(url("password_change")),
        "machine-tested": sending(url("workflows_machine_change", estate.examples[Machine].pk), "Test"),
        "modelprofile-tested": sending(
            url("workflows_modelprofile_change", ModelProfile.objects.get().pk), "Test"
        ),
        "mcpserver-tools": sending(url("workflows_mcpserver_change", McpServer.objects.get().pk), "Discover"),
    }
    for model in ("core_user", "workflows_machine", "workflows_connection", "executions_alertrule"):
        scenes[f"{model.partition('_')[2]}-add-invalid"] = _emptied(url(f"{model}_add"))
    for name, scene in scenes.items():
        camera.take(name, page, scene)


def details(camera: Camera, page: Page, estate: Estate) -> None:
    failing, held = (
        TriggerSource.objects.get(type="fileWatcherTrigger"),
        Credential.objects.get(held_at__isnull=False),
    )
    addresses = {f"run-{key}": url("executions_execution_change", run.pk) for key, run in estate.runs.items()}
    addresses |= {
        "run-journal": url("executions_execution_step", estate.runs["agents"].pk, 1),
        "workflow-locked": url("workflows_workflow_change", estate.workflows["sync"].pk),
        "workflow-unpublished": url("workflows_workflow_change", estate.workflows["types"].pk),
        "workflow-list-no-match": url("workflows_workflow_changelist") + "?q=nothing",
        "triggersource-failing": url("triggers_triggersource_change", failing.pk),
        "oncekey-unknown": url("executions_oncekey_change", OnceKey.objects.get(state="unknown").pk),
        "credential-on-hold": url("workflows_credential_change", held.pk),
    }

    def open_reference(page: Page) -> None:
        page.goto(reverse("api-reference"))
        page.wait_for_selector(".opblock")

    def open_menu(page: Page) -> None:
        page.goto(url("workflows_workflow_change", estate.workflows["patch"].pk))
        page.get_by_role("button", name="More").click()

    camera.take("workflow-menu", page, open_menu)
    for name, address in addresses.items():
        camera.take(name, page, address)
    camera.take("api-reference", page, open_reference)


def short_of_capacity(camera: Camera, page: Page, estate: Estate) -> None:
    """In a cluster of its own, whose only driver is full."""
    since, until = timezone.now() - timedelta(minutes=3), timezone.now() + timedelta(hours=1)
    beat = ClusterHeartbeat.objects.create(id=uuid4(), name="plant", host="plant-1", pid=1, seen_at=until)
    lease = DriverLease.objects.create(cluster="plant", pid=1, expires_at=until, has_room=False)
    hog, other = estate.workflows["patch"], estate.workflows["sync"]
    busy = stored_run(hog, "Running", cluster="plant", owner=lease, admitted_at=since)
    stored_step(busy, "install", "Running", started_at=since, reason="Waiting for a free PowerShell host.")
    StepWait.objects.create(
        execution=busy, epoch=0, position=0, things="PowerShell hosts", holder=other.pk, since=since
    )
    waiting = stored_run(other, "Pending", cluster="plant", wake_at=since)

    def open_step(page: Page) -> None:
        page.goto(url("executions_execution_change", busy.pk))
        page.click("#step-0 summary")

    camera.take("capacity-home", page, "/admin/")
    camera.take("capacity-run-list", page, url("executions_execution_changelist"))
    camera.take("capacity-run", page, url("executions_execution_change", waiting.pk))
    camera.take("capacity-step", page, open_step)
    for row in (waiting, busy, lease, beat):
        row.delete()
