"""`config.once`: what a step does before its effect, so that the effect happens at most once per key."""

from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING

from executions.activities.contract import Done, Failed, Failure
from executions.engine.lookup import look_up
from executions.engine.step_state import Skipped, shown
from executions.masking.sealing import unseal_with
from executions.models import OnceKey
from executions.once import keys
from workflows.definition.config import Once
from workflows.definition.parameters import in_types
from workflows.definition.problems import shorten
from workflows.definition.values import compact, to_text

if TYPE_CHECKING:
    from executions.engine.entry import Entry
    from executions.engine.run import Run

ASK_A_PERSON = "To go on, adopt the key, run it again or skip it on the Once-keys page."
_MOST_SHOWN_OF_KEY = 500


@dataclass(frozen=True)
class Busy:
    """Another step holds the key. This one tries again after a pause, which costs it no attempt."""

    reason: str


def check_key(entry: "Entry", run: "Run", once: Once) -> Done | Failed | Skipped | Busy | None:
    """None means that the step holds the key and is to have its effect now."""
    written = entry.node.config["once"]
    for part in entry.placeholders(to_text(written["key"])) if isinstance(written, dict) else ():
        if not part.text.strip() and "??" not in part.written:
            message = f'{part.written} is empty, so effects would share a key. Add ?? "" to allow that.'
            return Failed(f"config.once.key: {message}", Failure.PERMANENT)
    place = compact([*run.execution.loops, entry.node.id, once.key])
    claim = keys.Claim(
        run.execution,
        entry.node.index,
        entry.node.id,
        sha256(place.encode(errors="surrogatepass")).hexdigest(),
        shorten(shown(once.key, run.redactor), _MOST_SHOWN_OF_KEY),
    )
    # How the previous attempt left the key must be stored before this one takes it.
    entry.await_commit()
    key = entry.query(partial(keys.take, claim))
    if key.state == OnceKey.State.DONE:
        secrets: set[str] = set()
        result = Done(**unseal_with(key.sealed_result, secrets))
        run.hide(secrets)
        entry.remark = f"Not repeated: this is the result recorded for its key. {key.note}".strip()
        kinds = run.host.types[entry.node.type].param_types(entry.node)
        return replace(result, params=in_types(result.params, kinds))
    if key.state == OnceKey.State.SKIPPED:
        return Skipped(f"Its key is marked to be skipped. {key.note}")
    if not claim.holds(key):
        return Busy(f"Run {key.holder_id} holds the key '{claim.shown_key}'.")
    if key.state == OnceKey.State.CLAIMED and not entry.doubted:
        return None
    return _clear_doubt(entry, run, once, claim)


def _clear_doubt(entry: "Entry", run: "Run", once: Once, claim: keys.Claim) -> Done | Failed | None:
    unknown = f"An earlier attempt with the key '{claim.shown_key}' may have had its effect."
    if not once.lookup:
        return Failed(f"{unknown} {ASK_A_PERSON}", Failure.PERMANENT)
    found = look_up(entry, run)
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
    entry.query(partial(keys.clear_doubt, claim))
    return None
