"""What a tool is, and how a call of it can end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from executions.activities.contract import ChildCall
from executions.connectors.stopping import StopToken
from workflows.definition.config import message_of
from workflows.definition.values import Json

MOST_OUTPUT_CHARACTERS = 16_000
MARGIN = 4096
"""How much is fetched on either side of a cut, so that a secret which lies across it is still masked."""


class Refused(Exception):
    """The call asks for something that the agent may not do. Nothing was done."""


class ToolFailed(Exception):
    """The call was allowed, but did not work. The model is told, and may try something else."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Json]
    call: Callable[[dict[str, Json], StopToken], str | ChildCall]
    """Returns the text for the model, or a run whose result will be that."""
    seconds: float | None = 120
    """The time limit of one call. None leaves only the step's."""


class Arguments(BaseModel):
    """A tool's arguments. The docstring is what the model is told about the tool."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True)


Given = TypeVar("Given", bound=Arguments)


def read_arguments(model: type[Given], arguments: Json) -> Given:
    try:
        return model.model_validate(arguments)
    except ValidationError as failure:
        problems = (f"{'.'.join(map(str, each['loc']))}: {message_of(each)}" for each in failure.errors())
        raise Refused(f"the arguments do not fit ({'; '.join(problems)}).") from None


def schema_of(model: type[Arguments]) -> dict[str, Json]:
    """Without references, which some local servers do not pass on to the model."""
    schema = model.model_json_schema()

    def inlined(value: Json) -> Json:
        if not isinstance(value, dict):
            return value
        if "$ref" in value:
            return inlined(schema["$defs"][value["$ref"].rpartition("/")[2]])
        return {key: inlined(item) for key, item in value.items() if key not in ("$defs", "title")}

    return {key: value for key, value in inlined(schema).items() if key != "description"}


def make_tool(
    name: str,
    model: type[Given],
    function: Callable[[Given, StopToken], str | ChildCall],
    reach: str = "",
    **options: Any,
) -> Tool:
    """`reach` tells the model what this agent's copy of the tool is limited to."""
    return Tool(
        name,
        f"{' '.join((model.__doc__ or '').split())} {reach}".strip(),
        schema_of(model),
        lambda arguments, stop: function(read_arguments(model, arguments), stop),
        **options,
    )
