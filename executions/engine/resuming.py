"""A run that retries another from its failed steps keeps what that one had achieved."""

from collections.abc import Mapping, Sequence
from uuid import UUID

from django.db.models import Q

from executions.activities.contract import Activity, Done
from executions.engine.step_state import StepState, from_row, shown_value
from executions.masking.results import secrets_of
from executions.models import Execution, Step
from executions.states import Status
from nodepilot.core.redaction import Redactor
from workflows.definition.parameters import in_types
from workflows.definition.sensitive import sensitive_of
from workflows.definition.values import parse


def earlier_runs(execution: Execution) -> list[UUID]:
    """The runs that it retries, the latest first."""
    found, run_id = [], execution.resumes_id
    while run_id:
        found.append(run_id)
        run_id = Execution.objects.values_list("resumes_id", flat=True).get(pk=run_id)
    return found


def achieved_steps(execution: Execution) -> dict[int, Step]:
    """By position. A step that did only part of its work is not among them."""
    if not execution.resumes_id:
        return {}
    # A step can finish its work just as it is cancelled. Only then does a cancelled one have a sealed result.
    did_its_work = Q(status=Status.SUCCEEDED) | Q(status=Status.CANCELLED) & ~Q(sealed_result="")
    rows = Step.objects.filter(did_its_work, execution__in=earlier_runs(execution), is_partial=False)
    achieved = {row.position: row for row in rows.order_by("execution__created_at")}
    for row in achieved.values():
        row.status = Status.SUCCEEDED
    return achieved


def kept_result(
    row: Step, step: StepState, activity: Activity, redactor: Redactor, secrets: set[str]
) -> Done | None:
    """None if the step should run again: it changes nothing, and what it looks at may be different now."""
    assert step.input is not None
    same_input = redactor.mask_json(parse(row.input_json or "{}")) == shown_value(step.input.config, redactor)
    if activity.reads_only(step.config) and (activity.category == "controlFlow" or not same_input):
        return None
    result = from_row(row, step.node, secrets).result
    assert result is not None
    secrets.update(secrets_of(result, sensitive_of(step.node), activity.output_types))
    return Done(
        result.output,
        in_types(result.params, activity.param_types(step.node)),
        result.data,
        result.error,
        row.trace,
        items=result.items,
        withheld=result.withheld,
        warnings=row.warnings,
    )


def link_children(
    parent: Execution, children: Sequence[Execution], plain_digests: Mapping[UUID, str]
) -> None:
    """Each child carries on from the one that the same call started before, so a loop repeats no item."""
    predecessors = Execution.objects.filter(parent__in=earlier_runs(parent)).exclude(admitted_at=None)
    for child in children:
        same_call = predecessors.filter(
            parent_position=child.parent_position,
            item_index=child.item_index,
            workflow_id=child.workflow_id,
            item_digest__in=[child.item_digest, plain_digests[child.pk]],
        )
        before = same_call.order_by("-created_at").values_list("pk", "version_id", "outcome").first()
        if before and child.parent_attempt == 1 and (before[2] == "ok" or before[1] == child.version_id):
            child.resumes_id, child.version_id = before[:2]
