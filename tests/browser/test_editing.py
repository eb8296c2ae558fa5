"""Drawing, the lock, and work that must not get lost."""

import copy
import json
import uuid

from playwright.sync_api import expect

from tests.support.definitions import chain, edge, envelope, graph, node, output_of, trigger
from tests.support.engine import wait_until
from tests.support.samples import FOLDER, needs_samples


def by_id(items):
    return {each["id"]: each for each in items}


def links(definition):
    return {(each["source"], each["target"], each["data"].get("condition")) for each in definition["edges"]}


def rename(designer, node_id, label):
    designer.select_node(node_id)
    designer.panel.get_by_label("Label", exact=True).fill(label)


def test_a_branching_workflow_from_an_empty_canvas_to_its_result(designer, site):
    page, panel = designer.page, designer.panel
    page.goto(f"{site.url}/admin/workflows/workflow/new/")
    page.get_by_label("Name").fill("From nothing")
    designer.button("Create and open the designer").click()
    designer.button("Start by hand").click()
    designer.workflow_id = page.url.split("/")[-3]

    designer.button("Add Generate text").click()
    designer.button("Add Log").click()
    expect(designer.node("log")).to_contain_text("1 error")
    icon = designer.node("log").locator(".np-type-icon use")
    wait_until(lambda: icon.evaluate("use => use.getBBox().width"), what="the icon from the sprite")
    panel.get_by_label("Message", exact=True).fill("Got {{generateText.output}}")
    designer.button("Close the panel").click()
    designer.button("Show everything").click()
    designer.node("generateText").hover()
    designer.drag(designer.node("generateText").locator('[data-handleid="failed"]'), (900, 560))
    designer.choose("delay")
    expect(page.get_by_text("No problems")).to_be_visible()
    designer.button("Publish").click()
    page.get_by_label("What changed?").fill("The first")
    designer.button("Publish now").click()
    expect(page.get_by_text("Version 2 is live")).to_be_visible()
    designer.button("Run").click()

    expect(designer.status_of("log")).to_have_text("Succeeded")
    expect(designer.status_of("delay")).to_have_text("Skipped")
    expect(panel).to_contain_text("did not hold")
    designer.show_node("log")
    expect(panel.get_by_role("region", name="Output")).to_contain_text("Got ")
    stored = designer.stored()
    definition = json.loads(stored["definitionJson"])
    assert (stored["publishedVersion"], stored["checkedOutByUserId"]) == (2, None)
    assert links(definition) == {
        ("manualTrigger", "generateText", "manualTrigger.success"),
        ("generateText", "log", "generateText.success"),
        ("generateText", "delay", "generateText.failed"),
    }
    data = {each["id"]: each["data"] for each in definition["nodes"]}
    assert data["generateText"]["config"] == {"onError": "tolerate"}
    assert not any("join" in each for each in data.values())


def test_the_keyboard_inserts_copies_groups_and_undoes(designer):
    designer.create(chain(node("a"), node("b", "log", {"message": "{{a.output}}"})))

    designer.select_edge("start-a")
    designer.press("a")
    designer.choose("delay")
    designer.press("b", "Shift+C")
    designer.page.get_by_role("dialog").get_by_role("combobox").fill("log · b")
    designer.press("Enter")
    designer.button("Decide later").click()
    definition = designer.save()
    assert links(definition) == {
        ("start", "delay", None),
        ("delay", "a", "delay.success"),
        ("a", "b", None),
        ("delay", "b", "delay.failed"),
    }
    assert by_id(definition["nodes"])["delay"]["data"]["breakpoint"] is True

    designer.node("delay").focus()
    designer.press("Delete", "Control+z", "Control+Shift+z", "t")
    designer.select_node("a")
    designer.node("b").dispatch_event("click")
    designer.press("1")
    designer.node("a").click(modifiers=["Control"])
    designer.press("Control+c", "Control+v", "d", "g")
    definition = designer.save()
    nodes = by_id(definition["nodes"])
    assert list(nodes) == ["group", "start", "a", "b", "a2", "b2"]
    assert links(definition) == {("a", "b", None), ("a2", "b2", None)}
    assert nodes["b2"]["data"] == node("", "log", {"message": "{{a2.output}}"}, disabled=True)["data"]
    assert (nodes["a2"]["parentId"], nodes["a2"]["position"]) == ("group", {"x": 40, "y": 60})

    designer.press("1")
    designer.button("Collapse").click()
    expect(designer.node("a2")).to_be_hidden()
    expect(designer.node("group")).to_contain_text("2 steps")


def test_the_mouse_drops_connects_moves_and_selects(designer):
    places = {"start": (0, 0), "a": (640, 0), "b": (640, 200)}
    definition = graph([trigger(), node("a"), node("b")], "start>a")
    for each in definition["nodes"]:
        each["position"] = dict(zip("xy", places[each["id"]], strict=True))
    designer.create(definition)
    page = designer.page

    designer.drag(designer.button("Add Delay"), designer.edge("start-a"))
    designer.button("Close the panel").click()
    designer.button("Show everything").click()
    designer.drag(designer.node("delay").locator('[data-handleid="success"]'), designer.node("b"))
    designer.drag(designer.node("b").locator('[data-handleid="success"]'), designer.node("delay"))
    designer.drag(designer.node("b"), (1000, 600))
    page.mouse.click(400, 150, button="right")
    page.get_by_role("menuitem", name="Add a sticky note").click()
    designer.panel.get_by_label("Text").fill("Ask first")
    designer.button("Add Schedule trigger").click()
    saved = designer.save()

    assert {link[:2] for link in links(saved)} == {("start", "delay"), ("delay", "a"), ("delay", "b")}
    assert by_id(saved["nodes"])["b"]["position"]["y"] > 200
    assert by_id(saved["nodes"])["note"]["data"]["text"] == "Ask first"


def test_an_edge_is_clicked_and_a_box_of_steps_is_copied(designer):
    failing = edge("a", "handler", condition="a.failed")
    designer.create(graph([trigger(), node("a"), node("handler"), node("b")], "start>a", failing, "a>b"))
    page = designer.page

    designer.edge("start-a").hover(force=True)
    expect(designer.button("Delete the edge")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    expect(designer.panel).to_contain_text("Take this edge")
    designer.button("Close the panel").click()

    upper, lower = designer.node("b").bounding_box(), designer.node("handler").bounding_box()
    assert upper["y"] < lower["y"]
    page.keyboard.down("Shift")
    page.mouse.move(upper["x"] - 20, upper["y"] - 20)
    page.mouse.down()
    page.mouse.move(lower["x"] + lower["width"] + 20, lower["y"] + lower["height"] + 20, steps=4)
    page.mouse.up()
    page.keyboard.up("Shift")
    expect(designer.panel).to_contain_text("2 nodes selected")
    expect(designer.node("b")).to_be_in_viewport(ratio=0.9)
    designer.press("Control+c", "Control+v")

    assert {"b2", "handler2"} <= set(by_id(designer.save()["nodes"]))


@needs_samples
def test_a_large_sample_opens_and_saves_without_loss(designer):
    definition = json.loads((FOLDER / "tech-demo-xl.json").read_text("utf-8"))
    first = definition["nodes"][0]
    first["_odd"] = {"id": 2**53 + 1, "whole": 1.0, "none": None, "__proto__": [1e-7, {}]}
    definition["edges"][0]["data"]["controlPoints"] = {"cp1x": 1.5, "cp1y": 2, "cp2x": 3, "cp2y": 4}
    designer.create(definition)

    expect(designer.page.locator(".react-flow__node")).to_have_count(114)
    expect(designer.page.locator(".react-flow__edge")).to_have_count(len(definition["edges"]))
    rename(designer, first["id"], "Renamed")

    first["data"]["label"] = "Renamed"
    assert json.dumps(designer.save()) == json.dumps(definition)


def test_unsaved_work_survives_a_reload_and_an_expired_login(designer):
    designer.create(chain(node("a")))
    page = designer.page
    rename(designer, "a", "Kept")

    page.reload()
    expect(designer.node("a")).to_contain_text("Kept")
    expect(page.locator(".np-save-state")).to_have_text("Unsaved changes")
    designer.expect_refusal(401)
    page.context.clear_cookies()
    designer.button("Save").click()
    expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    assert designer.stored()["version"] == 1
    designer.sign_in()

    assert by_id(designer.save()["nodes"])["a"]["data"]["label"] == "Kept"
    assert designer.stored()["version"] == 2
    page.reload()
    expect(page.locator(".np-save-state")).to_have_text("Saved as version 2")


def test_each_tab_keeps_its_own_unsaved_work_until_logging_out(designer, site):
    workflow_id, page = designer.create(chain(node("a"))), designer.page
    second = copy.copy(designer)
    second.page = page.context.new_page()

    def kept(*labels):
        entries = "Object.entries(localStorage).filter(([key]) => key.includes('unsaved')).map(String)"
        wait_until(
            lambda: (
                len(found := page.evaluate(entries)) == len(labels)
                and all(each in str(found) for each in labels)
            )
        )

    rename(designer, "a", "First tab")
    kept("First tab")
    second.open(workflow_id)
    rename(second, "a", "Second tab")
    kept("First tab", "Second tab")
    page.reload()
    expect(designer.node("a")).to_contain_text("First tab")
    second.page.close()
    rename(designer, "a", "Typed meanwhile")
    kept("Typed meanwhile", "Second tab")
    designer.button("Restore them").click()
    expect(designer.node("a")).to_contain_text("Second tab")
    kept("Typed meanwhile", "Second tab")

    designer.expect_refusal(401)
    home = page.context.new_page()
    home.goto(f"{site.url}/admin/")
    home.on("dialog", lambda question: question.accept())
    home.get_by_role("button", name="Log out").click()
    expect(home.get_by_text("You are logged out")).to_be_visible()
    expect(page.get_by_text("This browser cannot keep your unsaved changes")).to_be_visible()
    expect(designer.button("Restore them")).to_have_count(0)
    kept()
    designer.sign_in()
    page.evaluate("dispatchEvent(new Event('focus'))")
    kept("Second tab")


def test_an_open_publish_dialog_does_not_outlast_the_lock(designer, site):
    path, page = f"/workflows/{designer.create(chain(node('a')))}", designer.page
    designer.expect_refusal(423)
    designer.button("Publish").click()
    site.api("POST", f"{path}/force-unlock")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(designer.button("Edit")).to_be_visible()
    designer.button("Publish now").click()

    expect(page.get_by_role("alert")).to_contain_text("Lock the workflow")
    assert designer.stored()["publishedVersion"] is None


def test_another_users_lock_makes_the_canvas_read_only_and_breaking_it_loses_nothing(designer, visit):
    workflow_id = designer.create(chain(node("a")))
    other = visit("Operator")
    other.open(workflow_id)

    expect(other.page.get_by_text("admin has been editing this workflow")).to_be_visible()
    other.select_node("a")
    other.press("Delete")
    expect(other.panel.get_by_label("Label", exact=True)).not_to_be_editable()
    expect(other.node("a")).to_be_visible()
    for name in ("Edit", "Save", "Publish", "Add Log", "Break the lock"):
        expect(other.button(name)).to_have_count(0)

    designer.from_menu("Stop editing")
    other.button("Start editing").click()
    # The palette takes room from the canvas, which must not push the selected step under the side panel.
    expect(other.button("Add Log")).to_be_visible()
    expect(other.node("a")).to_be_in_viewport(ratio=0.9)
    rename(other, "a", "Theirs")
    designer.button("Break the lock").click()
    # The lock changes hands while the dialog names its holder.
    designer.expect_refusal(409)
    for verb in ("force-unlock", "lock"):
        designer.site.api("POST", f"/workflows/{workflow_id}/{verb}")
    designer.button("Break it").click()
    expect(designer.page.get_by_role("alert")).to_contain_text("changed hands")
    designer.button("Cancel").click()
    designer.from_menu("Stop editing")
    expect(designer.button("Edit")).to_be_visible()
    other.page.evaluate("dispatchEvent(new Event('focus'))")
    other.button("Take the lock again").click()
    expect(other.button("Save")).to_be_enabled()
    designer.page.evaluate("dispatchEvent(new Event('focus'))")
    designer.button("Break the lock").click()
    designer.button("Break it").click()
    designer.button("Edit").click()
    rename(designer, "start", "Mine")
    designer.save()
    designer.from_menu("Stop editing")

    other.button("Take the lock again").click()
    expect(other.page.get_by_text("Version 2 was saved while you were changing version 1")).to_be_visible()
    other.button("Go on with mine").click()
    expect(other.button("Go on with mine")).to_be_hidden()
    assert by_id(other.save()["nodes"])["a"]["data"]["label"] == "Theirs"
    expect(designer.node("a")).to_contain_text("Theirs")


def test_an_import_is_repaired_in_its_report_and_on_the_canvas(designer, site):
    page, name = designer.page, f"Imported {uuid.uuid4().hex[:6]}"
    callees = [site.publish(chain(), f"{name} {word}") for word in ("one", "two")]
    calls = [node(id, "startWorkflow", {"workflowNameOrId": str(uuid.uuid4())}) for id in ("first", "second")]
    file = json.dumps(envelope(**{name: graph([trigger(), *calls], "start>first", edge("start", "second"))}))
    page.goto(f"{site.url}/admin/workflows/workflow/import/")
    page.locator("[type=file]").set_input_files({"name": "a.json", "mimeType": "", "buffer": file.encode()})
    designer.button("Preview the import").click()
    designer.button("Import 1 workflow").click()

    page.get_by_role("row").filter(has_text="first").get_by_role("combobox").select_option(callees[0])
    designer.button("Apply the choices").click()
    page.get_by_role("link", name=f"Open {name} in the designer").click()
    expect(designer.node("second")).to_contain_text("1 error")
    expect(designer.node("first")).not_to_contain_text("error")
    designer.button("Edit").click()
    expect(designer.button("Save")).to_be_visible()
    designer.button("Publish").click()
    expect(designer.button("Publish now")).to_be_disabled()
    page.get_by_role("dialog").get_by_role("button", name="second").click()
    designer.panel.locator('[data-field="config.workflowNameOrId"]').get_by_role("combobox").fill(
        f"{name} two"
    )
    designer.panel.get_by_role("option", name=f"{name} two").click()
    expect(page.get_by_text("No problems")).to_be_visible()
    designer.button("Publish").click()
    designer.button("Publish now").click()
    designer.button("Run").click()

    expect(designer.status_of("second")).to_have_text("Succeeded")
    designer.panel.get_by_role("link", name=f"{name} two").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name} two")
    expect(designer.status_of("start")).to_have_text("Succeeded")
    expect(page.get_by_role("link", name="Parent run")).to_be_visible()


def test_the_keyboard_reaches_the_canvas_without_passing_every_type(designer):
    designer.create(chain(node("first")))

    designer.press("Tab", "Enter")
    expect(designer.node("start")).to_be_focused()
    designer.button("Hide the palette").press("Enter")
    designer.press("Enter", "Tab", "ArrowDown")
    expect(designer.button("Add Event log trigger")).to_be_focused()
    designer.press("Tab")
    expect(designer.edge("start-first")).to_be_focused()


def placed(definition, **places):
    for each in definition["nodes"]:
        each["position"] = dict(zip("xy", places[each["id"]], strict=True))
    return definition


def overlap(a, b):
    return all(
        a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "width"), ("y", "height"))
    )


def test_nothing_covers_or_crosses_a_step(designer):
    empty = {"type": "comparison", "left": output_of("a"), "op": "isEmpty"}
    either = {"type": "group", "op": "OR", "children": [empty, {"type": "not", "child": empty}]}
    nodes = [trigger(), node("a"), node("between"), node("b")]
    definition = graph(nodes, "start>a", edge("a", "b", conditionExpression=either))
    designer.create(placed(definition, start=(420, 480), a=(780, 480), between=(400, 240), b=(0, 0)))
    page, corner = designer.page, designer.node("a")

    caption = page.locator('[data-edge="a-b"]')
    expect(caption).to_have_text("if output isEmpty or not (output isEmpty)")
    assert not overlap(caption.bounding_box(), designer.node("between").bounding_box())
    assert not overlap(corner.bounding_box(), page.locator(".react-flow__minimap").bounding_box())

    before = corner.bounding_box()
    corner.click(button="right")
    page.get_by_role("menuitem", name="Disable").click()
    expect(corner).to_contain_text("Disabled")
    expect(designer.panel).to_have_count(0)
    assert corner.bounding_box() == before
    corner.click()
    expect(designer.panel).to_be_visible()


def test_a_small_graph_opens_readable_at_the_selected_step(designer):
    workflow_id = designer.create(chain(*(node(name) for name in "abcdef")))
    designer.open(workflow_id, "?node=f")

    expect(designer.node("f")).to_be_in_viewport(ratio=0.99)
    assert designer.node("f").bounding_box()["width"] >= 160
    designer.button("Show everything").click()
    for name in ("start", "f"):
        expect(designer.node(name)).to_be_in_viewport(ratio=0.99)
