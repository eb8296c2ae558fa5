"""The admin's pages say what is true, in a browser. Their variants are tested without one."""

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from executions import verbs
from executions.activities.contract import Failed
from executions.cluster.inline import driving
from tests.support.admin import admin_url, granted, make_workflow, workflow_url
from tests.support.definitions import chain, envelope, node
from tests.support.engine import finish, publish, with_types
from tests.support.machines import credential_for
from tests.support.portability import bring_in
from tests.support.scripted import Scripted, act
from tests.support.watching import watched
from tests.support.wsman import WsManServer
from triggers.models.sources import SkippedWindow
from triggers.notes import note_refusal
from workflows.models import Credential, Machine
from workflows.portability.admin.reports import report_url
from workflows.verbs import locking
from workflows.verbs.editing import Draft, save

pytestmark = [pytest.mark.full, pytest.mark.django_db(transaction=True)]


@pytest.fixture(scope="module", autouse=True)
def queries_beside_playwright():
    """These tests arrange rows themselves, on the thread that runs Playwright's event loop."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield


@pytest.fixture
def open_page(browser, live_server, administrator):
    contexts = []

    def opened(path, client=administrator):
        contexts.append(context := browser.new_context())
        context.add_cookies(
            [
                {"name": name, "value": each.value, "url": live_server.url}
                for name, each in client.cookies.items()
            ]
        )
        page = context.new_page()
        page.goto(live_server.url + path)
        return page

    yield opened
    for context in contexts:
        context.close()


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def test_a_failed_run_leads_to_its_key_whose_adopted_result_can_be_corrected(open_page):
    make = act("make", once={"key": "task"})
    workflow = publish(
        chain(make, node("end", "returnData", {"data": {"got": "{{make.json}}"}})), checked=False
    )
    types = with_types(Scripted(make=lambda config, step: Failed("HTTP 500", in_doubt=True)))
    with driving(types):
        failed = finish(verbs.start(None, workflow)).execution

    page = open_page(reverse("admin:executions_execution_change", args=[failed.pk]))
    page.locator("#once-keys a").click()
    key_page = page.url
    press(page, "Adopt")
    expect(page.get_by_text("Enter what the step gave").first).to_be_visible()
    for result, button in (('{"id": 41}', "Adopt"), ('{"id": 42}', "Correct the result")):
        page.goto(key_page)
        page.locator("[name=result]").fill(result)
        with page.expect_navigation():
            press(page, button)

    with driving(types):
        assert finish(verbs.start(None, workflow)).returned == {"got": {"id": 42}}


def test_an_older_page_does_not_break_the_next_holders_lock(open_page, make_user):
    workflow = make_workflow()
    first, second = (make_user("Operator", username=name) for name in ("first", "next"))
    locking.lock(first, workflow)
    page = open_page(workflow_url("change", workflow))
    locking.unlock(first, workflow)
    locking.lock(second, workflow)

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Break the lock")

    expect(page.get_by_text("next has been editing").first).to_be_visible()
    workflow.refresh_from_db()
    assert workflow.checked_out_by == second


def test_a_released_credential_is_no_longer_on_hold_on_its_machines_page(open_page, closed_port):
    credential = credential_for(WsManServer, "a password")
    machine = Machine.objects.create(
        name="target", hostname="127.0.0.1", port=closed_port, default_credential=credential
    )
    Credential.objects.update(held_at=timezone.now(), hold_reason="The logon was denied.")
    page = open_page(admin_url("machine", "change", machine))
    with page.expect_navigation():
        page.get_by_role("button", name="Test").click()
    expect(page.locator("#test")).to_contain_text("has been on hold")

    with page.expect_navigation():
        press(page, "Release")

    page = open_page(admin_url("machine", "change", machine))
    expect(page.get_by_text("Not tested").first).to_be_visible()
    assert "on hold" not in page.inner_text("body").replace("puts the credential on hold", "")


def test_an_email_rule_is_not_saved_without_a_mail_server(open_page):
    page = open_page(reverse("admin:executions_alertrule_add"))
    page.locator("[name=name]").fill("Failures")
    page.locator("[name=emails]").fill("ops@example.test")
    press(page, "Save")

    expect(page.locator(".errorlist, [role=alert]").filter(has_text="mail server").first).to_be_visible()
    expect(page.locator("[name=emails]")).to_have_value("ops@example.test")


def test_an_import_report_calls_no_parent_of_a_blocked_child_ready(open_page):
    parent = chain(node("call", "startWorkflow", {"workflowNameOrId": "Child"}))
    report = bring_in(envelope(Parent=parent, Child=chain(node("odd", "noSuchType")))).report

    page = open_page(report_url(report.stored))

    expect(page.get_by_text("It calls 'Child', which is not ready.").first).to_be_visible()
    expect(page.locator("#summary > div").first).to_have_text("Ready 0", use_inner_text=True)


def test_the_triggers_pages_show_refused_calls_and_skipped_files(open_page, tmp_path):
    hook = watched("webhookTrigger", {"secret": "long enough to be a secret"}, "Hook")
    note_refusal(hook.workflow, hook.node_id, "The secret was wrong.")
    files, now = watched("fileWatcherTrigger", {"directory": str(tmp_path)}, "Files"), timezone.now()
    SkippedWindow.objects.create(source=files, start=now, end=now, count=1, names=["orders.csv"])

    expect(open_page("/admin/triggers/triggersource/").locator("#result_list")).to_contain_text(
        "secret was wrong"
    )
    page = open_page(f"/admin/triggers/triggersource/{files.pk}/change/")
    expect(page.get_by_text("orders.csv")).to_be_visible()


def test_whoever_may_only_run_sees_the_published_name(open_page, guest):
    workflow = make_workflow("Backup")
    save(None, workflow, Draft("Layoffs", chain()))
    granted(guest, "run", workflow)

    for path in (workflow_url("changelist"), workflow_url("change", workflow), workflow_url("run", workflow)):
        text = open_page(path, guest).content()
        assert ("Backup" in text, "Layoffs" in text) == (True, False)
