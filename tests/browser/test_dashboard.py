import json
import uuid

from playwright.sync_api import expect

from tests.support.definitions import chain, node


def test_the_dashboard_follows_runs_without_a_reload_and_keeps_the_focus(site, visit):
    name, page = f"<b>Slow {uuid.uuid4().hex[:8]}", visit().page
    slow = site.publish(chain(node("wait", "delay", {"seconds": 600})), name)
    broken = site.publish(
        chain(node("read", "jsonQuery", {"content": "{", "jsonPath": "$.a"})), f"{name} too"
    )
    site.finish(site.execute(site.publish(chain(node("note")), f"{name} done")))
    page.goto(f"{site.url}/admin/")
    page.get_by_text("As a table").press("Enter")

    waiting = site.execute(slow)
    site.execute(broken)

    expect(page.locator("#failures")).to_contain_text(f"{name} too")
    expect(page.locator("#chart .outcome-failed").first).to_be_visible()
    expect(page.locator(f"#running-{waiting}")).to_contain_text(name)
    site.api("POST", f"/executions/{waiting}/cancel")
    expect(page.locator(f"#running-{waiting}")).to_have_count(0)
    expect(page.locator("#outcome-table table")).to_be_visible()
    expect(page.get_by_text("As a table")).to_be_focused()

    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")


def test_an_old_form_undoes_nothing_and_a_double_click_acts_once(site, designer):
    page, admin = designer.page, f"{site.url}/admin"
    account = {"name": f"Robot {uuid.uuid4().hex[:8]}", "username": "robot", "password": "long enough"}
    credential = site.api("POST", "/credentials", account)["id"]
    page.goto(f"{admin}/workflows/credential/{credential}/edit/")
    page.get_by_label("Domain").fill("CORP")
    site.api("PUT", f"/credentials/{credential}", account | {"isRestricted": True})
    designer.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved")
    designer.button("Save").click()
    expect(page.get_by_text("Saved the credential")).to_be_visible()
    stored = site.api("GET", f"/credentials/{credential}")
    assert (stored["domain"], stored["isRestricted"]) == ("CORP", True)

    workflow = site.publish(chain(node("note")), account["name"])
    page.goto(f"{admin}/workflows/workflow/{workflow}/run/")
    inputs = {"parameters": [{"name": "dryRun", "type": "boolean", "default": True}]}
    newer = {
        "name": account["name"],
        "definitionJson": json.dumps(chain(node("start", "manualTrigger", inputs))),
    }
    site.api("POST", f"/workflows/{workflow}/lock")
    site.api("POST", f"/workflows/{workflow}/publish", newer)
    designer.button("Run now").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was started")
    expect(page.get_by_label("dryRun")).to_be_checked()
    # Sent past the page's own guard, as from a browser whose first answer got lost.
    page.locator("form.sheet").evaluate(
        "form => fetch('', {method: 'POST', body: new URLSearchParams(new FormData(form))}).then(() => 0)"
    )
    designer.button("Run now").dblclick()
    expect(page.get_by_text("had been sent already")).to_be_visible()
    assert site.api("GET", f"/executions?workflowId={workflow}")["total"] == 1

    page.goto(f"{admin}/core/apitoken/add/")
    page.get_by_label("Name").fill(account["name"])
    designer.button("Make the token").dblclick()
    expect(page.get_by_role("heading", level=1)).to_contain_text("is ready")

    site.api("POST", f"/workflows/{workflow}/lock")
    designer.open(workflow)
    designer.button("Name and settings").click()
    page.get_by_label("At the limit").select_option("skip")
    site.api("PUT", f"/workflows/{workflow}/concurrency-limit", {"maxConcurrentExecutions": 3})
    designer.expect_refusal(409)
    designer.button("Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text("changed it meanwhile")
    expect(page.get_by_label("Runs at a time")).to_have_value("3")
    designer.button("Apply").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    stored = site.api("GET", f"/workflows/{workflow}")
    assert (stored["maxConcurrentExecutions"], stored["onLimit"]) == (3, "skip")


def test_a_deactivated_user_stays_signed_out_and_the_last_superuser_stays_in(site, visit):
    page, viewer = visit().page, visit("Viewer")

    def set_active(username, is_active):
        page.goto(f"{site.url}/admin/core/user/")
        page.locator("#result_list").get_by_role("link", name=username, exact=True).click()
        page.get_by_label("Active", exact=True).set_checked(is_active)
        page.get_by_role("button", name="Save", exact=True).click()

    for is_active in (False, True):
        set_active(viewer.username, is_active)
        expect(page.get_by_text("was changed successfully")).to_be_visible()
    viewer.page.goto(f"{site.url}/admin/")
    expect(viewer.page.get_by_label("Password")).to_be_visible()

    set_active("admin", False)
    expect(page.get_by_text("admin is the last superuser who can sign in")).to_be_visible()
    page.goto(f"{site.url}/admin/core/auditentry/")
    expect(page.get_by_text("active: yes → no")).to_have_count(1)
