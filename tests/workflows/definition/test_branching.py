import pytest

from tests.support.definitions import compare, edge, graph, node, output_of, trigger
from workflows.definition.validation import validate


def ok(source, target):
    return edge(source, target, f"{source}.success")


def failed(source, target):
    return edge(source, target, f"{source}.failed")


def when(source, target, text, step=None):
    return edge(source, target, compare(output_of(step or source), "==", text))


def timer(id="timer", **config):
    return node(id, "scheduleTrigger", {"cronExpression": "@daily", **config})


def found(nodes, *edges):
    problems = validate(graph(nodes, *edges)).problems
    return [(each.level.value, each.code, each.node or each.edge) for each in problems]


PARALLEL = [ok("start", "a"), ok("start", "b")]
NEEDED, WARNED = [("error", "join-required", "end")], [("warning", "any-over-parallel", "end")]


@pytest.mark.parametrize(
    ("join", "edges", "expected"),
    [
        (None, [*PARALLEL, ok("a", "end"), ok("b", "end")], []),
        (None, [*PARALLEL, edge("a", "end", "always"), ok("b", "end")], []),
        (None, [*PARALLEL, failed("a", "end"), failed("b", "end")], NEEDED),
        (None, [*PARALLEL, when("a", "end", "x"), ok("b", "end")], NEEDED),
        (None, [*PARALLEL, failed("a", "end"), edge("b", "end", disabled=True)], []),
        ("all", [*PARALLEL, failed("a", "end"), failed("b", "end")], []),
        ("any", [*PARALLEL, failed("a", "end"), failed("b", "end")], []),
        ("any", [*PARALLEL, ok("a", "end"), ok("b", "end")], WARNED),
        ("any", [ok("start", "a"), ok("a", "b"), ok("a", "end"), ok("b", "end")], WARNED),
        ("any", [ok("start", "a"), failed("a", "b"), ok("a", "end"), ok("b", "end")], []),
        ("any", [when("start", "a", "x"), when("start", "b", "y"), ok("a", "end"), ok("b", "end")], []),
        ("any", [when("start", "a", "x"), when("start", "b", "x"), ok("a", "end"), ok("b", "end")], WARNED),
        ("any", [ok("start", "a"), when("a", "b", "x"), when("a", "end", "y"), ok("b", "end")], []),
    ],
)
def test_joins(join, edges, expected):
    assert found([trigger(), node("a"), node("b"), node("end", join=join)], *edges) == expected


@pytest.mark.parametrize(("mode", "expected"), [("waitAll", NEEDED), ("waitAny", [])])
def test_a_junction_needs_join_only_where_it_waits_for_a_failure(mode, expected):
    nodes = [trigger(), node("a"), node("b"), node("end", "junction", {"mode": mode})]

    assert found(nodes, *PARALLEL, failed("a", "end"), ok("b", "end")) == expected
    assert found(nodes, *PARALLEL, when("a", "end", "x"), ok("b", "end")) == []


@pytest.mark.parametrize(
    ("condition", "method", "settings", "is_warned"),
    [
        (None, "DELETE", {}, True),
        (None, "GET", {}, False),
        (None, "DELETE", {"onError": "tolerate"}, False),
        ("always", "DELETE", {}, False),
        ("a.success", "DELETE", {}, False),
    ],
)
def test_an_effect_that_follows_a_failure_is_warned_of(condition, method, settings, is_warned):
    call = node("call", "restApi", {"url": "https://example.test", "method": method})
    nodes = [trigger(), node("a", config={"message": "a", **settings}), node("note"), call]

    problems = found(nodes, "start>a", edge("a", "note", condition), ok("note", "call"))

    assert problems == [("warning", "effect-after-failure", "a-note")] * is_warned


def test_several_triggers():
    steps = [node("a"), node("end", join="any")]
    meeting = [ok("timer", "a"), ok("a", "end"), ok("start", "end")]
    race = node("end", "junction", {"mode": "waitNofM", "requiredCount": 2})

    assert found([trigger(), timer(onlyWhenFired=True), *steps], *meeting) == []
    assert found([trigger(), timer(), *steps], *meeting) == [("warning", "partial-branch", "timer")]
    assert found([trigger(), timer(), node("a")], "timer>a") == [("warning", "idle-trigger", "start")]
    assert found([trigger(), timer(onlyWhenFired=False), node("a")], "timer>a") == []
    assert found([trigger(), timer(), race], "timer>end", "start>end") == [("warning", "unreachable", "end")]
    assert found([trigger(), node("a")], failed("start", "a")) == [("warning", "unreachable", "start-a")]


@pytest.mark.parametrize(
    ("op", "literal", "is_warned"), [("==", "007", True), ("==", "7", False), ("is", "007", False)]
)
def test_a_literal_that_only_looks_like_a_number_is_warned_of(op, literal, is_warned):
    tree = compare(output_of("start"), op, literal)
    decide = node("a", "decision", {"cases": [{"name": "it", "condition": tree}]})

    problems = found([trigger(), decide], edge("start", "a", tree))

    assert problems == [("warning", "number-as-text", place) for place in ("start-a", "a")] * is_warned
