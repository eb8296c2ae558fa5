"""What the activities that call other workflows share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator

from executions.activities.contract import Callee, Failure, StepContext, StepError
from executions.inputs import declared_by, dropped_by
from executions.masking.sealing import secret_inputs
from workflows.definition.parameters import InvalidInputs, Parameter, checked_inputs
from workflows.definition.problems import shorten
from workflows.definition.values import Json


def _not_reserved(name: str) -> str:
    if name.startswith("__"):
        raise ValueError("parameter names must not start with '__'")
    return name


def _none_reserved(parameters: dict[str, Json]) -> dict[str, Json]:
    return {_not_reserved(name): value for name, value in parameters.items()}


InputName = Annotated[str, AfterValidator(_not_reserved)]
Inputs = Annotated[dict[str, Json], AfterValidator(_none_reserved)]


def parameters_of_callee(callee: Callee, passed: Iterable[str], step: StepContext) -> Sequence[Parameter]:
    """Fails the step if it passes an input that is gone, since the callee would quietly do without."""
    if callee.is_body:
        return ()
    version_id = UUID(callee.version_id)
    declared, dropped = step.query(lambda: (declared_by(version_id).parameters, dropped_by(version_id)))
    if gone := [name for name in passed if name.casefold() in dropped]:
        raise StepError(
            f"The workflow '{callee.name}' was not started. It no longer has the input '{shorten(gone[0])}'. "
            f"Its inputs are: {shorten(', '.join(each.name for each in declared), 300) or 'none'}.",
            Failure.PERMANENT,
        )
    return declared


def inputs_for(
    declared: Sequence[Parameter],
    given: Mapping[str, Json],
    refused: str,
    step: StepContext,
    hidden: Collection[str] = (),
) -> dict[str, Json]:
    """In the types that the callee declares. Otherwise the step fails, with `refused` as the lead.

    The secrets in the inputs that `hidden` names are known already.
    """
    for secret in secret_inputs({name: given[name] for name in given if name not in hidden}, declared):
        step.hide(secret)
    try:
        return checked_inputs(declared, given)
    except InvalidInputs as error:
        raise StepError(f"{refused} {error}", Failure.PERMANENT) from None
