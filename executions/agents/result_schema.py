"""JSON Schemas that results and tool arguments must fit."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from workflows.definition.patterns import PatternError, search
from workflows.definition.problems import shorten
from workflows.definition.reading import is_too_deep
from workflows.definition.values import Json, parse

_MOST_COMPLAINTS = 5


def read_schema(given: Json) -> Json:
    """Takes the schema or its text. Raises ValueError for one that could not be applied offline."""
    if isinstance(given, str):
        try:
            given = parse_json(given)
        except ValueError as error:
            raise ValueError(f"is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise ValueError("must be a JSON Schema object")
    if any(not reference.startswith("#") for reference in _references(given)):
        raise ValueError("must not refer to anything outside itself")
    try:
        from jsonschema import Draft202012Validator, SchemaError, validators
    except ImportError:
        return given  # Without the AI libraries the step cannot run, and says so.
    try:
        dialect = {"$schema": str(given.get("$schema"))}
        validators.validator_for(dialect, default=Draft202012Validator).check_schema(given)
    except SchemaError as error:
        raise ValueError(
            f"is not a JSON Schema at {error.json_path}: {shorten(error.message, 200)}"
        ) from None
    return given


def parse_json(text: str) -> Json:
    """Strict JSON, which may stand in the code fence that models like to add. Raises ValueError."""
    fenced = re.fullmatch(r"```(?:json)?(.*)```", text.strip(), re.DOTALL | re.IGNORECASE)
    try:
        value = parse(fenced[1] if fenced else text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if is_too_deep(value):
        raise ValueError("it is nested too deeply")
    return value


def misfits(value: Json, schema: Json) -> str:
    """Where the value departs from the schema; empty if nowhere."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    extend: Any = validators.extend
    dialect: Any = validators.validator_for(schema, Draft202012Validator)
    types = dialect.TYPE_CHECKER.redefine("integer", _is_integer)
    checker = extend(dialect, {"pattern": _pattern}, type_checker=types)
    complaints = []
    try:
        # An empty registry, since the default one would download what it does not know.
        for error in checker(schema, registry=Registry()).iter_errors(value):
            complaints.append(f"{shorten(error.json_path, 100)}: {shorten(error.message, 200)}")
            if len(complaints) == _MOST_COMPLAINTS:
                break
    except (Unresolvable, RecursionError):
        return "the schema has a reference that leads nowhere"
    except ArithmeticError:
        return "a number is too long to be checked against multipleOf"
    return "; ".join(complaints)


def _is_integer(checker: Any, value: Json) -> bool:
    return value == value.to_integral_value() if isinstance(value, Decimal) else type(value) is int


def _pattern(checker: Any, pattern: str, value: Json, schema: Json) -> Iterator[Exception]:
    """As the library's own keyword, but with a time limit."""
    from jsonschema import ValidationError

    try:
        if isinstance(value, str) and not search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
    except PatternError as error:
        yield ValidationError(str(error))


def _references(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        keys = ("$ref", "$dynamicRef", "$recursiveRef")
        yield from (value[key] for key in keys if isinstance(value.get(key), str))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _references(item)
