from decimal import Decimal

import pytest

from tests.support.definitions import chain, node
from workflows.definition.parameters import InvalidInputs, Parameter, checked_inputs
from workflows.definition.validation import validate

SIZES = {"type": "select", "options": [1, 2, "all"]}


def read(declaration, value, **options):
    return checked_inputs([Parameter.model_validate({"name": "x", **declaration})], {"X": value}, **options)[
        "x"
    ]


@pytest.mark.parametrize(
    ("declaration", "given", "expected"),
    [
        ({}, "007", "007"),
        ({}, {"a": [True]}, '{"a":[true]}'),
        ({"type": "secret"}, 1234, "1234"),
        ({"type": "Boolean"}, "False", False),
        ({"type": "boolean", "required": True}, False, False),
        ({"type": "boolean", "default": "true"}, "", True),
        ({"type": "number"}, " 9 ", 9),
        ({"type": "number", "required": True}, 0, 0),
        ({"type": "number"}, "1790000000000000002", 1790000000000000002),
        ({"type": "number"}, "12345678901234567.89", Decimal("12345678901234567.89")),
        ({"type": "number"}, "", None),
        (SIZES, "2", 2),
        (SIZES | {"default": "none"}, "none", "none"),
        ({"type": "json"}, "[1]", "[1]"),
        ({"type": "json", "default": [1]}, None, None),
    ],
)
def test_a_value_gets_the_declared_type(declaration, given, expected):
    value = read(declaration, given)

    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("declaration", "given", "why"),
    [
        *(({"type": "number"}, each, "must be a number") for each in ("9,5", "NaN", "1_0", "٣", True, [1])),
        *(({"type": "boolean"}, each, "must be true or false") for each in ("nope", 0, [])),
        (SIZES, "ALL", "must be one of 1, 2, all"),
        ({"required": True, "default": "a"}, " ", "is required"),
    ],
)
def test_a_wrong_value_is_refused_by_name(declaration, given, why):
    with pytest.raises(InvalidInputs, match=f"The input 'x' {why}"):
        read(declaration, given)


def test_json_that_a_person_types_is_read_as_json():
    assert read({"type": "json"}, '[1, "a"]', is_text=True) == [1, "a"]
    with pytest.raises(InvalidInputs, match="must be JSON"):
        read({"type": "json"}, "[1,", is_text=True)


def test_two_spellings_of_one_name_are_refused():
    with pytest.raises(InvalidInputs, match="'host' is given twice"):
        checked_inputs([Parameter(name="host")], {"host": "a", "HOST": "b"})


def test_a_default_of_the_wrong_type_is_an_error_and_an_unknown_type_a_warning():
    declared = [{"name": "n", "type": "number", "default": "many"}, {"name": "at", "type": "date"}]

    report = validate(chain(node("start", "manualTrigger", {"parameters": declared})))

    assert [each.message for each in report.errors] == [
        "the default of 'n' must be a number, such as 3 or 2.5"
    ]
    assert [each.code for each in report.warnings] == ["unknown-input-type"]
