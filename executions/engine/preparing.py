"""Turns a node into the config that one attempt runs with, and checks what comes back."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from executions.activities.contract import Activity, Done, Failed, Failure, StepError
from executions.engine.run_state import RunState
from executions.engine.step_state import StepInput
from executions.masking.named import named_secrets
from workflows.definition.catalog import NodeType
from workflows.definition.config import NodeConfig, Once, describe, shapes_of, without_blanks
from workflows.definition.escaping.pieces import Pieces, refusal, values_in
from workflows.definition.graph import Node
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB, MOST_DEPTH, is_too_deep
from workflows.definition.templates import Escaper, TemplateError
from workflows.definition.values import MISSING, compact, to_text

_SHORTEST_SECRET = 4
_SYNTAX = r'<[A-Za-z/!?]|&#?\w+;|%[0-9A-Fa-f]{2}|\\["\\n]|\A[\w.-]+='
_MAY_BE_SYNTAX = {"body": _SYNTAX, "url": f"{_SYNTAX}|/"}
"""What a value holds that may be meant as a part of this setting's language. Elsewhere, any value may be."""


def activity_for(node: Node, types: Mapping[str, NodeType]) -> Activity:
    activity = types.get(node.type)
    if not isinstance(activity, Activity):
        raise StepError(f"This worker does not have the node type '{node.type}'.", Failure.PERMANENT)
    return activity


def expand_input(node: Node, activity: Activity, run: RunState) -> StepInput:
    bus, config = run.bus, without_blanks(activity.Config, node.config)
    shapes = shapes_of(activity.Config)
    templated = {key: value for key, value in config.items() if not shapes[key].is_verbatim}
    once = config.get("once")
    # The lookup is expanded when it runs, by the rules of its own type.
    lookup = {"lookup": once["lookup"]} if isinstance(once, dict) and once.get("lookup") else {}
    if isinstance(once, dict):
        templated["once"] = {
            key: value for key, value in without_blanks(Once, once).items() if key != "lookup"
        }
    try:
        expanded, target, credential_id = bus.expand([templated, node.target, node.credential_id], node)
        for key in activity.escapers(config | expanded):
            if isinstance(text := templated.get(key), str) and "{{" in text:
                # Asked anew, since a body's escaper depends on the headers as they will be sent.
                escaper = activity.escapers(config | expanded)[key]
                if run.execution.predates_types:
                    found = activity.check(node, bus.graph)
                    warned = [each.message for each in found if each.code == "escaped-twice"]
                    escaper = partial(_escape_unless_in_doubt, escaper, key, warned)
                expanded[key] = bus.escape(text, node, escaper)
    except TemplateError as error:
        raise StepError(str(error), Failure.PERMANENT) from None
    if is_too_deep(expanded):
        raise StepError(f"The config is nested beyond the limit of {MOST_DEPTH} levels.", Failure.PERMANENT)
    # A template that yields null is empty text, not a key that was left out.
    config |= {key: "" if value is None else value for key, value in expanded.items()}
    if lookup:
        config["once"] |= lookup
    return StepInput(config, to_text(target).strip(), to_text(credential_id).strip())


def _escape_unless_in_doubt(escaper: Escaper, key: str, warnings: list[str], cut: Pieces) -> str:
    """For a run that began before values were escaped, to whose version nobody can add `| raw`."""

    def with_raw(written: set[str]) -> str:
        return escaper(
            [
                each
                if isinstance(each, str)
                else replace(each, is_raw=each.is_raw or each.written in written)
                for each in cut
            ]
        )

    values = list(values_in(cut))
    code = {each.written for each in values if any(w.startswith(shorten(each.written)) for w in warnings)}
    escaped = with_raw(code)
    for each in values:
        if re.search(_MAY_BE_SYNTAX.get(key, ""), each.text) and with_raw(code | {each.written}) != escaped:
            raise refusal(
                each,
                "would be escaped, which it was not when this run began, before an upgrade. If that is "
                "right, retry the run from its failed steps. If not, add | raw, publish, and start anew",
            )
    return escaped


def secrets_in(step_input: StepInput, activity: Activity) -> list[str]:
    """What stands in secret fields, or under a secret's name. A very short text would garble every result."""
    shapes = shapes_of(activity.Config)
    texts = [to_text(value) for key, value in step_input.config.items() if shapes[key].is_secret]
    named = named_secrets({key: v for key, v in step_input.config.items() if not shapes[key].is_verbatim})
    return [text for text in texts if len(text) >= _SHORTEST_SECRET] + named


def parse_config(activity: Activity, step_input: StepInput) -> NodeConfig:
    try:
        return activity.Config.model_validate(step_input.config)
    except ValidationError as failure:
        raise StepError(f"Invalid settings: {describe(failure)}", Failure.PERMANENT) from None


def within_limit(outcome: Done | Failed, limit: int) -> tuple[Done | Failed, int]:
    """Values reach later steps whole, or the step fails. Also gives the size of what is left."""
    if is_too_deep([outcome.data, outcome.items, *outcome.params.values()], MOST_DEPTH + 1):
        return Failed(f"The result is nested beyond the limit of {MOST_DEPTH} levels.", Failure.PERMANENT), 0
    parts = [
        outcome.output + outcome.error,
        "".join([*outcome.params, *map(to_text, outcome.params.values())]),
    ]
    parts += [compact(typed) for typed in (outcome.data, outcome.items) if typed is not MISSING]
    size = max([len(text.encode(errors="replace")) for text in parts])
    if size <= limit:
        return outcome, size
    message = f"The result has {size:,} bytes; the limit is {limit / MIB:g} MiB (NODEPILOT_RESULT_LIMIT_MIB)."
    return Failed(message, Failure.PERMANENT), 0
