"""What can be done to runs. Each verb checks permissions and writes the audit entry."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import count

from django.db import transaction
from django.db.models import Q, QuerySet

from executions.engine.slots import lane_of
from executions.engine.storage import deleting, events, lifecycle
from executions.engine.storage.waking import wake_on_commit
from executions.inputs import check_names_and_size, declared_by
from executions.masking.named import named_secrets
from executions.masking.results import secrets_of
from executions.masking.sealing import protect_inputs, seal_with
from executions.models import Execution
from executions.overlap import Overlap, give_way, is_folded
from nodepilot.core import audit, quick_sql
from nodepilot.core.bulk import let_others_write, noting_the_wait
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from nodepilot.core.redaction import Redactor
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS
from workflows.definition.parameters import InvalidInputs, supplied_inputs
from workflows.definition.sensitive import sensitive_of
from workflows.definition.values import Json, StepResult
from workflows.dependencies.guard import require_unused
from workflows.models import Workflow
from workflows.resources.globals.values import current_redactor
from workflows.rights import Level, Rights
from workflows.uses import approve
from workflows.verbs.locking import hold, hold_for_editing, locked_error
from workflows.verbs.publishing import disable, require_runnable

_CANCELS_PER_TRANSACTION = 200


def start(
    actor: User | None,
    workflow: Workflow,
    parameters: Mapping[str, Json] | None = None,
    *,
    timeout_seconds: float | None = None,
    triggered_by: str = "manual",
    draft: bool = False,
    debug: bool = False,
    trigger_node: str = "",
    overlap: Overlap | None = "allow",
    is_text: bool = False,
) -> Execution:
    """Store a Pending run of the published version, or of the lock owner's draft, and wake a driver.

    `trigger_node` is the id of the trigger that fired. Without it, the manual triggers count as fired,
    and the parameters are checked against their inputs. `is_text` says that a person typed them.
    """
    Rights(actor).require(Level.RUN, workflow, "run this workflow")
    execution = Execution(
        workflow=workflow, started_by=actor, triggered_by=triggered_by, trigger_node=trigger_node
    )
    if timeout_seconds and timeout_seconds > 0:
        if timeout_seconds > LONGEST_TIMEOUT_SECONDS:
            raise Refusal(
                f"timeoutSeconds is over the limit of {LONGEST_TIMEOUT_SECONDS:,}, which is 366 days."
            )
        execution.timeout_seconds = timeout_seconds
    inputs = dict(parameters or {})
    check_names_and_size(inputs)
    redactor = current_redactor() if inputs else None
    with transaction.atomic():
        choose_version(execution, draft=draft, debug=debug)
        if not trigger_node:
            declared = declared_by(execution.version_id)
            # An alert gives all that it knows, and its workflow declares what it needs.
            is_asked = triggered_by in ("manual", "api")
            inputs = declared.check(
                inputs, lambda name: not is_asked or declared.is_supplied(name), is_text=is_text
            )
        elif inputs:
            # Nobody may be there to hear a refusal, so the run fails instead and says why.
            with suppress(InvalidInputs):
                inputs = supplied_inputs(declared_by(execution.version_id).parameters, inputs)
        if is_text:
            check_names_and_size(inputs)
        if redactor:
            execution.inputs_json, execution.sealed_inputs = protected_inputs(inputs, execution, redactor)
        submit(execution, "workflow.run", overlap)
    return execution


def protected_inputs(inputs: dict[str, Json], run: Execution, redactor: Redactor) -> tuple[str, str]:
    """The inputs are the triggers' params, and can be seen long before a trigger has run."""
    declared, result = declared_by(run.version_id), StepResult(True, params=inputs)
    marked = (sensitive for node in declared.triggers if (sensitive := sensitive_of(node)))
    secrets = [secret for sensitive in marked for secret in secrets_of(result, sensitive, {})]
    return protect_inputs(inputs, redactor.including(secrets), declared.parameters)


def choose_version(execution: Execution, *, draft: bool, debug: bool) -> None:
    actor, workflow = execution.started_by, execution.workflow
    if draft:
        hold_for_editing(actor, workflow)
        require_runnable(workflow.latest, f"The draft of '{workflow.name}' cannot run")
        execution.approved_uses = approve(actor, workflow.latest.graph, f"run the draft of '{workflow.name}'")
        execution.version, execution.mode = workflow.latest, Execution.Mode.DRAFT
    elif workflow.is_enabled and workflow.published_version_id:
        execution.version_id = workflow.published_version_id
    else:
        raise Refusal(f"'{workflow.name}' is disabled. Publish or enable it first.")
    if debug:
        # Overrides steer the steps, so the run has its starter's rights and not the publisher's.
        Rights(actor).require(Level.EDIT, workflow, "debug this workflow")
        execution.approved_uses = approve(actor, execution.version.graph, f"debug '{workflow.name}'")
        execution.mode = Execution.Mode.DEBUG
        if execution.triggered_by == "manual":
            execution.triggered_by = "debug"


def submit(execution: Execution, action: str, overlap: Overlap | None = "allow") -> None:
    """For verbs, inside their transaction: store the run and wake a driver."""
    workflow = execution.workflow
    execution.cluster, execution.wake_at = workflow.cluster, execution.created_at
    execution.lane = lane_of(execution)
    give_way(execution, overlap)
    if is_folded(execution):
        return
    quick_sql.insert(execution)
    audit.record(execution.started_by, action, workflow, f"run {execution.pk}")
    wake_on_commit(execution.cluster)


@transaction.atomic
def deliver_event(actor: User | None, execution: Execution, name: str, payload: Json = None) -> None:
    """Hand the payload to the step that waits for this event, now or later in the run."""
    Rights(actor).require(Level.RUN, execution.workflow, "send an event to this run")
    if not events.is_name(name):
        raise Refusal(events.NAME_RULE)
    check_names_and_size({"payload": payload})
    secrets = set(named_secrets(payload))
    current_redactor().mask_json(payload, secrets)
    going_on = Execution.objects.live().filter(pk=execution.pk, stopping_as="")
    if not going_on.select_for_update(no_key=True).values_list("pk"):
        raise Conflict("The run has ended.")
    if not events.deliver(execution.pk, name, seal_with(payload, secrets)):
        raise Conflict(f"The event '{name}' has been delivered already, or the wait for it is over.")
    audit.record(actor, "run.event", execution.workflow, f"run {execution.pk}: {name}")
    wake_on_commit(execution.cluster)


def cancel(actor: User | None, execution: Execution) -> None:
    """Reaches the child runs that it waits for. A run that has ended stays as it is."""
    Rights(actor).require(Level.RUN, execution.workflow, "cancel this run")
    _cancel(
        actor, execution.workflow, Execution.objects.live().filter(pk=execution.pk), f"run {execution.pk}"
    )


def cancel_all(actor: User | None, workflow: Workflow) -> int:
    """Returns how many runs were live."""
    Rights(actor).require(Level.RUN, workflow, "cancel this workflow's runs")
    # Those that wait for a slot go first, so that none starts as the others end.
    run_ids = list(
        workflow.executions.live()
        .filter(Q(scope="") | Q(parent=None))
        .order_by("status")
        .values_list("pk", flat=True)
    )
    for start_at in range(0, len(run_ids), _CANCELS_PER_TRANSACTION):
        if start_at:
            let_others_write()
        some = run_ids[start_at : start_at + _CANCELS_PER_TRANSACTION]
        _cancel(actor, workflow, Execution.objects.live().filter(pk__in=some), f"{len(some)} run(s)")
    return len(run_ids)


def _cancel(actor: User | None, workflow: Workflow, runs: QuerySet[Execution], detail: str) -> None:
    with noting_the_wait() as has_waited:
        if not runs.exists():
            return
        if not has_waited:
            # Without this, a run whose worker died could only be cancelled by the next worker.
            lifecycle.reap(lifecycle.expired_leases().filter(pk__in=runs.values("owner")))
        lifecycle.cancel_runs(runs, f"Cancelled by {actor.username}." if actor else "Cancelled.")
        audit.record(actor, "run.cancel", workflow, detail)


def delete_workflow(actor: User | None, workflow: Workflow, *, force: bool = False) -> None:
    """Deletes its versions and runs too. With many runs it is disabled first, and they go in batches."""
    # A retry goes before the run that it carries on from.
    runs = Execution.objects.filter(workflow=workflow).order_by("-created_at")
    for batch in count():
        with transaction.atomic():
            hold(actor, workflow, Level.MANAGE, "delete this workflow")
            if obstacle := obstacle_to_deleting(actor, workflow):
                raise obstacle
            if not batch:
                require_unused(actor, workflow, force=force)
            deleting.delete_first_of(deleting.next_batch(runs))
            if not runs.exists():
                audit.record(actor, "workflow.delete", workflow)
                workflow.delete()
                return
            if workflow.is_enabled:
                disable(actor, workflow)
        let_others_write()


def obstacle_to_deleting(actor: User | None, workflow: Workflow) -> Refusal | None:
    if workflow.checked_out_by_id not in (None, actor and actor.pk):
        return locked_error(workflow)
    runs = Execution.objects.filter(workflow=workflow)
    if runs.live().exists():
        return Conflict(f"'{workflow.name}' has runs that have not ended. Cancel them first.")
    if Execution.objects.live().filter(children__in=runs.filter(is_detached=False)).exists():
        return Conflict(f"A run that called '{workflow.name}' has not ended. Cancel it first.")
    return None
