"""Runs a step's `once.lookup`, and tells from its result whether the object is there."""

from dataclasses import replace
from functools import partial

from executions.activities.contract import Activity, Done, Failed, Failure, StepContext, StepError, Wait
from executions.activities.data.query_steps import run_query
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.sources import Inline
from executions.connectors.stopping import TimeIsUp, within
from executions.engine.preparing import activity_for, expand_input, parse_config
from executions.engine.run_state import RunState
from executions.engine.step_state import result_of
from executions.wording import seconds_text
from workflows.definition.config import NodeConfig
from workflows.definition.values import MISSING, Json, compact, parse_or_missing, to_text


def look_up(run: RunState, step: StepContext) -> Done | Failed | None:
    """Done is the result to adopt, and None means that the object is surely not there."""
    node = step.node.lookup
    assert node is not None
    try:
        activity = activity_for(node, run.host.types)
        given = expand_input(node, activity, run)
        config = parse_config(activity, given)
        in_its_place = replace(step, node=node, target=given.target, credential_id=given.credential_id)
        outcome = _run_lookup(activity, config, in_its_place)
        if (is_there := activity.finds(config, outcome)) is False:
            return None
        if isinstance(outcome, Failed):
            raise StepError(outcome.error, outcome.kind)
        if is_there:
            return outcome
        path = to_text(run.bus.expand(step.node.config["once"]["lookup"].get("path"), step.node))
        return _first_match(outcome, path, step) if path else _unless_empty(outcome)
    except StepError as error:
        return Failed(str(error), Failure.PERMANENT if error.kind is Failure.PERMANENT else Failure.TRANSIENT)


def _run_lookup(activity: Activity, config: NodeConfig, step: StepContext) -> Done | Failed:
    if activity.category != "action" or not activity.reads_only(config):
        raise StepError("It must be an activity that only reads.", Failure.PERMANENT)
    try:
        with within(config.time_limit, step.stop) as stop:
            context = replace(
                step,
                state=None,
                once_key="",
                memo={},
                stop=stop,
                before_effect=stop.check,
                queued=stop.not_counting(step.queued),
            )
            outcome = activity.run(config, context)
            stop.check()
    except TimeIsUp:
        raise StepError(f"Timed out after {seconds_text(config.timeout_seconds)}.") from None
    if isinstance(outcome, Wait):
        raise StepError(f"It would have to wait: {outcome.reason}")
    return outcome


def _first_match(outcome: Done, path: str, step: StepContext) -> Done | None:
    from executions.connectors.queries import jsonpath_query

    data = result_of(outcome).json
    if data is MISSING:
        raise StepError("Its result is not JSON, so `path` cannot be applied.")
    query = partial(
        jsonpath_query.answer, Inline(compact(data)), path, every_match=True, most_bytes=step.result_limit
    )
    try:
        matches = parse_or_missing(run_query(query, step).text)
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
