"""Runs a step's `once.lookup`, and tells from its result whether the object is there."""

import threading
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from executions.activities.contract import Done, Failed, Failure, StepContext, StepError, Wait
from executions.activities.data.query_steps import TIME_LIMIT_SECONDS
from executions.activities.data.rest.config import RestConfig
from executions.connectors.queries import jsonpath_query
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.pool import pool
from executions.connectors.queries.sources import Inline
from executions.connectors.stopping import Stopped, StopToken
from executions.engine.preparing import activity_for, expand_input, parse_config
from executions.engine.step_state import StepInput, result_of
from executions.wording import seconds_text
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Node
from workflows.definition.lookups import lookup_of
from workflows.definition.values import MISSING, WITHHELD_OUTPUT, Json, compact, parse_or_missing, to_text

if TYPE_CHECKING:
    from executions.engine.entry import Entry
    from executions.engine.run import Run

_NOT_THERE = ("404", "410")


class _Context:
    """The step's own context, with the lookup in the step's place."""

    state = None
    once_key = ""

    def __init__(self, entry: "Entry", node: Node, given: StepInput) -> None:
        self._entry = entry
        self.node, self.target, self.credential_id = node, given.target, given.credential_id
        self.memo: dict[str, Any] = {}
        self.stop = StopToken()

    def before_effect(self) -> None:
        self.stop.check()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._entry, name)


def look_up(entry: "Entry", run: "Run") -> Done | Failed | None:
    """Done is the result to adopt, and None means that the object is surely not there."""
    try:
        outcome, config = _run_lookup(entry, run)
        status = to_text(outcome.params.get("statusCode"))
        if status in _NOT_THERE:
            return None
        if isinstance(outcome, Failed):
            raise StepError(outcome.error, outcome.kind)
        if isinstance(config, RestConfig):
            # `acceptStatus` may let an error page through, and the answer to a HEAD has no body to judge by.
            if not status.startswith("2"):
                raise StepError(f"HTTP {status} does not say whether the object is there.")
            if config.method == "HEAD":
                return outcome
            if why := outcome.withheld.get(WITHHELD_OUTPUT):
                raise StepError(f"It proves nothing, since {why}.", Failure.PERMANENT)
        path = to_text(run.bus.expand(entry.node.config["once"]["lookup"].get("path"), entry.node))
        return _first_match(outcome, path, entry) if path else _unless_empty(outcome)
    except StepError as error:
        return Failed(str(error), Failure.PERMANENT if error.kind is Failure.PERMANENT else Failure.TRANSIENT)


def _run_lookup(entry: "Entry", run: "Run") -> tuple[Done | Failed, NodeConfig]:
    node = lookup_of(entry.node)
    assert node is not None
    activity = activity_for(node, run.host.types)
    given = expand_input(node, activity, run.bus)
    config = parse_config(activity, given)
    if activity.category != "action" or not activity.reads_only(config):
        raise StepError("It must be an activity that only reads.", Failure.PERMANENT)
    context = _Context(entry, node, given)
    timer = threading.Timer(config.time_limit or 0, context.stop.request)
    if config.time_limit:
        timer.start()
    try:
        with entry.stop.calling(context.stop.request):
            outcome = activity.run(config, cast(StepContext, context))
        context.stop.check()
    except Stopped:
        entry.stop.check()
        raise StepError(f"Timed out after {seconds_text(config.timeout_seconds)}.") from None
    finally:
        timer.cancel()
    if isinstance(outcome, Wait):
        raise StepError(f"It would have to wait: {outcome.reason}")
    return outcome, config


def _first_match(outcome: Done, path: str, entry: "Entry") -> Done | None:
    data = result_of(outcome).json
    if data is MISSING:
        raise StepError("Its result is not JSON, so `path` cannot be applied.")
    query = partial(
        jsonpath_query.answer, Inline(compact(data)), path, every_match=True, most_bytes=entry.result_limit
    )
    try:
        matches = parse_or_missing(pool.run(query, TIME_LIMIT_SECONDS, entry.stop, entry.queued).text)
    except (QueryError, ValueError) as error:
        raise StepError(f"config.once.lookup.path: {error}", Failure.PERMANENT) from None
    found = next((match for match in matches if not _is_empty(match)), None)
    _refuse_a_count_of_none(found)
    return None if found is None else Done(to_text(found), outcome.params, found)


def _unless_empty(outcome: Done) -> Done | None:
    data = result_of(outcome).json
    if to_text(outcome.params.get("exists")) == "false" or _is_empty(
        outcome.output.strip() if data is MISSING else data
    ):
        return None
    if isinstance(data, dict) and [] in data.values():
        # `{"tasks": []}` is an empty search, `{"id": 7, "tags": []}` a find. A wrong guess loses the effect.
        raise StepError(
            "Its result holds an empty list, so it may or may not be the object. "
            "Set config.once.lookup.path, to `$` if it is.",
            Failure.PERMANENT,
        )
    _refuse_a_count_of_none(outcome.output.strip() if data is MISSING else data)
    return replace(outcome, partial=False)


def _refuse_a_count_of_none(found: Json) -> None:
    """`SELECT count(*)` gives a row even if nothing is there, and to adopt that would lose the effect."""
    row = found[0] if isinstance(found, list) and len(found) == 1 else found
    values = row.values() if isinstance(row, dict) else [row]
    if found is not None and all(_is_empty(value) or value in (0, "0") for value in values):
        raise StepError(
            "Its result holds only zeros and empty values, so it may or may not be the object. "
            "Have it give the object itself, and nothing if there is none.",
            Failure.PERMANENT,
        )


def _is_empty(value: Json) -> bool:
    return value is None or value is False or value in ("", [], {})
