"""The inputs that a workflow's manual triggers declare, and the check of what a caller gives for them."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Literal, cast, get_args

from pydantic import Field, ValidationError, ValidationInfo, field_validator

from workflows.definition.config import Settings, without_blanks
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When, Widget
from workflows.definition.problems import shorten
from workflows.definition.secret_names import is_secret_name
from workflows.definition.values import MISSING, Json, parse_or_missing, to_text

InputType = Literal["string", "number", "boolean", "select", "secret", "json"]

_TYPES = {name: name for name in get_args(InputType)}
_TYPES |= {"int": "number", "integer": "number", "bool": "boolean", "password": "secret"}
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,9})?")
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_MOST_NAMED = 20


class Parameter(Settings):
    name: str = Field(min_length=1, description="Steps read it as `{{manual.NAME}}`.")
    type: InputType = Field(default="string", description="A start with a value of another type is refused.")
    required: bool = Field(default=False, description="A start without a value is refused.")
    default: Annotated[Json, Widget("inputDefault")] = Field(
        default=None, description="Used when the caller leaves it out."
    )
    description: str = Field(default="", description="Shown in the run form.")
    options: Annotated[list[str | bool | int | Decimal], When("type", "select")] = Field(
        default=[], description="The choices of a select."
    )

    @field_validator("type", mode="before")
    @classmethod
    def _known_or_text(cls, written: Json) -> str:
        return input_type(written) or "string"

    @field_validator("default")
    @classmethod
    def _in_its_type(cls, default: Json, info: ValidationInfo) -> Json:
        kind = info.data.get("type")
        if kind in ("string", "secret"):
            return to_text(default)
        if kind == "json" and isinstance(default, str) and (read := parse_or_missing(default)) is not MISSING:
            return read
        return None if _is_blank(default) else from_text(default, kind)

    @property
    def choices(self) -> list[Json]:
        """The default is always one. Without any, every text will do."""
        if self.type != "select" or not self.options:
            return []
        is_listed = self.default is None or to_text(self.default) in map(to_text, self.options)
        return [*([] if is_listed else [self.default]), *self.options]

    @property
    def left_out(self) -> Json:
        """The trigger's param if the caller gives nothing."""
        return to_text(self.default) if self.type in ("string", "secret") else self.default

    def read(self, value: Json) -> Json:
        """The value in this input's type. The ValueError never quotes it, since it may be a secret."""
        if self.type in ("string", "secret"):
            value = to_text(value)
        elif self.type != "json":
            value = self.default if _is_blank(value) else value
            value = value if value is None else self._read_scalar(value)
        if self.required and _is_blank(value):
            raise ValueError("is required")
        return value

    def _read_scalar(self, value: Json) -> Json:
        if self.type == "boolean":
            if (word := to_text(value).strip().lower()) not in ("true", "false"):
                raise ValueError("must be true or false")
            return word == "true"
        if self.type == "number":
            if isinstance(number := from_text(to_text(value), "number"), str):
                raise ValueError("must be a number, such as 3 or 2.5")
            return number
        choices = {to_text(each): each for each in self.choices}
        if choices and to_text(value) not in choices:
            raise ValueError(f"must be one of {shorten(', '.join(choices), 300)}")
        return choices.get(to_text(value), to_text(value))


class InvalidInputs(ValueError):
    def __init__(self, reasons: Mapping[str, str]) -> None:
        self.reasons = reasons
        named = [f"The input '{shorten(name)}' {why}." for name, why in reasons.items()]
        more = [f"{len(named) - _MOST_NAMED} more are wrong."] if len(named) > _MOST_NAMED else []
        super().__init__(" ".join(named[:_MOST_NAMED] + more))


def checked_inputs(
    declared: Sequence[Parameter],
    given: Mapping[str, Json],
    *,
    takes_undeclared: Callable[[str], bool] = lambda name: True,
    is_text: bool = False,
) -> dict[str, Json]:
    """What was given, in the declared types and under the declared names. Raises InvalidInputs.

    With `is_text` the values come from a form or a command line, where JSON can only be written as text.
    """
    exact = {each.name: each for each in declared}
    folded = {each.name.casefold(): each for each in reversed(declared)}
    inputs: dict[str, Json] = {}
    reasons: dict[str, str] = {}
    for name, value in given.items():
        parameter = exact.get(name) or folded.get(name.casefold())
        if parameter is None:
            inputs[name] = value
            if declared and not takes_undeclared(name):
                reasons[name] = (
                    f"is not among the workflow's inputs, which are {shorten(', '.join(exact), 300)}"
                )
        elif parameter.name in inputs:
            reasons[parameter.name] = "is given twice"
        else:
            try:
                typed = _written_json(value, parameter) if is_text and parameter.type == "json" else value
                inputs[parameter.name] = parameter.read(typed)
            except ValueError as error:
                reasons[parameter.name] = str(error)
    for each in declared:
        if each.name not in inputs and each.name not in reasons:
            try:
                each.read(each.default)
            except ValueError as error:
                reasons[each.name] = str(error) if _is_blank(each.default) else f"has a default that {error}"
    if reasons:
        raise InvalidInputs(reasons)
    return inputs


def _written_json(text: str, parameter: Parameter) -> Json:
    value = parse_or_missing(text) if text.strip() else parameter.default
    if value is MISSING:
        raise ValueError('must be JSON, such as [1, 2], {"a": 1} or "text"')
    return value


def _is_blank(value: Json) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def input_type(written: Json) -> InputType | None:
    return cast(InputType | None, _TYPES.get(to_text(written).strip().lower()))


def from_text(value: Json, kind: str | None) -> Json:
    """Text that spells a value of this kind becomes that value. Everything else stays as it is."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if kind == "boolean":
        return _BOOLEANS.get(text.lower(), value)
    if kind == "number" and _NUMBER.fullmatch(text):
        with suppress(ValueError):
            return int(text)
        return Decimal(text)
    if kind in ("list", "object"):
        read = parse_or_missing(text)
        return read if isinstance(read, list if kind == "list" else dict) else value
    return value


def in_types(values: Mapping[str, Json], kinds: Mapping[str, str]) -> dict[str, Json]:
    """For values that may be text: those of another trigger, or those that an earlier release stored."""
    folded = {name.casefold(): kind for name, kind in kinds.items()}
    return {
        name: from_text(value, kinds.get(name) or folded.get(name.casefold()))
        for name, value in values.items()
    }


def supplied_inputs(declared: Sequence[Parameter], given: Mapping[str, Json]) -> dict[str, Json]:
    """As `checked_inputs`, for another trigger, which need not supply all and may have only text."""
    names = {name.casefold() for name in given}
    supplied = [each for each in declared if each.name.casefold() in names]
    return checked_inputs(supplied, in_types(given, {each.name: each.type for each in supplied}))


def is_secret_input(parameter: Parameter) -> bool:
    """Forms show neither its value nor its default."""
    return parameter.type == "secret" or (parameter.type == "string" and is_secret_name(parameter.name))


def parameters_of(node: Node) -> list[Parameter]:
    """The valid declarations. Validation reports the others."""
    declared = node.config.get("parameters")
    parameters = []
    for entry in declared if isinstance(declared, list) else ():
        try:
            if isinstance(entry, dict):
                # An empty default is one, unlike other blank fields.
                default = {"default": entry.get("default")}
                parameters.append(Parameter.model_validate(without_blanks(Parameter, entry) | default))
        except ValidationError:
            continue
    return parameters


def declared_parameters(graph: Graph) -> list[Parameter]:
    """Of all enabled manual triggers. The first declaration of a name wins, and any can require it."""
    by_name: dict[str, Parameter] = {}
    for node in graph.manual_triggers:
        for parameter in parameters_of(node):
            first = by_name.setdefault(parameter.name, parameter)
            if parameter.required and not first.required:
                by_name[parameter.name] = first.model_copy(update={"required": True})
    return list(by_name.values())


def trigger_text(graph: Graph, key: Literal["title", "description"]) -> str:
    """What the author tells the person who starts a run, from the first manual trigger that says it."""
    return next(filter(None, (to_text(node.config.get(key)) for node in graph.manual_triggers)), "")
