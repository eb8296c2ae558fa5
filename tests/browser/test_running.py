"""Runs on the canvas: live, past, paused, and one step at a time."""

import re
import uuid

from playwright.sync_api import expect

from tests.support.definitions import chain, graph, node, trigger

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'


def part(designer, name):
    return designer.panel.get_by_role("region", name=name)


def strip(designer):
    return designer.page.locator(".np-run-strip")


def test_a_breakpoint_pauses_and_a_changed_variable_reaches_the_step(designer):
    echo = {"message": "{{manual.who}} was here"}
    steps = [node("never", breakpoint=True, breakpointCondition="{{manual.stop}}"), node("a", "log", echo)]
    start = trigger(who="Nobody", stop="no")
    start["data"]["config"] |= {"title": "Greet", "description": "Say who calls."}
    designer.create(chain(start, *steps, node("b"), node("c", breakpoint=True)))
    designer.select_node("a")
    designer.press("b")
    designer.button("Debug").click()
    expect(designer.page.get_by_role("dialog")).to_contain_text("GreetSay who calls.")
    designer.page.get_by_role("dialog").get_by_label("who").fill("The caller")
    designer.button("Start").click()

    expect(designer.status_of("a")).to_have_text("Paused")
    designer.page.reload()
    variable = designer.panel.get_by_label("manual.who", exact=True)
    expect(variable).to_have_value("The caller")
    variable.fill("The debugger")
    designer.button("Settings").click()
    designer.button("Result").click()
    expect(variable).to_have_value("The debugger")
    designer.button("Step over").click()
    expect(designer.status_of("b")).to_have_text("Paused")
    expect(designer.panel.get_by_label("a.output", exact=True)).to_have_value("The debugger was here")
    designer.button("Continue").click()
    expect(designer.status_of("c")).to_have_text("Paused")
    designer.button("Stop").click()

    expect(designer.page.locator(".np-drawer")).to_contain_text("Stopped in the debugger")


def test_markup_shows_as_text_and_a_past_run_keeps_its_own_graph(designer):
    long = node("long", "returnData", {"data": {"text": "{{manual.long}}"}})
    said = node("said", "log", {"message": MARKUP}, label=MARKUP)
    failing = node("failing", "runScript", {"script": f"throw '{MARKUP}'"})
    note = {"id": "note", "type": "stickyNote", "data": {"text": MARKUP}}
    start = trigger(long="x" * 30_000 + "the end")
    definition = graph([start, said, failing, long, note], "start>said>failing", "start>long")
    definition["edges"][0]["data"]["label"] = MARKUP
    designer.create(definition, MARKUP)
    page = designer.page
    designer.button("Run draft").click()
    expect(designer.button("Start")).to_be_enabled()
    # A form that was opened for one version does not start the next.
    designer.expect_refusal(409)
    designer.site.api("PUT", f"/workflows/{designer.workflow_id}", designer.stored())
    designer.button("Start").click()
    expect(page.get_by_role("alert")).to_contain_text("version 2 would run now")
    expect(designer.button("Start")).to_be_enabled()
    designer.button("Cancel").click()
    expect(page.locator(".np-save-state")).to_have_text("Saved as version 2")
    designer.button("Run draft").click()
    designer.button("Start").click()

    designer.button("Show the failed step").click()
    expect(part(designer, "Error")).to_contain_text(MARKUP)
    designer.show_node("said")
    for shown in (part(designer, "Output"), part(designer, "Resolved input"), designer.node("said")):
        expect(shown).to_contain_text(MARKUP)
    for selector in ("h1", ".np-note", ".np-link-caption"):
        expect(page.locator(selector).first).to_have_text(MARKUP)
    designer.show_node("long")
    expect(part(designer, "Output")).not_to_contain_text("the end")
    part(designer, "Output").get_by_role("button", name="Next page").click()
    expect(part(designer, "Output")).to_contain_text("the end")

    designer.button("Delete").click()
    designer.save()
    expect(designer.node("long")).to_have_count(0)
    designer.button("Runs").click()
    expect(designer.status_of("long")).to_have_text("Succeeded")
    expect(page.locator(".np-moment")).to_have_count(4)
    expect(page.locator(".np-timeline")).to_contain_text(MARKUP)
    expect(page.locator("#designer :is(b, img[src=x])")).to_have_count(0)


def test_a_loops_body_is_edited_run_and_tested_from_inside(designer):
    loop = node("loop", "forEach", {"items": "red\ngreen", "inline": {"nodes": [], "edges": []}})
    designer.create(chain(loop))
    page, panel = designer.page, designer.panel
    message = panel.get_by_label("Message", exact=True)

    designer.node("loop").dblclick()
    designer.button("Add Log").click()
    expect(designer.node("log")).to_contain_text("1 error")
    designer.button("Workflow").click()
    expect(designer.node("loop")).to_contain_text("1 error")
    page.get_by_role("button", name="1 error").click()
    page.get_by_role("button", name="Message: is required").click()
    message.fill("It is {{manual.item}}")
    designer.button("Run draft").click()
    expect(strip(designer)).to_contain_text("Succeeded")
    designer.select_node("loop")
    panel.get_by_role("link", name="Item 1").click()
    expect(designer.status_of("log")).to_have_text("Succeeded")
    designer.select_node("log")
    expect(part(designer, "Output")).to_contain_text("It is green")

    designer.button("Settings").click()
    message.fill("Now {{manual.item}}")
    designer.button("Test").click()
    expect(panel.get_by_label("Take the data from")).to_contain_text("Succeeded")
    designer.button("Test this step").click()
    expect(part(designer, "Output")).to_contain_text("Now red")
    panel.get_by_label("manual.item", exact=True).fill("blue")
    designer.button("Test this step").click()
    expect(part(designer, "Output")).to_contain_text("Now blue")
    assert designer.stored()["version"] == 2


def test_a_double_click_acts_once_however_quickly_the_server_answers(designer, site):
    designer.create(chain(node("a")))
    page = designer.page

    def double_click(name, answered):
        designer.button(name).click()
        expect(answered).to_be_visible()
        expect(designer.button("Save")).to_be_enabled()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    started = []
    page.on("request", lambda sent: sent.url.endswith(("/execute", "/test")) and started.append(sent.url))
    double_click("Run draft", strip(designer).get_by_text("Succeeded"))
    designer.select_node("a")
    designer.button("Test").click()
    double_click("Test this step", page.get_by_role("link", name="The test's page"))
    double_click("Publish", page.get_by_role("dialog"))
    designer.button("Publish now").dblclick()

    expect(page.get_by_text("Version 1 is live")).to_be_visible()
    assert [url.rpartition("/")[2] for url in started] == ["execute", "test"]

    designer.button("Close the panel").click()
    designer.button("Edit").click()
    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("Run draft", "Save", "Publish", "More"):
        expect(designer.button(name)).to_be_in_viewport(ratio=0.99)
    page.goto(f"{site.url}/admin/workflows/workflow/?q={designer.stored()['name']}")
    expect(page.get_by_role("link", name="Run Test")).to_be_in_viewport(ratio=0.99)
    assert page.locator("#searchbar").bounding_box()["width"] >= 150


def test_a_live_run_shows_what_it_waits_for_and_can_be_cancelled(designer):
    designer.create(chain(node("wait", "delay", {"seconds": 3600}), node("after")))
    designer.press("Control+Enter")

    expect(designer.status_of("wait")).to_have_text("Running")
    designer.select_node("wait")
    expect(designer.panel).to_contain_text("Waiting")
    designer.button("Cancel run").click()

    expect(designer.status_of("wait")).to_have_text("Cancelled")
    expect(designer.status_of("after")).to_have_text("Skipped")


def test_a_run_is_found_by_its_input_and_error_and_a_webhook_shows_its_address(site, visit):
    name, page = f"Tickets {uuid.uuid4().hex[:8]}", visit().page
    hook = node("hook", "webhookTrigger", {"path": "new", "secret": "long enough to be a secret"})
    read = node("read", "jsonQuery", {"content": "{", "jsonPath": "$.a"})
    workflow = site.publish(chain(hook, read), name)
    page.goto(f"{site.url}/admin/triggers/triggersource/")
    page.get_by_role("link", name=name).click()
    url = page.locator("#call code").first.inner_text()

    assert page.request.post(url).status == 404
    for host in ("web01", "web02"):
        sent = page.request.post(url, data=host, headers={"X-Webhook-Secret": "long enough to be a secret"})
        site.finish(sent.json()["executionId"])
    page.goto(f"{site.url}/admin/triggers/triggersource/")
    expect(page.get_by_role("row", name=name)).to_contain_text("X-Webhook-Secret is missing")

    page.goto(f"{site.url}/admin/executions/execution/")
    page.locator("#searchbar").fill("JSON web02")
    page.locator("#searchbar").press("Enter")
    expect(page).to_have_url(re.compile("q=JSON"))
    page.get_by_role("combobox", name="Workflow").select_option(label=name)
    page.get_by_role("button", name="Filter", exact=True).click()
    expect(page).to_have_url(re.compile(f"q=JSON.*workflow={workflow}"))
    expect(page.locator(".run-inputs")).to_have_text([re.compile("web02")])
    expect(page.locator(".run-error")).to_contain_text("JSON")
