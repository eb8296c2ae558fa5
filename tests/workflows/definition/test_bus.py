from decimal import Decimal

import pytest

from tests.support.definitions import graph, node, trigger
from workflows.definition.bus import DataBus
from workflows.definition.structure import read_graph
from workflows.definition.templates import TemplateError
from workflows.definition.values import StepResult, compact, parse

GRAPH = read_graph(
    graph(
        [trigger(), node("a", outputVariable="Größe"), node("skipped"), node("beside"), node("reader")],
        "start>a>skipped>reader",
        "start>beside",
    )
)
READER = GRAPH.nodes[-1]
ODD = parse('{"@odata.count": 1790000000000000002, "it\'s": [0.10, 1e-7, 1E2]}')
BUS = DataBus(
    GRAPH,
    inputs={"text": "{{globals.site}}", "doc": '{"hosts": ["x", "y"]}'},
    globals={"site": "Graz"},
    run={"id": "42"},
    results={
        1: StepResult(
            False, '{"n": 3, "no": null}', "oops", {"state": "up", "odd": ODD}, withheld={"p": "is a process"}
        ),
        3: StepResult(True),
    },
)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{a.error}}!", "oops!"),
        ("{{A.success}}", False),
        ("{{ a.json.n }}", 3),
        ("{{a.param.odd['@odata.count']}}", 1790000000000000002),
        ('{{a.param.odd["it\'s"][0]}}', Decimal("0.10")),
        ("x{{a.param.odd['it\\'s']}}", "x[0.10,0.0000001,100]"),
        ('{{a.json.no ?? "none"}}', "none"),
        ('{{a.json.absent ?? {"a":{"b":[]}}}}', {"a": {"b": []}}),
        ("{{skipped.output ?? null}}{{a.json.n ?? 0 | raw}}", "3"),
        ('{"n":{{a.json.n}}}', '{"n":3}'),
        ("{{'{{'}}a.output}}", "{{a.output}}"),
        ({"{{a.param.state}}": 1}, {"up": 1}),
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
    assert repr(BUS.expand(template, READER)) == repr(expected)


@pytest.mark.parametrize(
    "text", ["{{0}}", "{{0.5}}", "{{0:N2}}", "{{.Name}}", "{{word}}", '{{"a":{"b":1}}}', "{{ }}", "{{a.b"]
)
def test_anything_else_stays_literal(text):
    assert BUS.expand(text, READER) == text


def test_a_value_is_never_scanned_again():
    assert BUS.expand("{{manual.text}}", READER) == "{{globals.site}}"


@pytest.mark.parametrize(
    ("template", "why"),
    [
        ("{{beside.output}}", "not an ancestor"),
        ("{{globals.absent}}", "no such global"),
        ("{{skipped.output}}", "no result"),
        ("{{ghost.output}}", "no such step"),
        ("{{a.param.absent}}", "no such param"),
        ("{{manual.absent}}", "no such input"),
        ("{{a.json.absent}}", "nothing at 'absent'"),
        ("{{manual.doc.hosts[2]}}", "nothing at '2'"),
        ("{{manual.text.a}}", "not JSON"),
        ("{{a.timestamp}}", "a step has only"),
        ("{{a.output.x}}", "a step has only"),
        ("{{a}}", "a name must follow"),
        ("{{run.x}}", "a run has only"),
        ("{{a.json.@odata.count}}", "['key']"),
        ("{{a.json.first name}}", "['key']"),
        ("{{a.output | upper}}", "cannot be read"),
        ("{{a.json.no ?? none}}", "one JSON value"),
        ('{{ghost.output ?? "hides no typo"}}', "no such step"),
        ("{{a.param.p ?? 0}}", "is a process"),
    ],
)
def test_a_template_without_a_value_fails_and_says_why(template, why):
    for use in (BUS.expand, BUS.placeholders):
        with pytest.raises(TemplateError) as raised:
            use(template, READER)

        assert str(raised.value).startswith(f"Unresolved template variable(s): {template} (")
        assert why in str(raised.value)


@pytest.mark.parametrize("text", ["12345678901234567.89", "-0.000000000000000000000001", "1.50", "9" * 60])
def test_a_number_keeps_its_digits(text):
    assert compact(parse(f"[{text}]")) == f"[{text}]"


def test_a_huge_exponent_is_not_written_out():
    assert compact(parse("1e999999999")) == "1E+999999999"


@pytest.mark.parametrize("name", ["run", "manual", "globals"])
def test_a_step_may_be_named_like_a_namespace(name):
    named = read_graph(graph([trigger(name), node("reader")], f"{name}>reader"))
    bus = DataBus(named, inputs={"x": "input"}, results={0: StepResult(True, params={"x": "step"})})

    assert bus.expand(f"{{{{{name}.param.x}}}} {{{{manual.x}}}}", named.nodes[1]) == "step input"


def test_templates_cannot_multiply_a_value_without_limit():
    bus = DataBus(GRAPH, inputs={"big": "x" * 10_000_000})

    with pytest.raises(TemplateError, match="limit of 67,108,864"):
        bus.expand("{{manual.big}}" * 10_000, READER)
