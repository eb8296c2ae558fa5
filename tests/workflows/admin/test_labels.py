import re
from pathlib import Path

import pytest
from django.contrib.staticfiles import finders

from tests.support.admin import find, make_workflow, text_of, workflow_url
from tests.support.definitions import chain, graph, node, trigger
from workflows.definition.catalog import catalog
from workflows.definition.labels import WITHIN, config_schema, field_label, type_label


@pytest.mark.parametrize(
    ("name", "label"), [("jsonQuery", "JSON query"), ("restApi", "REST API"), ("notOurs", "notOurs")]
)
def test_a_type_reads_as_in_the_designer(name, label):
    assert type_label(name) == label


@pytest.mark.parametrize(
    ("type_name", "path", "labels"),
    [
        ("startWorkflow", "config.workflowNameOrId", ["Workflow"]),
        ("runScript", "data.targetMachineId", ["Target machine"]),
        ("log", "config.retry.initialDelayMs", ["Retry", "Initial delay (ms)"]),
        ("log", "config.once.lookup.path", ["Once", "Lookup", "JSONPath of the result"]),
        ("decision", "config.cases[0].name", ["Cases 1", "Name"]),
        ("restApi", "config.headers.myHeader", ["Headers", "myHeader"]),
        ("notOurs", "config.someKey[1]", ["someKey[1]"]),
    ],
)
def test_a_field_reads_as_in_the_designer_as_far_as_it_is_known(type_name, path, labels):
    assert field_label(path, type_name) == WITHIN.join(labels)


def test_the_designer_has_the_icon_of_every_type():
    icons = set(re.findall(r'id="(.+?)"', Path(finders.find("designer/icons.svg")).read_text()))

    assert {config_schema(each)["x-icon"] for each in catalog.values()} | {"zap", "logs", "box"} <= icons


def test_choices_are_spelled_out_unless_they_are_names():
    def labels(type_name, key):
        return config_schema(catalog[type_name])["properties"][key].get("x-labels", {})

    assert labels("junction", "mode") == {
        "waitAll": "Wait all",
        "waitAny": "Wait any",
        "waitNofM": "Wait for N of M",
    }
    assert labels("restApi", "method") == {}


def test_problems_are_counted_and_lead_to_their_steps(operator):
    body = graph([node("inner", config={}, label="Note it")])
    steps = [
        trigger(),
        node("a&b", "startWorkflow", label="<Tell HR>"),
        node("each", "forEach", {"items": "1", "inline": body}, label="Each"),
    ]
    workflow = make_workflow(definition=graph(steps, "start>a&b", "start>each>start"), enabled=False)

    page = operator.get(workflow_url("change", workflow))

    assert text_of(page, "//*[@class='notice bad']/p") == "Fix these 2 problems before publishing"
    lines = {
        item.text_content().replace(WITHIN, " / "): item.find("a").get("href").partition("?")[2]
        for item in find(page, "//*[@class='notice bad']//li")
    }
    assert lines == {
        "<Tell HR> / Workflow: is required": "node=a%26b",
        "Each / Note it / Message: is required": "node=each",
    }
    assert text_of(page, "//*[@class='notice warning']//li/a") == "Edge from 'Each' to 'start'"


def test_the_outline_names_types_by_their_labels(viewer):
    page = viewer.get(workflow_url("change", make_workflow(definition=chain(node("note")))))

    assert find(page, "//td[@class='type']/text()") == ["Manual trigger", "Log"]
