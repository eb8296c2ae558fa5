"""The forms in the designer's side panel."""

import pytest
from playwright.sync_api import expect

from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from workflows.definition.catalog import catalog

UNRESOLVED = "00000000-0000-0000-0000-000000000000"
MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'


def laid_out(definition):
    for index, each in enumerate(definition["nodes"]):
        each["position"] = {"x": index % 6 * 300, "y": index // 6 * 160}
    return definition


@pytest.fixture
def form(designer):
    return designer.panel.locator(".form")


def select(designer, node_id):
    """Also one that the open panel hides."""
    designer.node(node_id).dispatch_event("click")


def labelled(within, label):
    return within.get_by_label(label, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def field(form, path):
    return form.locator(f'[data-field="{path}"]')


def offered(form):
    return form.get_by_role("listbox").get_by_role("option")


def data_of(definition, item_id):
    return next(each["data"] for each in definition["nodes"] + definition["edges"] if each["id"] == item_id)


def test_every_type_has_a_form_that_opens_and_leaves_the_node_alone(designer, form):
    """The values are of the wrong kind on purpose: what a control cannot show must survive too."""
    odd = {"retry": "***", "onError": ["?"], "timeoutSeconds": "1.50", "_note": {"kept": None}}
    nodes = [node(name, name, odd, label=name) for name in [*catalog, "custom:gone"]]
    designer.create(laid_out(graph(nodes)))

    for each in nodes:
        select(designer, each["id"])
        expect(labelled(form, "Label")).to_have_value(each["id"])
    labelled(form, "Label").fill("Renamed")

    nodes[-1]["data"]["label"] = "Renamed"
    assert [each["data"] for each in designer.save()["nodes"]] == [each["data"] for each in nodes]


def test_fields_follow_the_operation_and_show_their_problems(designer, form):
    config = {"action": "REGISTER", "taskName": "t", "retry": {"maxAttempts": 99}, "progam": "x.exe"}
    designer.create(laid_out(chain(node("task", "scheduledTask", config))))
    select(designer, "task")

    expect(field(form, "config.program")).to_contain_text("Is required when action is register")
    expect(field(form, "config.progam")).to_contain_text("did you mean 'program'?")
    expect(labelled(form, "Start time")).to_have_count(0)
    labelled(form, "Trigger type").select_option("Weekly")
    expect(field(form, "config.daysOfWeek")).to_contain_text("“Trigger type” is weekly")
    labelled(form, "Friday").check()
    labelled(form, "Weeks interval").fill("2")
    button(field(form, "config.force"), "Use a template").click()
    labelled(form, "Force").fill("{{manual.force}}")
    labelled(form, "Program").fill("x.exe")
    labelled(form, "Start time").fill("03:00")
    expect(labelled(form, "Max attempts")).to_have_attribute("aria-invalid", "true")
    labelled(form, "Max attempts").fill("")
    button(form, "Remove progam").click()
    labelled(form, "Action").select_option("Get")
    expect(labelled(form, "Friday")).to_have_count(0)

    assert data_of(designer.save(), "task")["config"] == {
        "action": "get",
        "taskName": "t",
        "program": "x.exe",
        "startTime": "03:00",
        "triggerType": "weekly",
        "daysOfWeek": ["Friday"],
        "weeksInterval": 2,
        "force": "{{manual.force}}",
    }


def test_two_braces_offer_what_the_node_can_see_with_its_last_values_as_text(site, designer, form):
    secret = {"name": "formsSecret", "value": "hunter2-hunter2", "isSecret": True}
    site.api("POST", "/global-variables", secret)
    returned = {"data": {"free": 12, "note": MARKUP, "key": "{{globals.formsSecret}}"}}
    nodes = [
        trigger(who="world"),
        node("n1", "returnData", returned, outputVariable="disk", label=MARKUP),
        node("tell", config={"message": "Free: "}),
        node("script", "runScript", {"script": "$a = 1\r\n$b = "}, disabled=True),
        node("wait", "waitForCondition", {"script": "$true"}, disabled=True),
        node("beside"),
    ]
    edges = ["start>n1>tell>script", "n1>wait", "start>beside", edge("beside", "tell", disabled=True)]
    workflow_id = site.publish(laid_out(graph(nodes, *edges)), "Variables")
    site.finish(site.execute(workflow_id))
    site.api("POST", f"/workflows/{workflow_id}/lock")
    designer.open(workflow_id)
    keyboard = designer.page.keyboard

    select(designer, "tell")
    labelled(form, "Message").press("End")
    keyboard.type("{{")
    expect(offered(form).filter(has_text="disk.param.note")).to_contain_text(MARKUP)
    expect(offered(form).filter(has_text="disk.param.key")).to_contain_text("= ***")
    paths = offered(form).locator("span").all_inner_texts()
    assert {path.split(".")[0] for path in paths} == {"disk", "start", "manual", "globals", "run"}
    assert {"disk.json.free", "manual.who", "globals.formsSecret", "run.url"} <= set(paths)
    assert "hunter2" not in form.inner_text()
    expect(form.locator("img, b")).to_have_count(0)
    keyboard.type("param.fr")
    keyboard.press("Enter")
    expect(form.locator(".form-preview")).to_contain_text("Free: 12")

    select(designer, "script")
    button(form, "Open in a large editor").click()
    expect(form.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
    # Typing over coloured text must not upset the CSP.
    designer.press("Control+Home", "Shift+End")
    keyboard.type("$a = 1")
    keyboard.press("Control+End")
    keyboard.type("{{manual.w")
    expect(offered(form)).to_have_text(["manual.who= world"])
    expect(form.locator(".cm-tooltip-autocomplete-disabled")).to_have_count(0)
    keyboard.press("Tab")
    button(form, "Done").click()

    select(designer, "wait")
    labelled(form, "Script").press("End")
    keyboard.type("{{")
    keyboard.press("Control+Space")
    keyboard.press("Enter")

    saved = designer.save()
    assert data_of(saved, "tell")["config"] == {"message": "Free: {{disk.param.free}}"}
    assert data_of(saved, "script")["config"] == {"script": "$a = 1\r\n$b = {{manual.who}}"}
    assert data_of(saved, "wait")["config"] == {"script": "$true{{\n"}


def test_conditions_are_built_for_cases_and_edges(designer, form):
    designer.create(laid_out(chain(trigger(size="1"), node("pick", "decision"), node("a"))))

    select(designer, "pick")
    button(form, "Add case").click()
    designer.page.keyboard.type("large")
    button(form, "Add condition").click()
    designer.page.keyboard.type("manual.si")
    designer.page.keyboard.press("Enter")
    labelled(form, "Operator").select_option("is greater than")
    labelled(form, "Compared with").fill("10")
    button(form, "Add condition").click()
    labelled(form, "Value").last.fill("{{start.error}}")
    labelled(form, "Operator").last.select_option("is empty")
    labelled(form, "Negate").last.check()
    labelled(form, "Combination").select_option("OR")
    designer.select_edge("pick-a")
    button(form, "large").click()
    expect(labelled(form, "Custom")).to_be_checked()
    designer.select_edge("start-pick")
    labelled(form, "On success").check()

    saved = designer.save()
    size = {"kind": "variable", "source": "manual", "name": "size"}
    error = {"kind": "variable", "stepId": "start", "field": "error"}
    has_error = {"type": "not", "child": {"type": "comparison", "left": error, "op": "isEmpty"}}
    either = {"type": "group", "op": "OR", "children": [compare(size, ">", "10"), has_error]}
    assert data_of(saved, "pick")["config"] == {"cases": [{"name": "large", "condition": either}]}
    is_large = compare(output_of("pick", param="case"), "==", "large")
    assert data_of(saved, "pick-a") == {"conditionExpression": is_large}
    assert data_of(saved, "start-pick") == {"condition": "start.success"}


def test_pickers_show_names_store_ids_and_repair_an_import(site, designer, form):
    body = {"name": MARKUP, "hostname": "forms.invalid", "winRmPort": 5985, "useSsl": False}
    machine = site.api("POST", "/machines", body)["id"]
    child = site.publish(chain(trigger(region="eu")), "Picked child")
    nodes = [
        node("hash", "fileHash", {"path": "C:\\a"}, targetMachineId=UNRESOLVED),
        node("call", "startWorkflow", {"parameters": {"keep": 1}}),
        node("clock", "scheduleTrigger", {"cronExpression": "30 6 * * *"}),
    ]
    designer.create(laid_out(graph(nodes)))

    select(designer, "hash")
    form.get_by_placeholder("Unresolved").click()
    offered(form).filter(has_text="forms.invalid").click()
    expect(labelled(form, "Target machine")).to_have_value(MARKUP)

    select(designer, "call")
    labelled(form, "Workflow").fill("picked ch")
    expect(offered(form)).to_have_count(1)
    designer.page.keyboard.press("Enter")
    button(form, "region").click()
    designer.page.keyboard.type("us")
    button(form, "Add entry").click()
    designer.page.keyboard.insert_text("keep")
    expect(form).to_contain_text("Two entries have this name")

    select(designer, "clock")
    designer.button("Discard it").click()
    labelled(form, "Time zone").fill("Asia/Tokyo")
    expect(labelled(form, "Next firings").get_by_role("listitem")).to_contain_text([" 06:30:00 GMT+9"] * 5)

    saved = designer.save()
    assert data_of(saved, "hash")["targetMachineId"] == machine
    called = {"workflowNameOrId": child, "parameters": {"keep": 1, "region": "us"}}
    assert data_of(saved, "call")["config"] == called


def test_nested_settings_and_secrets(designer, form):
    nodes = [
        node("post", "restApi", {"url": "https://api.invalid", "method": "POST", "headers": "A: b"}),
        node("ask", "llmQuery", {"prompt": "Why?", "apiKey": "sk-hidden"}),
        node("team", "aiAgentTeam", {"task": "Look", "members": [{"id": "one"}, {"id": "two", "x": 1}]}),
    ]
    designer.create(laid_out(graph(nodes)))

    select(designer, "post")
    expect(labelled(form, "Form of Headers")).to_have_value("text")
    button(form, "Only once").click()
    labelled(form, "Key").fill("order")
    labelled(form, "Lookup type").select_option("File hash")
    labelled(field(form, "config.once.lookup.config.path"), "Path").fill("C:\\done")

    select(designer, "ask")
    expect(labelled(form, "API key")).to_have_attribute("type", "password")
    button(form, "Reveal").click()
    expect(labelled(form, "API key")).to_have_attribute("type", "text")

    select(designer, "team")
    button(form, "Move member 2 up").click()
    button(form, "Add tool").first.click()
    labelled(form, "Name").select_option("files_read")
    button(form, "Add allowed path").click()
    designer.page.keyboard.type("/logs")

    saved = designer.save()
    once = {"key": "order", "lookup": {"activityType": "fileHash", "config": {"path": "C:\\done"}}}
    assert data_of(saved, "post")["config"] == nodes[0]["data"]["config"] | {"once": once}
    tools = [{"name": "files_read", "allowedPaths": ["/logs"]}]
    assert data_of(saved, "team")["config"]["members"] == [
        {"id": "two", "x": 1, "tools": tools},
        {"id": "one"},
    ]


def test_a_loop_gets_a_body_that_sees_the_item_and_can_go_back_to_a_call(designer, form):
    body = laid_out(graph([node("inner")]))
    full = node("full", "forEach", {"items": "a", "itemParameterName": "host", "inline": body})
    empty = node("empty", "forEach", {"items": "a", "childWorkflowNameOrId": "Other"})
    designer.create(laid_out(chain(node("before"), full, empty)))

    select(designer, "full")
    button(form, "Open the body (1 step)").click()
    select(designer, "inner")
    labelled(form, "Message").fill("{{")
    expect(offered(form).first).to_contain_text("before.output")
    paths = offered(form).locator("span").all_inner_texts()
    assert [path for path in paths if path.startswith(("manual", "full"))] == ["manual.host", "manual.index"]

    designer.page.get_by_label("Loop bodies").get_by_role("button").first.click()
    select(designer, "full")
    designer.page.once("dialog", lambda question: question.accept())
    button(form, "Call a workflow instead").click()
    labelled(form, "Child workflow").fill("Elsewhere")
    select(designer, "empty")
    button(form, "Draw the body here").click()
    expect(designer.node("before")).to_have_count(0)

    saved = designer.save()
    called = {"items": "a", "itemParameterName": "host", "childWorkflowNameOrId": "Elsewhere"}
    assert data_of(saved, "full")["config"] == called
    assert data_of(saved, "empty")["config"] == {"items": "a", "inline": {"nodes": [], "edges": []}}


def test_a_global_in_use_is_renamed_only_once_that_is_confirmed(site, visit):
    page = visit().page
    variable = site.api("POST", "/global-variables", {"name": "region", "value": "n", "isSecret": False})
    site.publish(chain(node("report", config={"message": "{{globals.region}}"})), "Regional")
    page.goto(f"{site.url}/admin/workflows/globalvariable/{variable['id']}/change/")
    expect(page.locator("#used-by tbody")).to_contain_text("Regional")

    page.get_by_label("Name").fill("area")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved")
    expect(page.locator("form.sheet tbody")).to_contain_text("report")
    page.get_by_label("Do it anyway").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Steps read it as {{globals.area}}")).to_be_visible()
