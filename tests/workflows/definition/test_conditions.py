import itertools
from decimal import Decimal

import pytest

from nodepilot.core.redaction import Redactor
from tests.support.definitions import chain, compare, node, output_of
from workflows.definition.bus import DataBus
from workflows.definition.conditions import InvalidCondition, parse
from workflows.definition.evaluation import Evaluation
from workflows.definition.structure import read_graph
from workflows.definition.values import StepResult

GRAPH = read_graph(chain(node("a", outputVariable="Alias"), node("never")))
SECRET = 'se"cret' * 50
RESULT = StepResult(
    True,
    "out",
    params={"state": "up", "disk": {"free": 8}},
    data={"rows": [{"id": 1}]},
    items=["one", "two"],
    withheld={"session": "it is not data"},
)
INPUTS = {"n": "5", "n.dotted": "whole", "item": {"kind": "A", "x y": [7]}, "key": SECRET}
BUS = DataBus(GRAPH, INPUTS, {"site": "Graz"}, results={1: RESULT})

TRUE, FALSE, UNKNOWN = compare("1", "isTrue"), compare("0", "isTrue"), compare(output_of("never"), "isEmpty")


def value(tree):
    return evaluation().holds(parse(tree, GRAPH, "it"))


def evaluation():
    return Evaluation(BUS, None, lambda value, sources: Redactor([SECRET]).mask_json(value))


def described(tree):
    each = evaluation()
    each.holds(parse(tree, GRAPH, "it"))
    return each.describe()


def given(name, **more):
    return {"kind": "variable", "source": "manual", "name": name, **more}


def group(op, *children):
    return {"type": "group", "op": op, "children": list(children)}


def negated(child, times=1):
    return child if times == 0 else {"type": "not", "child": negated(child, times - 1)}


@pytest.mark.parametrize(
    ("left", "op", "right", "expected"),
    [
        ("1.0", "==", "1", True),
        (Decimal("1E+3"), "==", "1000.00", True),
        ("1", "==", " 1 ", False),
        ("1e3", "==", "1000", False),
        ("01067", "==", 1067, False),
        ("+43", "==", "43", False),
        ("0e1", "==", "0e2", False),
        ("True", "==", True, True),
        ("FALSE", "!=", "false", False),
        (True, "==", 1, False),
        (None, "==", "", True),
        (None, "==", "null", False),
        ("{{manual.item}}", "==", {"value": {"x y": [7], "kind": "A"}}, True),
        ([1, 2], "==", [2, 1], False),
        ("1.10", "is", "1.1", False),
        ("True", "is", True, False),
        (5, "is", "5", True),
        (" +007 ", "<", "1e1", True),
        (1790000000000000002, ">", "1790000000000000001", True),
        ("2026-03-04T05:00:00+02:00", "<", "2026-03-04T04:00:00Z", True),
        ("2026-03-04T05:00:00.0000001Z", ">", "2026-03-04T05:00:00Z", True),
        ("2026-03-04 09:00", ">", "2026-03-04T08:00:00", True),
        ("2026-03-04", "<=", "2026-03-04T00:00:00+09:00", True),
        ("0001-01-01T00:00:00+01:00", "<", "9999-12-31T23:59:59-01:00", True),
        ("09:30", ">=", "09:30:00", True),
        (None, ">", 1, None),
        (["PC10"], "contains", "PC1", False),
        ([1, 2], "contains", "2", True),
        (True, "contains", "True", True),
        (True, "contains", "true", True),
        (True, "contains", "False", False),
        (False, "startsWith", "F", True),
        (False, "endsWith", "False", True),
        (True, "matches", "^True$", True),
        (False, "matches", "^True$", False),
        ([], "isEmpty", "", True),
        (0, "isEmpty", "", False),
        (False, "isEmpty", "", False),
        ([], "isTrue", "", False),
        (Decimal("0.0"), "isTrue", "", False),
        ("Off", "isFalse", "", True),
        ("False\r\n", "isFalse", "", True),
        ("yes", "isTrue", "", True),
        ("{{manual.absent ?? 0}}", "<", 1, True),
        ("x{{manual.absent}}", "!=", "y", None),
        ("1,0", "==", "1", False),
        ("1_0", "==", "10", False),
        ("NaN", "==", "NaN", True),
        ("9007199254740993", "==", "9007199254740992", False),
        ("1e99999999999999999999", "==", "1", False),
        ("a", "==", "A", False),
        ("a", "!=", "A", True),
        ("9", "<", "10", True),
        ("9x", "<", "10x", False),
        ("", "<", "1", None),
        ("", "<=", "", None),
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
        ("no", "isTrue", "", False),
        (True, "==", "true", True),
        ("{{manual.n}}", "==", 5, True),
        ("{{manual.absent}}", "startsWith", "{{manual", None),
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
        (output_of("a", "json") | {"path": "rows[0].id"}, 1),
        (output_of("a", "items") | {"path": "[1]"}, "two"),
        (output_of("a", param="disk") | {"path": "free"}, 8),
        (output_of("a", param="disk.free"), 8),
        (given("item", path="['x y'][0]"), 7),
        (given("item.kind"), "A"),
        (given("n.dotted"), "whole"),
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
        output_of("a", "json") | {"path": "rows[1]"},
        given("item.absent"),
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
        (compare(given("item", path="x y"), "isEmpty"), "it.left.path: must be text such as"),
        (compare(given("item", path=0), "isEmpty"), "it.left.path: must be text such as"),
        (compare("n/a", ">", 10), 'it: "n/a" > 10 has no answer, because text cannot be ordered against a'),
        (compare("9,5", ">=", "10"), '"9,5" >= "10" has no answer'),
        (compare("2026-03-04", "<", "04.03.2026"), "a date cannot be ordered against text"),
        (compare("2026-03-04", "<", "10:00"), "a date cannot be ordered against a time of day"),
        (compare([1], "<", [2]), "a list cannot be ordered"),
        (compare(True, ">", 0), "a boolean cannot be ordered"),
        (compare(given("key"), ">", 1), 'manual.key ("***") > 1 has no answer'),
        (compare(output_of("a", param="session"), "isEmpty"), "cannot be read: it is not data"),
        (compare("{{manual.absent}}{{a.json.@id}}", "isEmpty"), "{{a.json.@id}} cannot be read"),
        (compare(given("absent"), "==", "{{ghost.output}}"), "there is no such step"),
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


def test_an_earlier_comparison_guards_one_that_would_fail():
    assert value(group("AND", compare("n/a", "matches", r"^\d+$"), compare("n/a", ">", 10))) is False


def test_it_describes_the_values_that_it_compared():
    tree = group("OR", compare(output_of("a", param="disk.free"), ">=", 10), compare(given("x"), "isTrue"))

    assert described(tree) == (
        "a.param.disk.free (8) >= 10 is false; "
        "manual.x (no value: the run has no such input) isTrue is unknown"
    )


def test_neither_a_long_secret_nor_what_it_is_checked_against_is_described():
    assert described(compare("key: {{manual.key}}", "isEmpty")) == '"key: ***" isEmpty is false'
    assert described(compare(given("key"), "==", "right one")) == 'manual.key ("***") == "***" is false'
