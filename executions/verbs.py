"""What can be done to runs. Each verb checks permissions and writes the audit entry."""

from collections.abc import Mapping

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from executions import doorbell, lifecycle
from executions.models import DriverLease, Execution
from executions.sealing import protect_inputs
from executions.states import Status
from executions.waking import wake_driver
from nodepilot.core import audit
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from nodepilot.core.roles import require
from workflows.definition.problems import shorten
from workflows.definition.values import Json, to_text
from workflows.globals import current_globals
from workflows.models import Workflow
from workflows.verbs.locking import hold_for_editing, hold_row, locked_error
from workflows.verbs.publishing import require_runnable

LONGEST_RUN_TIMEOUT_SECONDS = 7 * 24 * 3600


def start(
    actor: User | None,
    workflow: Workflow,
    parameters: Mapping[str, Json] | None = None,
    *,
    timeout_seconds: float | None = None,
    triggered_by: str = "manual",
    draft: bool = False,
) -> Execution:
    """Store a Pending run of the published version, or of the lock owner's draft, and wake a driver."""
    require(actor, "workflows.run_workflow", "run workflows")
    execution = Execution(
        workflow=workflow, cluster=workflow.cluster, started_by=actor, triggered_by=triggered_by
    )
    if timeout_seconds and timeout_seconds > 0:
        execution.timeout_seconds = min(timeout_seconds, LONGEST_RUN_TIMEOUT_SECONDS)
    if parameters:
        inputs = read_inputs(parameters)
        execution.inputs_json, execution.sealed_inputs = protect_inputs(inputs, current_globals().redactor)
    with transaction.atomic():
        if draft:
            hold_for_editing(actor, workflow)
            require_runnable(workflow.latest, f"The draft of '{workflow.name}' cannot run")
            execution.version, execution.mode = workflow.latest, Execution.Mode.DRAFT
        elif workflow.is_enabled and workflow.published_version_id:
            execution.version_id = workflow.published_version_id
        else:
            raise Refusal(f"'{workflow.name}' is disabled. Publish or enable it first.")
        execution.wake_at = execution.created_at
        if workflow.on_limit == Workflow.OnLimit.SKIP:
            _skip_if_over_limit(execution)
        execution.save(force_insert=True)
        audit.record(actor, "workflow.run", workflow, f"run {execution.pk}")
        doorbell.ring()
        # The run is safe once stored. If the wake-up fails, the cluster finds it a moment later.
        transaction.on_commit(lambda: wake_driver(execution.cluster), robust=True)
    return execution


def read_inputs(parameters: Mapping[str, Json]) -> dict[str, str]:
    inputs = {name: to_text(value) for name, value in parameters.items()}
    for name in inputs:
        if name.startswith("__"):
            raise Refusal(f"The parameter '{shorten(name)}' starts with '__', which is reserved.")
    limit = settings.NODEPILOT_RESULT_LIMIT_BYTES
    if sum(len(name) + len(value) for name, value in inputs.items()) > limit:
        raise Refusal(f"The parameters are over the limit of {limit:,} characters.")
    return inputs


def _skip_if_over_limit(execution: Execution) -> None:
    workflow = execution.workflow
    hold_row(workflow)
    limit = workflow.max_concurrent_executions
    in_the_way = list(Execution.objects.live().filter(workflow=workflow).values_list("pk")[: limit or 0])
    if limit and len(in_the_way) >= limit:
        execution.status, execution.wake_at, execution.completed_at = Status.SKIPPED, None, timezone.now()
        execution.error_message = (
            f"Run {in_the_way[0][0]} was still going, and the limit is {limit} at a time."
        )


@transaction.atomic
def cancel(actor: User | None, execution: Execution) -> None:
    """Reaches the child runs that it waits for. A run that has ended stays as it is."""
    require(actor, "workflows.run_workflow", "cancel runs")
    run = Execution.objects.live().filter(pk=execution.pk)
    if run.exists():
        # Without this, a run whose worker died could only be cancelled by the next worker.
        lifecycle.reap(lifecycle.expired_leases().filter(pk__in=DriverLease.objects.filter(runs__in=run)))
        lifecycle.cancel_runs(run, f"Cancelled by {actor.username}." if actor else "Cancelled.")
        audit.record(actor, "run.cancel", execution.workflow, f"run {execution.pk}")


@transaction.atomic
def delete_workflow(actor: User | None, workflow: Workflow) -> None:
    """Deletes its versions and runs too."""
    require(actor, "workflows.delete_workflow", "delete workflows")
    hold_row(workflow)
    if workflow.checked_out_by_id not in (None, actor and actor.pk):
        raise locked_error(workflow)
    runs = Execution.objects.filter(workflow=workflow)
    if runs.live().exists():
        raise Conflict(f"'{workflow.name}' has runs that have not ended. Cancel them first.")
    if Execution.objects.live().filter(children__in=runs.filter(is_detached=False)).exists():
        raise Conflict(f"A run that called '{workflow.name}' has not ended. Cancel it first.")
    audit.record(actor, "workflow.delete", workflow)
    workflow.delete()
