"""The base of every node type's settings, and the settings that all types share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from workflows.definition.hints import Pick, Widget
from workflows.definition.values import Json, to_text

LONGEST_TIMEOUT_SECONDS = 366 * 24 * 3600


class Verbatim:
    """Annotates a field whose templates the node type handles itself: `Annotated[str, Verbatim]`."""


@dataclass(frozen=True)
class _Shape:
    is_text: bool
    holds_texts: bool
    """It is a list or map of texts."""
    choices: Mapping[str, str]
    is_verbatim: bool
    is_secret: bool


class Settings(BaseModel):
    """Reads JSON as people write it: camelCase keys, choices in any case, "3" for 3 and 3 for "3"."""

    # A schema is built at its first use, since a process needs few of them.
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_written(cls, written: Mapping[str, Json]) -> Self:
        """The settings as a form wrote them, with no template expanded. Raises ValidationError."""
        return cls.model_validate(without_blanks(cls, written))

    @model_validator(mode="before")
    @classmethod
    def _be_lenient(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        shapes = shapes_of(cls)
        values = {}
        for key, value in given.items():
            shape = shapes.get(key)
            if shape is None or value is None:
                continue
            if shape.is_text:
                value = to_text(value)
            elif shape.holds_texts and isinstance(value, list):
                value = [to_text(item) for item in value]
            elif shape.holds_texts and isinstance(value, dict):
                value = {name: to_text(item) for name, item in value.items()}
            elif shape.choices and isinstance(value, str):
                value = shape.choices.get(value.strip().lower(), value)
            values[key] = value
        return values


@cache
def shapes_of(model: type[Settings]) -> Mapping[str, _Shape]:
    """What kind of value each JSON key of the model takes."""
    shapes = {}
    for name, info in model.model_fields.items():
        is_union = get_origin(info.annotation) in (Union, UnionType)
        kinds = [kind for kind in get_args(info.annotation) if kind is not NoneType] if is_union else []
        kind = kinds[0] if len(kinds) == 1 else info.annotation
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        shapes[info.alias or name] = _Shape(
            is_text=kind is str,
            holds_texts=kind in (list[str], dict[str, str]),
            choices={choice.lower(): choice for choice in choices},
            is_verbatim=Verbatim in info.metadata,
            is_secret=Widget("secret") in info.metadata,
        )
    return shapes


class RetryPolicy(Settings):
    max_attempts: int = Field(default=1, ge=1, le=20, description="Attempts in all, the first included.")
    backoff: Literal["fixed", "linear", "exponential"] = Field(
        default="fixed",
        description="With each retry the pause stays the same, grows by the first pause, or doubles.",
    )
    initial_delay_ms: int = Field(default=1000, ge=0, description="The pause before the first retry.")
    max_delay_ms: int = Field(default=30_000, ge=0, description="The longest pause; 0 means no cap.")
    on_unknown: bool = Field(default=False, description="Also repeat an attempt whose outcome is unknown.")

    def pause_seconds(self, retry: int) -> float:
        """The pause before retry number `retry`, counted from 1."""
        factor: int = {"fixed": 1, "linear": retry, "exponential": 2 ** (retry - 1)}[self.backoff]
        milliseconds = self.initial_delay_ms * factor
        return min(milliseconds, self.max_delay_ms or milliseconds, LONGEST_TIMEOUT_SECONDS * 1000) / 1000


class Lookup(Settings):
    activity_type: str = Field(min_length=1, description="An activity that only reads, such as `restApi`.")
    config: dict[str, Json] = Field(default={}, description="The settings of that activity.")
    target_machine_id: Annotated[str, Pick("machine")] = Field(
        default="", description="Where it runs, if not where the step does."
    )
    credential_id: Annotated[str, Pick("credential")] = Field(
        default="", description="The account to log on to that machine with."
    )
    path: str = Field(
        default="",
        title="JSONPath of the result",
        description="A JSONPath to the object in its `json`, such as `$.tasks[0]`.",
    )


class Once(Settings):
    key: str = Field(
        min_length=1,
        description="Names what the step does, such as `ticket-{{manual.id}}`. "
        "A later step with the same key does not run, and gets this one's result.",
    )
    lookup: Lookup | None = Field(
        default=None, description="Checks whether the step took effect, if that is unknown, as after a crash."
    )
    free_on_failure: bool = Field(
        default=False,
        description="A script, program or child run that fails may run again: it is safe to repeat in part.",
    )


class NodeConfig(Settings):
    timeout_seconds: float = Field(default=0, description="Time limit for one attempt; 0 or less means none.")
    retry: RetryPolicy = Field(default=RetryPolicy(), description="When to repeat a failed attempt.")
    on_error: Literal["fail", "tolerate"] = Field(
        default="fail", description="With `tolerate`, a failure makes the run partial instead of Failed."
    )
    once: Once | None = Field(default=None, description="Lets the step take effect at most once per key.")
    sensitive: Annotated[bool | list[str], Verbatim] = Field(
        default=False,
        description="Masks the result while later steps still get it: `true` for all of it, "
        "or a list of params and paths, such as `pin` or `json.user.key`.",
    )

    @property
    def time_limit(self) -> float | None:
        return min(self.timeout_seconds, LONGEST_TIMEOUT_SECONDS) if self.timeout_seconds > 0 else None


class TriggerConfig(NodeConfig):
    only_when_fired: bool = Field(
        default=True, description="Skip this trigger, and its branch, in runs that another one started."
    )


def without_blanks(model: type[Settings], config: Mapping[str, Json]) -> dict[str, Json]:
    """The keys that the model knows, less those that a form left blank.

    This happens before templates are expanded, so that a number which expands to nothing is an error.
    """
    shapes = shapes_of(model)
    return {
        key: value
        for key, value in config.items()
        if key in shapes and value is not None and (value != "" or shapes[key].is_text)
    }


def field_of(error: ErrorDetails) -> str:
    """The place of a pydantic error, as in `config.cases[2].name`."""
    parts = list(error["loc"])
    if parts and isinstance(parts[0], str) and "_" in parts[0]:
        parts[0] = to_camel(parts[0])  # An error in a key that was left out comes under its Python name.
    return "config" + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)


def message_of(error: ErrorDetails) -> str:
    """A pydantic error in our words. It never quotes the value, which may be a secret."""
    match error["type"]:
        case "missing":
            return "is required"
        case "string_too_short" if error["ctx"]["min_length"] == 1:
            return "must not be empty"
        case "model_type" | "dict_type":
            return "must be an object"
        case "int_parsing" | "int_type" | "int_from_float":
            return "must be a whole number"
        case "float_parsing" | "float_type":
            return "must be a number"
        case "bool_parsing" | "bool_type":
            return "must be true or false"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)


def describe(failure: ValidationError) -> str:
    return "; ".join(f"{field_of(error)}: {message_of(error)}" for error in failure.errors())
