import copy
import random

import pytest

from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from workflows.definition.catalog import Catalog, catalog
from workflows.definition.config import RetryPolicy
from workflows.definition.validation import validate


def nested(depth):
    return [] if depth == 1 else [nested(depth - 1)]


def only(problems):
    assert len(problems) == 1, problems
    return str(problems[0])


def ids(each):
    return each if isinstance(each, str) else ""


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ([], "A definition must be an object with 'nodes' and 'edges'."),
        ({"edges": []}, "nodes: is required"),
        ({"nodes": {}}, "nodes: must be an array"),
        (graph([None]), "nodes[0]: must be an object"),
        (graph([{"id": " ", "data": {}}]), "nodes[0].id: must be text that is not empty"),
        (graph([{"id": "a"}]), "node 'a', data: is required"),
        (graph([node("a", config=[1])]), "node 'a', data.config: must be an object"),
        (graph([node("a", disabled="yes")]), "node 'a', data.disabled: must be true or false"),
        (graph([node("a"), node("a")]), "node 'a': duplicate id, used by both nodes[0] and nodes[1]"),
        (graph([node("a")], "a>b"), "edge 'a-b', target: there is no node 'b'"),
        (
            graph([node("a"), node("b")], "a>b", edge("a", "b") | {"id": "twin"}),
            "edge 'twin': joins the same nodes as edge 'a-b'",
        ),
        (
            graph([trigger(), node("a")], edge("start", "a", "start.param.x == 1")),
            "edge 'start-a', data.condition: must be <step>.success or <step>.failed, or always",
        ),
        (
            graph([trigger(), node("a")], edge("start", "a", "ghost.failed")),
            "edge 'start-a', data.condition: there is no step 'ghost'",
        ),
        (graph([node(f"n{n}") for n in range(2001)]), "nodes: has 2,001 entries; the limit is 2,000"),
        ({"nodes": [], "_": nested(64)}, "The JSON is nested too deeply; the limit is 64 levels."),
        ({"nodes": [], "_": "x" * 5_300_000}, "The definition has 5,300,019 bytes; the limit is 5 MiB."),
        (
            {"nodes": [], "_": float("nan")},
            "The definition holds NaN or Infinity, which JSON does not allow.",
        ),
    ],
    ids=ids,
)
def test_a_broken_definition_gets_one_message_with_its_place(definition, message):
    assert only(validate(definition).broken) == message


def test_the_limits_themselves_are_allowed():
    assert validate(chain(*(node(f"n{n}") for n in range(1999))) | {"_": nested(63)}).problems == []


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (node("a", "dealy"), "data.activityType: unknown type 'dealy'; did you mean 'delay'?"),
        (node("a", "log", {}), "config.message: is required"),
        (
            node("a", "log", {"message": "***"}),
            "config.message: was masked by the export; enter its real value",
        ),
        (node("a", "delay", {"seconds": "soon"}), "config.seconds: must be a number"),
        (
            node("a", "forEach", {"items": "a", "childWorkflowNameOrId": "x", "maxParallelism": 65}),
            "config.maxParallelism: must be less than or equal to 64",
        ),
        (
            node("a", "delay", {"retry": {"maxAttempts": 21}}),
            "config.retry.maxAttempts: must be less than or equal to 20",
        ),
        (
            node("a", "junction", {"mode": "waitSome"}),
            "config.mode: must be 'waitAll', 'waitAny' or 'waitNofM'",
        ),
        (
            node("a", "junction", {"requiredCount": "{{manual.n}}"}),
            "config.requiredCount: cannot be a template",
        ),
        (
            node("a", "generateText", {"mode": "custom"}),
            "config: customCharset is required for the mode custom",
        ),
        (
            node("a", "startWorkflow", {"workflowNameOrId": "x", "parameters": {"__a": 1}}),
            "config.parameters: parameter names must not",
        ),
        (
            node(
                "a",
                "decision",
                {"cases": [{"name": "x", "condition": compare(output_of("ghost"), "isEmpty")}]},
            ),
            "config.cases[0].condition.left.stepId: there is no step",
        ),
    ],
    ids=ids,
)
def test_a_bad_config_can_be_saved_but_blocks_publishing_unless_the_node_is_disabled(step, message):
    report = validate(chain(step))

    assert report.broken == []
    assert only(report.errors).startswith(f"node 'a', {message}")
    assert validate(chain(step | {"data": step["data"] | {"disabled": True}})).problems == []


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (graph([node("a")]), "There is no enabled trigger"),
        (graph([trigger(), node("a")]), "node 'a': no active edge leads here"),
        (graph([trigger(), node("a")], "start>a>start"), "edge 'a-start': leads into a trigger"),
        (
            chain(node("a", "delay", {"secnds": 1})),
            "node 'a', config.secnds: unknown key, which is ignored; did you mean 'seconds'?",
        ),
        (chain(node("a", "log", {"message": "{{globals.absent}}"})), "{{globals.absent}} names no global"),
        (
            chain(node("a", "decision"), node("b", "log", {"message": "{{a.param.caseName}}"})),
            "is not an output of decision",
        ),
        (
            chain(node("a", outputVariable="x"), node("b", outputVariable="x")),
            "node 'b', data.outputVariable: also names node 'a'",
        ),
        (chain(node("a", "junction", {"mode": "waitNofM", "requiredCount": 2})), "always skipped"),
    ],
    ids=ids,
)
def test_doubts_are_warnings(definition, message):
    report = validate(definition, global_names=[])

    assert report.errors == []
    assert message in only(report.warnings)


def test_templates_numeric_text_blanks_and_comments_are_fine():
    config = {
        "seconds": "{{manual.n}}",
        "timeoutSeconds": "",
        "retry": {"maxAttempts": "3"},
        "onError": None,
        "_note": 1,
    }

    assert validate(chain(node("a", "delay", config))).problems == []


def test_old_files_name_the_type_in_the_node_itself():
    assert validate(graph([trigger(), {"id": "j", "type": "junction", "data": {}}], "start>j")).problems == []


def test_no_value_in_any_place_makes_validation_crash():
    steps = [
        node(name, name, {info.alias: "1" for info in each.Config.model_fields.values()})
        for name, each in catalog.items()
    ]
    whole = graph(
        steps,
        edge(
            "log",
            "delay",
            {"type": "group", "op": "OR", "children": [compare(output_of("log"), "matches", "a")]},
        ),
    )
    oddities = [
        None,
        True,
        -1,
        1e300,
        "",
        "\0\udc80",
        "{{a.output}}",
        [],
        [[]],
        [{"name": {}}],
        {},
        {"type": []},
    ]
    chance = random.Random(0)
    refused = 0
    for _ in range(1500):
        definition = container = copy.deepcopy(whole)
        while True:
            key = chance.choice(list(container) if isinstance(container, dict) else range(len(container)))
            if not (container[key] and isinstance(container[key], dict | list)) or chance.random() < 0.1:
                break
            container = container[key]
        container[key] = chance.choice(oddities)
        refused += bool(validate(definition).broken)
    assert 0 < refused < 1500


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, [1, 1, 1, 1]),
        ({"backoff": "Linear"}, [1, 2, 3, 4]),
        ({"backoff": "exponential", "initialDelayMs": 5000}, [5, 10, 20, 30]),
        ({"backoff": "exponential", "initialDelayMs": 5000, "maxDelayMs": 0}, [5, 10, 20, 40]),
    ],
)
def test_backoff(policy, expected):
    assert [RetryPolicy.model_validate(policy).pause_seconds(retry) for retry in (1, 2, 3, 4)] == expected


def test_a_type_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="'log' is registered twice"):
        Catalog(catalog.values()).register(type(catalog["log"]))


def test_a_cycle_blocks_publishing():
    assert "node 'a': is on a cycle" in only(validate(graph([trigger(), node("a")], "start>a>a")).errors)
