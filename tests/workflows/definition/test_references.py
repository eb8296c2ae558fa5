import pytest

from tests.support.definitions import chain, compare, edge, graph, node, trigger
from workflows.definition.validation import validate


def says(text, id="say"):
    return node(id, "log", {"message": text})


def loop(text, **config):
    return node("each", "forEach", {"items": "[1]", "inline": graph([says(text)]), **config})


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (chain(node("fetch"), says("{{fetsh.output}}")), "names no step; did you mean 'fetch'?"),
        (chain(says("{{later.output}}"), node("later")), "not an ancestor of 'say'"),
        (chain(says('{{ghost.output ?? ""}}')), "names no step"),
        (chain(says("{{start.time}}")), "a step has only"),
        (chain(says("{{start.json.first name}}")), "cannot be read"),
        (chain(loop("{{ghost.output}}")), "names no step"),
        (graph([trigger(), node("a")], edge("start", "a", compare("{{start.tme}}", "isTrue"))), "only"),
    ],
)
def test_a_template_that_can_never_have_a_value_blocks_publishing(definition, message):
    (error,) = validate(definition).errors

    assert message in error.message


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (chain(trigger(server=""), says("{{manual.servr}}")), "no input that the workflow declares; did you"),
        (chain(node("a"), node("off", disabled=True), node("b"), says("{{a.output}}")), "not an ancestor"),
        (chain(loop("{{manual.item}}", itemParameterName="pc")), "neither a loop's item nor an input"),
        (graph([trigger(), node("a")], edge("start", "a", compare("{{globals.x}}", "isTrue"))), "no global"),
    ],
)
def test_a_name_that_nothing_declares_is_warned_of(definition, message):
    report = validate(definition, global_names=[])

    assert (report.errors, message in report.warnings[-1].message) == ([], True)


@pytest.mark.parametrize(
    "definition",
    [
        chain(says("{{manual.anything}}")),
        chain(trigger(server=""), says("{{manual.SERVER}} {{manual.other ?? 0}} {{globals.x ?? 0}}")),
        chain(
            trigger(server=""),
            loop("{{manual.pc}} {{manual.index}} {{manual.server}}", itemParameterName="pc"),
        ),
        chain(node("say", "log", {"message": "{{0}} {{.Name}} {{'{{'}}a.b}}", "_note": "{{was.here}}"})),
    ],
)
def test_what_may_have_a_value_is_no_problem(definition):
    assert validate(definition, global_names=[]).problems == []
