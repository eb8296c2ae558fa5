"""`config.once`: what a step does before and after its effect, so that it happens at most once per key."""

from dataclasses import replace
from functools import partial

from executions.activities.contract import Done, Failed, Failure, StepContext
from executions.engine.children import digest_of
from executions.engine.entry import Entry
from executions.engine.run_state import RunState
from executions.engine.step_state import Busy, Skipped, StepState, shown
from executions.masking.sealing import unseal_with
from executions.models import OnceKey
from executions.once import keys
from executions.once.lookup import look_up
from executions.once.spellings import former_spellings
from workflows.definition.config import Once
from workflows.definition.parameters import in_types
from workflows.definition.problems import shorten
from workflows.definition.templates import pieces
from workflows.definition.values import compact, to_text

_ASK_A_PERSON = "To go on, adopt the key, run it again or skip it on the Once-keys page."
_MOST_SHOWN_OF_KEY = 500


def check_key(entry: Entry, step: StepContext, once: Once) -> Done | Failed | Skipped | Busy | None:
    """None means that the step holds the key and is to have its effect now."""
    written = step.node.config["once"]
    template = to_text(written["key"]) if isinstance(written, dict) else ""
    parts = step.placeholders(template)
    for part in parts:
        if not part.text.strip() and "??" not in part.written:
            message = f'{part.written} is empty, so effects would share a key. Add ?? "" to allow that.'
            return Failed(f"config.once.key: {message}", Failure.PERMANENT)
    run = entry.run

    def digest(key: str) -> str:
        return digest_of(compact([*run.execution.loops, step.node.id, key]))

    claim = keys.Claim(
        run.execution,
        step.node.index,
        step.node.id,
        digest(once.key),
        shorten(shown(once.key, run.redactor), _MOST_SHOWN_OF_KEY),
        [digest(key) for key in former_spellings(pieces(template, parts)) if key != once.key],
    )
    # How the previous attempt left the key must be stored before this one takes it.
    entry.await_commit()
    key = step.query(partial(keys.take, claim))
    if key.state == OnceKey.State.DONE:
        secrets: set[str] = set()
        result = Done(**unseal_with(key.sealed_result, secrets))
        run.hide(secrets)
        entry.remark = f"Not repeated: this is the result recorded for its key. {key.note}".strip()
        kinds = run.host.types[step.node.type].param_types(step.node)
        return replace(result, params=in_types(result.params, kinds))
    if key.state == OnceKey.State.SKIPPED:
        return Skipped(f"Its key is marked to be skipped. {key.note}")
    if not claim.holds(key):
        return Busy(f"Run {key.holder_id} holds the key '{claim.shown_key}'.")
    if key.state == OnceKey.State.CLAIMED and not entry.doubted:
        return None
    return _clear_doubt(entry, step, once, claim)


def _clear_doubt(entry: Entry, step: StepContext, once: Once, claim: keys.Claim) -> Done | Failed | None:
    unknown = f"An earlier attempt with the key '{claim.shown_key}' may have had its effect."
    if not once.lookup:
        return Failed(f"{unknown} {_ASK_A_PERSON}", Failure.PERMANENT)
    found = look_up(entry.run, step)
    if isinstance(found, Done):
        entry.remark = "Adopted: its outcome was unknown, and the lookup found the object."
        return found
    if isinstance(found, Failed):
        lead = entry.doubted.error if entry.doubted else unknown
        return Failed(f"{lead} The lookup failed: {found.error}", found.kind)
    if entry.doubted:
        # The target may still be at work, so the key stays unknown and the next attempt looks again.
        error = f"{entry.doubted.error} The lookup found nothing."
        return replace(entry.doubted, error=error, kind=Failure.TRANSIENT, in_doubt=False)
    step.query(partial(keys.clear_doubt, claim))
    return None


def leave_key(run: RunState, step: StepState, outcome: Done | Failed) -> Failed | None:
    # By what is written, since a step that was restored may not be able to expand its config again.
    if not step.node.config.get("once"):
        return None
    settle, writes = partial(keys.settle, run.id, step.node.index), run.changes.writes
    run.is_urgent = True
    if isinstance(outcome, Done):
        writes.append(
            partial(settle, OnceKey.State.DONE, sealed_result=keys.sealed_result(outcome, run.redactor))
        )
    elif outcome.in_doubt or outcome.kind is Failure.UNKNOWN:
        writes.append(partial(settle, OnceKey.State.UNKNOWN, note=shown(outcome.error, run.redactor)))
        error = f"{outcome.error.rstrip().removesuffix('.')}. {_ASK_A_PERSON}"
        return replace(outcome, error=error, kind=Failure.UNKNOWN)
    else:
        writes.append(partial(keys.free, run.id, step.node.index))
    return None
