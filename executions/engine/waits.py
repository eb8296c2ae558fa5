"""What a step waits for, besides a time: child runs and an event."""

from collections.abc import Sequence
from functools import partial
from uuid import UUID

from executions.activities.contract import ChildCall, Wait
from executions.engine import shared_inputs
from executions.engine.children import digest_of, new_child
from executions.engine.entry import Entry
from executions.engine.run_state import RunState
from executions.engine.step_state import Phase, StepState
from executions.engine.storage import events
from executions.masking.sealing import secret_inputs

_OFFER = "shared inputs"


def why_impossible(run: RunState, step: StepState, wait: Wait) -> str:
    if wait.event and any(other.awaited_event == wait.event and other is not step for other in run.steps):
        return events.USED.format(wait.event)
    return events.NAME_RULE if wait.event and not events.is_name(wait.event) else ""


def begin(entry: Entry, wait: Wait) -> None:
    run, step = entry.run, entry.step
    _consume(run, step, entry.signal_ids)
    if entry.event_is_settled or wait.event != step.awaited_event:
        _close_event(run, step)
    step.input_changed |= step.phase is not Phase.WAITING
    step.phase, step.in_doubt, step.doubted = Phase.WAITING, False, None
    step.reason, step.saved, step.wake_at = wait.reason, wait.state, wait.until
    if wait.event and run.host.is_rehearsal:
        # Nobody can deliver it, so it times out.
        step.wake_at = wait.until or run.host.clock()
    elif wait.event:
        step.awaited_event = wait.event
        until = min(filter(None, (wait.until, step.deadline)), default=None)
        run.changes.writes.append(partial(events.expect, run.id, wait.event, until))
    start_children(run, step, wait.start, detached=False)
    if wait.cancel_children:
        _cancel_children(run, step)


def end(run: RunState, step: StepState, *, cancel_children: bool) -> None:
    if cancel_children:
        _cancel_children(run, step)
    _close_event(run, step)
    _consume(run, step, list(step.inbox))


def start_children(run: RunState, step: StepState, calls: Sequence[ChildCall], *, detached: bool) -> None:
    for call in calls:
        child = new_child(run.execution, step, call, run.secrets, _shared(run, step, call), detached=detached)
        run.changes.new_children.append(child)
        run.changes.plain_digests[child.pk] = digest_of(call.item)
        run.is_urgent = run.has_started_children = True


def _shared(run: RunState, step: StepState, call: ChildCall) -> shared_inputs.Offer | None:
    if not 0 < len(call.shared) < len(call.inputs) or run.host.is_rehearsal:
        return None
    if _OFFER not in step.memo:
        values = {name: call.inputs[name] for name in call.shared}
        step.memo[_OFFER] = shared_inputs.Offer.of(values, run.execution.family_key)
    offer: shared_inputs.Offer | None = step.memo[_OFFER]
    if offer and offer.id not in run.stored_inputs:
        run.stored_inputs.add(offer.id)
        run.hide(secret_inputs(offer.values))
        run.changes.writes.append(partial(shared_inputs.store, offer.row(run.redactor, run.host.clock())))
    return offer


def _cancel_children(run: RunState, step: StepState) -> None:
    run.changes.cancel_children_of.append((step.node.index, step.attempt))
    run.is_urgent = True


def _close_event(run: RunState, step: StepState) -> None:
    if step.awaited_event:
        run.changes.writes.append(partial(events.close, run.id, step.awaited_event))
        _consume(run, step, [signal_id for signal_id, child in step.inbox.items() if not child])
        step.awaited_event, run.is_urgent = "", True


def _consume(run: RunState, step: StepState, signal_ids: list[UUID]) -> None:
    run.changes.consumed_signals += signal_ids
    for signal_id in signal_ids:
        del step.inbox[signal_id]
