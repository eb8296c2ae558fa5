import pytest

from tests.support.definitions import graph, node, trigger
from workflows.definition.bus import DataBus
from workflows.definition.structure import read_graph
from workflows.definition.templates import TemplateError
from workflows.definition.values import StepResult

GRAPH = read_graph(
    graph(
        [trigger(), node("a", outputVariable="Größe"), node("skipped"), node("beside"), node("reader")],
        "start>a>skipped>reader",
        "start>beside",
    )
)
READER = GRAPH.nodes[-1]
BUS = DataBus(
    GRAPH,
    inputs={"text": "{{globals.site}}", "doc": '{"hosts": ["x", "y"]}'},
    globals={"site": "Graz"},
    run={"id": "42"},
    results={1: StepResult(False, '{"n": 3, "no": null}', "oops", {"state": "up"}), 3: StepResult(True)},
)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{a.error}}!", "oops!"),
        ("{{A.success}}", "false"),
        ("{{größe.param.State}}", "up"),
        ("{{globals.site}} {{run.id}}", "Graz 42"),
        ("{{a.json.n}}", 3),
        ("{{a.json}}", {"n": 3, "no": None}),
        ("n={{a.json.n}}{{a.json.no}}", "n=3"),
        ("{{manual.doc.hosts}}", ["x", "y"]),
        ("{{manual.doc.hosts[1]}}", "y"),
        ({"deep": [{"er": "{{a.param.state}}"}, 1]}, {"deep": [{"er": "up"}, 1]}),
    ],
)
def test_templates_expand(template, expected):
    assert BUS.expand(template, READER) == expected


@pytest.mark.parametrize(
    "text", ["{{a.timestamp}}", "{{trigger.x}}", "{{ a.output }}", "{{a}}", "{{a.output.x}}", "{{run.x}}"]
)
def test_anything_else_stays_literal(text):
    assert BUS.expand(text, READER) == text


def test_a_value_is_never_scanned_again():
    assert BUS.expand("{{manual.text}}", READER) == "{{globals.site}}"


@pytest.mark.parametrize(
    ("template", "why", "fails_scripts"),
    [
        ("{{beside.output}}", "not an ancestor", True),
        ("{{globals.absent}}", "no such global", True),
        ("{{skipped.output}}", "no result", False),
        ("{{ghost.output}}", "no such step", False),
        ("{{a.param.absent}}", "no such param", False),
        ("{{manual.absent}}", "no such input", False),
        ("{{a.json.absent}}", "nothing at 'absent'", False),
        ("{{manual.doc.hosts[2]}}", "nothing at '2'", False),
        ("{{manual.text.a}}", "not JSON", False),
    ],
)
def test_a_miss_says_why_and_scripts_keep_most_as_text(template, why, fails_scripts):
    with pytest.raises(TemplateError) as raised:
        BUS.expand(template, READER)
    assert str(raised.value).startswith(f"Unresolved template variable(s): {template} (")
    assert why in str(raised.value)

    if fails_scripts:
        with pytest.raises(TemplateError):
            BUS.placeholders(template, READER)
    else:
        assert BUS.placeholders(template, READER) == []


@pytest.mark.parametrize("name", ["run", "manual", "globals"])
def test_a_step_may_be_named_like_a_namespace(name):
    named = read_graph(graph([trigger(name), node("reader")], f"{name}>reader"))
    bus = DataBus(named, inputs={"x": "input"}, results={0: StepResult(True, params={"x": "step"})})

    assert bus.expand(f"{{{{{name}.param.x}}}} {{{{manual.x}}}}", named.nodes[1]) == "step input"


def test_templates_cannot_multiply_a_value_without_limit():
    bus = DataBus(GRAPH, inputs={"big": "x" * 10_000_000})

    with pytest.raises(TemplateError, match="limit of 67,108,864"):
        bus.expand("{{manual.big}}" * 10_000, READER)
