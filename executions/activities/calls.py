"""What the activities that call other workflows share."""

from typing import Annotated

from pydantic import AfterValidator

from workflows.definition.values import Json, to_text


def _not_reserved(name: str) -> str:
    if name.startswith("__"):
        raise ValueError("parameter names must not start with '__'")
    return name


def _as_inputs(parameters: dict[str, Json]) -> dict[str, Json]:
    return {_not_reserved(name): to_text(value) for name, value in parameters.items()}


InputName = Annotated[str, AfterValidator(_not_reserved)]
Inputs = Annotated[dict[str, Json], AfterValidator(_as_inputs)]
