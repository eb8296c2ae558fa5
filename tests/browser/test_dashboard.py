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
