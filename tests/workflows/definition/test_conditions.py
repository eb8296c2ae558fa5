import itertools

import pytest

from tests.support.definitions import chain, compare, node, output_of
from workflows.definition.bus import DataBus
from workflows.definition.conditions import InvalidCondition, evaluate, parse
from workflows.definition.structure import read_graph
from workflows.definition.values import StepResult

GRAPH = read_graph(chain(node("a", outputVariable="Alias"), node("never")))
BUS = DataBus(
    GRAPH, {"n": "5"}, {"site": "Graz"}, results={1: StepResult(True, "out", params={"state": "up"})}
)

TRUE, FALSE, UNKNOWN = compare("1", "isTrue"), compare("0", "isTrue"), compare(output_of("never"), "isEmpty")


def value(tree):
    return evaluate(parse(tree, GRAPH, "it"), BUS)


def group(op, *children):
    return {"type": "group", "op": op, "children": list(children)}


def negated(child, times=1):
    return child if times == 0 else {"type": "not", "child": negated(child, times - 1)}


@pytest.mark.parametrize(
    ("left", "op", "right", "expected"),
    [
        ("1.0", "==", " 1 ", True),
        ("1e3", "==", "1000", True),
        ("1,0", "==", "1", False),
        ("1_0", "==", "10", False),
        ("NaN", "==", "NaN", True),
        ("9007199254740993", "==", "9007199254740992", False),
        ("1e99999999999999999999", "==", "1", False),
        ("a", "==", "A", False),
        ("a", "!=", "A", True),
        ("9", "<", "10", True),
        ("9x", "<", "10x", False),
        ("", "<", "1", False),
        ("", "<=", "", False),
        ("B", "<", "a", True),
        ("😀", "<", "\uffff", True),
        ("-1", ">=", "-1.0", True),
        ("2", ">", "2", False),
        ("abc", "contains", "B", False),
        ("abc", "startsWith", "ab", True),
        ("abc", "endsWith", "bc", True),
        ("x WIN-01 y", "matches", r"WIN-\d{2}", True),
        ("abab", "matches", r"^(?<pair>ab)\k<pair>\z", True),
        ("ab\n", "matches", r"(?'n'b)\Z", True),
        (" ", "isEmpty", "", False),
        ("", "isNotEmpty", "", False),
        ("FALSE", "isFalse", "", True),
        ("no", "isTrue", "", True),
        (True, "==", "true", True),
        ("{{manual.n}}", "==", 5, True),
        ("{{manual.absent}}", "startsWith", "{{manual", True),
    ],
)
def test_operators(left, op, right, expected):
    assert value(compare(left, op, right)) is expected


@pytest.mark.parametrize(
    ("operand", "expected"),
    [
        (output_of("a"), "out"),
        (output_of("ALIAS", "success"), "true"),
        (output_of("a", "error"), ""),
        (output_of("a", param="State"), "up"),
        ({"kind": "variable", "source": "global", "name": "site"}, "Graz"),
        ({"kind": "variable", "source": "manual", "name": "n"}, "5"),
    ],
)
def test_variables(operand, expected):
    assert value(compare(operand, "==", expected)) is True


@pytest.mark.parametrize("op", ["==", "!=", "<", "contains", "matches", "isEmpty", "isFalse"])
@pytest.mark.parametrize(
    "missing",
    [
        output_of("never"),
        output_of("a", param="absent"),
        {"kind": "variable", "source": "global", "name": "absent"},
        {"kind": "variable", "source": "manual", "name": "absent"},
    ],
)
def test_a_missing_value_is_unknown_and_stays_so_under_not(missing, op):
    assert value(compare(missing, op, "")) is None
    assert value(negated(compare(missing, op, ""))) is None


def test_groups_follow_three_valued_logic():
    rank = {False: 0, None: 1, True: 2}
    for children in itertools.product([TRUE, FALSE, UNKNOWN], repeat=3):
        values = [value(child) for child in children]
        assert value(group("and", *children)) is min(values, key=rank.get)
        assert value(group("OR", *children)) is max(values, key=rank.get)
    assert (value(group("AND")), value(group("OR"))) == (True, False)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({}, "it.type: is required"),
        ("a.success", "it: must be an object"),
        ({"type": "not"}, "it.child: is required"),
        ({"type": "group", "op": "AND", "items": []}, "it.children: must be an array"),
        (group("XOR"), "it.op: 'XOR' is unknown"),
        (group("OR", TRUE, compare("a", "like", "b")), "it.children[1].op: 'like' is unknown"),
        ({"type": "comparison", "op": "==", "left": {"value": 1}}, "it.right: is required"),
        (compare({"stepId": "a"}, "isEmpty"), "it.left.kind: is required"),
        (compare(output_of("ghost"), "isEmpty"), "it.left.stepId: there is no step 'ghost'"),
        (compare(output_of("a", "colour"), "isEmpty"), "it.left.field: 'colour' is unknown"),
        (compare(output_of("a", "param"), "isEmpty"), "it.left.paramName: is required"),
        (negated(TRUE, 20), "limit of 20 levels"),
        (group("AND", *[TRUE] * 200), "200 parts"),
        (compare("a", "matches", "("), "not a valid regular expression"),
        (compare("a", "matches", "(?a)(?u)x"), "not a valid regular expression"),
        (compare("a", "matches", "(?V0)(?V1)x"), "not a valid regular expression"),
        (compare("a", "matches", "a" * 2049), "limit of 2,048"),
        (compare("a" * 1_048_577, "matches", "a"), "limit of 1,048,576"),
        (compare("a", "matches", "((a{1000}){1000}){1000}"), "counted repeats"),
        (compare("a" * 60 + "!", "matches", "^(a|aa)+$"), "limit of 200 ms"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_invalid_condition_names_its_place(tree, message):
    with pytest.raises(InvalidCondition) as raised:
        value(tree)

    assert message in str(raised.value)


def test_the_limits_themselves_are_allowed():
    assert value(negated(FALSE, 19)) is True
    assert value(group("AND", *[TRUE] * 199)) is True
