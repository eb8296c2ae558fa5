"""Child runs: whom a step may call, the rows that it creates, and what comes back."""

from hashlib import sha256
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from executions.activities.contract import Callee, ChildCall, ChildResult, Failure, StepError
from executions.engine.shared_inputs import Offer
from executions.engine.slots import lane_of
from executions.engine.step_state import StepState
from executions.masking.family import Secrets
from executions.masking.sealing import protect, recover, secret_inputs
from executions.models import Execution, Step
from executions.states import RunOutcome
from nodepilot.core.errors import Refusal
from workflows.definition.values import compact
from workflows.uses import Authority

MOST_CALL_DEPTH = 10


def find_callee(caller: Execution, name_or_id: str, authority: Authority) -> Callee:
    try:
        workflow = authority.find_workflow(name_or_id.strip())
    except Refusal as error:
        raise StepError(str(error), Failure.PERMANENT) from None
    if workflow.pk == caller.workflow_id:
        problem = "A workflow cannot call itself."
    elif not (workflow.is_enabled and workflow.published_version_id):
        problem = f"The workflow '{workflow.name}' is disabled. Publish or enable it."
    elif caller.depth >= MOST_CALL_DEPTH:
        problem = f"Calling '{workflow.name}' would pass the call depth limit of {MOST_CALL_DEPTH}."
    else:
        return Callee(str(workflow.pk), str(workflow.published_version_id), workflow.name, workflow.cluster)
    raise StepError(problem, Failure.PERMANENT)


def body_of(run: Execution) -> Callee:
    return Callee(str(run.workflow_id), str(run.version_id), "its body", run.cluster, is_body=True)


def new_child(
    parent: Execution,
    step: StepState,
    call: ChildCall,
    secrets: Secrets,
    shared: Offer | None,
    *,
    detached: bool,
) -> Execution:
    item = "" if call.index is None else f"[{call.index}]"
    child = Execution(
        workflow_id=parent.workflow_id if call.callee.is_body else UUID(call.callee.workflow_id),
        version_id=parent.version_id if call.callee.is_body else UUID(call.callee.version_id),
        cluster=call.callee.cluster,
        started_by_id=parent.started_by_id,
        triggered_by=f"{step.node.type}:{step.node.id}{item}",
        timeout_seconds=call.timeout_seconds,
        parent_id=parent.pk,
        parent_position=step.node.index,
        parent_attempt=step.attempt,
        item_index=call.index,
        # What is masked can grow from a run to its retry, which must still recognise the item.
        item_digest=digest_of(secrets.at_start.mask(call.item)),
        resumes_id=call.resumes,
        family=parent.family_key,
        predates_types=parent.predates_types,
        is_detached=detached,
        depth=parent.depth + 1,
        callers=parent.callers if call.callee.is_body else f"{parent.callers}{parent.workflow_id.hex} ",
    )
    if call.callee.is_body:
        child.scope, child.depth = compact([*parent.loops, step.node.id]), parent.depth
        child.mode, child.approved_uses = parent.mode, parent.approved_uses
    child.wake_at, child.lane = child.created_at, lane_of(child)
    inputs = call.inputs
    if shared:
        child.shared_inputs_id = shared.id
        inputs = {name: value for name, value in inputs.items() if name not in shared.values}
    secrets.learn(secret_inputs(inputs))
    child.inputs_json, child.sealed_inputs = protect(inputs, secrets.redactor)
    return child


def digest_of(item: str) -> str:
    return sha256(item.encode(errors="surrogatepass")).hexdigest()


def read_results(children: QuerySet[Execution], secrets: set[str]) -> list[ChildResult]:
    """By index. Adds the secrets in their return data to `secrets`."""
    return [open_result(row, secrets) for row in result_rows(children).order_by("item_index")]


def result_rows(children: QuerySet[Execution]) -> QuerySet[Execution, Any]:
    """Each starts with the child's id, and is for `open_result`."""
    in_doubt = Exists(Step.objects.filter(execution=OuterRef("pk"), in_doubt=True))
    columns = ("pk", "item_index", "status", "outcome", "error_message", "return_json", "sealed_return")
    return children.annotate(in_doubt=in_doubt).values_list(*columns, "in_doubt")


def open_result(row: tuple[Any, ...], secrets: set[str]) -> ChildResult:
    pk, index, status, outcome, error, masked, sealed, in_doubt = row
    return ChildResult(
        execution_id=str(pk),
        index=index,
        status=status,
        partial=outcome == RunOutcome.PARTIAL,
        error=error,
        return_data=recover(masked, sealed, secrets) if masked else None,
        in_doubt=in_doubt,
    )


def children_of(parent_id: UUID, position: int, attempt: int) -> QuerySet[Execution]:
    return Execution.objects.filter(parent_id=parent_id, parent_position=position, parent_attempt=attempt)
