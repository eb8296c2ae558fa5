"""What the activities that call other workflows share."""

from collections.abc import Mapping, Sequence
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator

from executions.activities.contract import Callee, Failure, StepContext, StepError
from executions.inputs import declared_by
from executions.masking.sealing import secret_inputs
from workflows.definition.parameters import InvalidInputs, Parameter, checked_inputs
from workflows.definition.values import Json


def _not_reserved(name: str) -> str:
    if name.startswith("__"):
        raise ValueError("parameter names must not start with '__'")
    return name


def _none_reserved(parameters: dict[str, Json]) -> dict[str, Json]:
    return {_not_reserved(name): value for name, value in parameters.items()}


InputName = Annotated[str, AfterValidator(_not_reserved)]
Inputs = Annotated[dict[str, Json], AfterValidator(_none_reserved)]


def parameters_of_callee(callee: Callee, step: StepContext) -> Sequence[Parameter]:
    return () if callee.is_body else step.query(lambda: declared_by(UUID(callee.version_id)).parameters)


def inputs_for(
    declared: Sequence[Parameter], given: Mapping[str, Json], refused: str, step: StepContext
) -> dict[str, Json]:
    """In the types that the callee declares. Otherwise the step fails, with `refused` as the lead."""
    for secret in secret_inputs(given, declared):
        step.hide(secret)
    try:
        return checked_inputs(declared, given)
    except InvalidInputs as error:
        raise StepError(f"{refused} {error}", Failure.PERMANENT) from None
