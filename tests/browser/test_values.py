"""Typed, exact values in the designer, and the questions that it asks."""

import json
from decimal import Decimal

from playwright.sync_api import expect

from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from workflows.definition.values import parse

ID, AMOUNT = 9223372036854775807, Decimal("12345678901234567.89")


def labelled(within, label):
    return within.get_by_label(label, exact=True)


def saved_data(designer):
    """By the id of each node and edge, with every digit."""
    designer.save()
    definition = parse(designer.stored()["definitionJson"])
    return {each["id"]: each["data"] for each in definition["nodes"] + definition["edges"]}


def test_a_body_keeps_its_types_its_digits_and_text_that_is_no_json(designer):
    post = {"url": "https://api.invalid", "method": "POST", "body": {"id": ID}}
    designer.create(chain(trigger(who="me"), node("post", "restApi", post)))
    page, panel = designer.page, designer.panel
    body = panel.locator('[data-field="config.body"]')

    designer.select_node("post")
    expect(labelled(body, "Body: value 1")).to_have_value(str(ID))
    for row, (name, kind, text) in enumerate(
        [("sum", "Number", str(AMOUNT)), ("who", "Text", "{{manual.who ?? 1}}"), ("tags", "JSON", "[1.50")], 2
    ):
        body.get_by_role("button", name="Add entry").click()
        labelled(body, f"Body: name {row}").fill(name)
        labelled(body, f"Type of Body: value {row}").select_option(kind)
        labelled(body, f"Body: value {row}").fill(text)
    expect(body).to_contain_text("Not applied. It is not JSON yet.")
    designer.button("Close the panel").click()
    designer.button("Save").click()
    expect(page.locator(".np-toast")).to_contain_text("Mend or discard this first")
    designer.button("Show it").click()
    labelled(body, "Body: value 4").press("End")
    page.keyboard.type("]")
    labelled(panel, "Send the body as").select_option("A form")
    labelled(body, "Form of Body").select_option("Text")
    expect(labelled(body, "Body")).to_contain_text(str(AMOUNT))
    labelled(body, "Form of Body").select_option("Names and values")
    designer.button("Sensitive results").click()
    labelled(panel, "Some values").check()
    labelled(panel, "Masked value 1").fill("json.key")

    page.reload()
    designer.select_node("post")
    designer.press("Control+c", "Control+v")
    expect(designer.node("post2")).to_be_attached()
    designer.press("Control+z", "Control+Shift+z")

    data = saved_data(designer)
    assert data["post2"] == data["post"]
    assert data["post"]["config"] == post | {
        "body": {"id": ID, "sum": AMOUNT, "who": "{{manual.who ?? 1}}", "tags": [Decimal("1.50")]},
        "headers": {"Content-Type": "application/x-www-form-urlencoded"},
        "sensitive": ["json.key"],
    }


def test_typed_inputs_go_from_their_editor_through_the_run_form_and_the_debugger(designer):
    declared = [
        {"name": "id", "type": "number"},
        {"name": "dry", "type": "boolean"},
        {"name": "size", "type": "select", "options": ["all", 2]},
        {"name": "pin", "type": "secret"},
        {"name": "order", "type": "json"},
        {"name": "why", "required": True},
    ]
    names = [each["name"] for each in declared]
    echo = node(
        "echo", "returnData", {"data": {each: f"{{{{manual.{each}}}}}" for each in names}}, breakpoint=True
    )
    designer.create(chain(node("start", "manualTrigger", {"parameters": declared}), echo))
    page, panel = designer.page, designer.panel
    dialog = page.get_by_role("dialog")

    designer.select_node("start")
    designer.button("Parameter 1 id").click()
    labelled(panel, "Default").fill(str(ID))
    designer.button("Parameter 2 dry").click()
    labelled(panel, "Default").last.select_option("true")
    designer.show_node("echo")
    labelled(panel.get_by_role("group", name="Reveal"), "pin").check()
    data = saved_data(designer)
    assert [each["default"] for each in data["start"]["config"]["parameters"][:2]] == [ID, True]
    assert data["echo"]["config"]["reveal"] == ["pin"]

    designer.button("Debug").click()
    expect(labelled(dialog, "id")).to_have_value(str(ID))
    labelled(dialog, "dry").uncheck()
    labelled(dialog, "size").select_option("2")
    labelled(dialog, "pin").fill("hunter2-hunter2")
    labelled(dialog, "order").fill(f"[{AMOUNT}")
    labelled(dialog, "why").fill(" ")
    designer.button("Start").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not JSON")
    labelled(dialog, "order").fill(f"[{AMOUNT}]")
    designer.expect_refusal(400)
    designer.button("Start").click()
    expect(labelled(dialog, "why")).to_have_accessible_description("This is required.")
    labelled(dialog, "why").fill("007")
    designer.button("Start").click()

    expect(labelled(panel, "manual.id")).to_have_value(str(ID))
    labelled(panel, "manual.id").fill("9,5")
    expect(designer.button("Continue")).to_be_disabled()
    labelled(panel, "manual.id").fill(str(ID - 1))
    designer.button("Continue").click()
    expect(panel.get_by_role("region", name="Params").locator("dl > div")).to_have_text(
        [
            f"id number{ID - 1}",
            "dry booleanfalse",
            "size number2",
            "pin ***",
            f"order list[\n  {AMOUNT}\n]",
            "why 007",
        ]
    )


def test_an_edge_says_when_it_is_taken_and_a_step_is_asked_how_it_joins(designer):
    edges = ["start>a", "start>b", edge("a", "end", condition="a.success"), "b>end"]
    designer.create(graph([trigger(), node("a"), node("b"), node("end")], *edges))
    panel, dialog = designer.panel, designer.page.get_by_role("dialog")

    designer.select_edge("start-a")
    labelled(panel, "Always").check()
    designer.select_edge("b-end")
    labelled(panel, "Custom").click()
    expect(dialog).to_contain_text("From a: on success")
    dialog.get_by_label("any one edge").check()
    designer.button("Apply").click()
    labelled(panel, "Value").fill("{{b.json.user['zip code']}}")
    labelled(panel, "Operator").select_option("is exactly the text")
    labelled(panel, "Compared with").fill("01067")

    data = saved_data(designer)
    assert (data["start-a"], data["end"]["join"]) == ({"condition": "always"}, "any")
    assert data["b-end"]["conditionExpression"] == {
        "type": "comparison",
        "left": {"kind": "variable", "stepId": "b", "field": "json", "path": "user['zip code']"},
        "op": "is",
        "right": {"kind": "literal", "value": "01067"},
    }
    designer.show_node("end")
    panel.get_by_label("all its edges").check()
    assert saved_data(designer)["end"]["join"] == "all"


def is_production(name):
    return compare({"kind": "variable", "source": "manual", "name": name}, "==", "prod")


def parts_of(definition):
    configs = {each["id"]: each["data"]["config"] for each in definition["nodes"]}
    return configs, {(each["source"], each["target"]): each["data"] for each in definition["edges"]}


def test_deletions_pastes_and_renames_keep_what_was_meant(designer):
    page, panel = designer.page, designer.panel
    body = graph([node("inner", "log", {"message": "{{manual.item}} {{log.output}}"})])
    nodes = [
        trigger(env="test"),
        node("log"),
        node("fetch", "restApi", {"url": "http://127.0.0.1/"}),
        node("count", "transform", {"expression": "$count(fetch.json)"}),
        node("size", "decision", {"cases": [{"name": "big", "condition": is_production("env")}]}),
        node("each", "forEach", {"items": "[1]", "inline": body}),
        node("supplies", "runScript", {"script": "$folder = $env"}),
        node("reads", "runScript", {"script": "$folder"}),
    ]
    ways = [
        edge("log", "fetch", is_production("env")),
        edge("size", "each", compare(output_of("size", param="case"), "==", "big")),
    ]
    designer.create(graph(nodes, "start>log", "fetch>count>size", "each>supplies>reads", *ways))

    def delete(node_id):
        designer.show_node(node_id)
        designer.node(node_id).focus()
        designer.press("Delete")

    def rename(node_id, field, name):
        designer.show_node(node_id)
        panel.locator(f'[data-field="config.{field}"]').locator("input, textarea").fill(name)

    delete("log")
    designer.button("Add Log").click()
    delete("supplies")
    expect(page.get_by_role("dialog")).to_contain_text("“reads” reads $folder, which is no longer there.")
    designer.button("Undo it").click()

    rename("size", "cases[0].name", "large")
    rename("each", "itemParameterName", "pc")
    rename("start", "parameters[0].name", "")
    # On its way, the name is one that no script could read.
    page.keyboard.type("hostname")
    designer.press("Control+s")
    expect(page.locator(".np-save-state")).to_contain_text("Saved")

    designer.show_node("fetch")
    designer.button("Show everything").click()
    designer.node("count").click(modifiers=["Control"])
    designer.press("Control+c", "Control+v")
    configs, edges = parts_of(designer.save())

    assert edges["start", "fetch"] == {"conditionExpression": is_production("hostname")}
    assert edges["size", "each"]["conditionExpression"]["right"]["value"] == "large"
    assert configs["size"]["cases"][0]["condition"] == is_production("hostname")
    assert (
        configs["each"]["inline"]["nodes"][0]["data"]["config"]["message"] == "{{manual.pc}} {{log.output}}"
    )
    assert configs["supplies"]["script"] == "$folder = $hostname"
    assert configs["count2"]["expression"] == "$count(fetch2.json)"
    assert ("log" in configs, "log2" in configs) == (False, True)


def test_text_that_is_not_applied_blocks_run_and_publish_which_lists_warnings(designer):
    page, panel, dialog = designer.page, designer.panel, designer.page.get_by_role("dialog")
    post = node("post", "restApi", {"url": "http://127.0.0.1/{{manual.evn}}", "method": "POST", "body": [1]})
    designer.create(chain(trigger(env="test"), post, node("log", "log", {"message": "{{manual.env}}"})))

    designer.show_node("post")
    panel.get_by_role("textbox", name="Body", exact=True).fill("[{{manual.env}}]")
    expect(panel).to_contain_text("Not applied.")
    page.reload()
    designer.button("Run draft").click()
    expect(page.locator(".np-toast")).to_contain_text("Mend or discard this first")
    designer.button("Publish").click()
    expect(dialog).to_contain_text("is not applied")
    expect(designer.button("Publish now")).to_be_disabled()
    designer.button("Cancel").click()

    designer.button("Show it").click()
    expect(panel.get_by_role("textbox", name="Body", exact=True)).to_have_text("[{{manual.env}}]")
    designer.button("Discard it").click()
    designer.button("Publish").click()
    expect(dialog).to_contain_text("{{manual.evn}} is no input that the workflow declares")
    designer.button("Publish now").click()
    expect(dialog).to_be_hidden()

    call = node("call", "startWorkflow", {"workflowNameOrId": designer.workflow_id, "parameters": {"env": 1}})
    body = {"name": "Caller", "definitionJson": json.dumps(chain(call))}
    designer.site.api("POST", f"/workflows/{designer.site.api('POST', '/workflows', body)['id']}/publish")
    designer.expect_refusal(409)
    designer.button("Edit").click()
    designer.show_node("start")
    panel.locator('[data-field="config.parameters[0].name"]').locator("input, textarea").fill("stage")
    page.reload()
    designer.button("Publish").click()
    designer.button("Publish now").click()
    expect(dialog).to_contain_text("workflow 'Caller' (node 'call')")
    assert designer.stored()["publishedVersion"] == 1
    dialog.get_by_label("Publish it anyway").check()
    designer.button("Publish now").click()
    expect(dialog).to_be_hidden()
    published = designer.stored()
    assert (published["publishedVersion"], "{{manual.stage}}" in published["definitionJson"]) == (2, True)
