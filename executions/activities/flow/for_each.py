import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, WithJsonSchema, field_validator

from executions.activities.contract import (
    Activity,
    Callee,
    ChildCall,
    ChildResult,
    Done,
    Failed,
    Failure,
    Outcome,
    StepContext,
    StepError,
    Wait,
)
from executions.activities.flow.calls import InputName, Inputs, inputs_for, parameters_of_callee
from executions.masking.sealing import secret_inputs
from workflows.definition.catalog import catalog
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS, NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code, Pick, Widget
from workflows.definition.parameters import Parameter, from_text
from workflows.definition.problems import BrokenDefinition, Level, Problem
from workflows.definition.reading import MIB, read_json
from workflows.definition.values import Json, compact, parse_or_missing, to_text

MOST_ITEMS = 10_000
_MOST_AT_ONCE = 64


@dataclass
class _Progress:
    """Only counts are saved between entries, so that an item costs the same in a long loop."""

    callee: dict[str, Json]
    started: int = 0
    ended: int = 0
    first_failure: int | None = None
    total: int | None = None
    returned_bytes: int = 0
    listed_bytes: int = 0
    """What `json` and `param.results` will hold at least."""

    @property
    def subject(self) -> str:
        return "its body" if self.callee.get("is_body") else f"'{self.callee['name']}'"


@catalog.register
class ForEach(Activity):
    """Runs its inline body, or another workflow, once per item. `json` lists each item's return data.

    In a file, the inline body is an object of `{nodes, edges}`.
    """

    name = "forEach"
    icon = "repeat"
    category = "controlFlow"
    workflow_key = "childWorkflowNameOrId"
    body_key = "inline"
    announces_effect = True
    may_fail_halfway = True
    outputs = {
        "total": "The number of items.",
        "succeeded": "Items whose run succeeded.",
        "failed": "Items whose run failed, timed out or was cancelled.",
        "skipped": "Items that were never started.",
        "firstError": "The first failed item's error, if there is one.",
        "results": "`[{index, item, status, executionId, error}]`.",
    }
    output_types = {
        "total": "number",
        "succeeded": "number",
        "failed": "number",
        "skipped": "number",
        "results": "list",
    }

    class Config(NodeConfig):
        items: Annotated[Json, WithJsonSchema({"type": "string"}), Code("text")] = Field(
            description="A list, one object, or text with one item per line. At most 10,000."
        )
        inline: Annotated[dict[str, Json] | None, Verbatim, Widget("graph")] = Field(
            default=None, title="Inline body", description="The steps to run for each item."
        )
        child_workflow_name_or_id: Annotated[str, Pick("workflow")] = Field(
            default="",
            validate_default=True,
            description="The workflow to run for each item, if there is no inline body.",
        )
        batch_size: int | None = Field(
            default=None, ge=1, description="Hand the items over as lists of up to this many."
        )
        items_format: Literal["auto", "json", "lines"] = Field(
            default="auto",
            description="`auto` reads a JSON list or object as such, and other text line by line.",
        )
        item_parameter_name: InputName = Field(
            default="item", description="Steps read the item as `{{manual.NAME}}`."
        )
        index_parameter_name: InputName = Field(
            default="index", description="Steps read its index, from 0, as `{{manual.NAME}}`."
        )
        parameters: Inputs = Field(default={}, description="More inputs, the same for every item.")
        max_parallelism: int = Field(
            default=1, le=_MOST_AT_ONCE, description="How many items run at once; 0 or less means 64."
        )
        continue_on_error: bool = Field(
            default=False, description="Go on after a failed item. The step then fails only if all do."
        )
        cancel_running: bool = Field(
            default=False,
            description="When an item fails, stop those that are running instead of letting them end.",
        )
        timeout_seconds_per_item: float = Field(
            default=3600, description="Time limit for one item; 0 or less, or over 366 days, means none."
        )

        @field_validator("child_workflow_name_or_id")
        @classmethod
        def _is_the_only_body(cls, name: str, info: ValidationInfo) -> str:
            has_inline = info.data.get("inline", {}) is not None
            if name.strip() and has_inline:
                raise ValueError("must be empty, since the loop has an inline body")
            if not (name.strip() or has_inline):
                raise ValueError("is required unless the loop has an inline body")
            return name

    def body_inputs(self, node: Node) -> list[str]:
        more = node.config.get("parameters")
        return [
            to_text(node.config.get("itemParameterName")).strip() or "item",
            to_text(node.config.get("indexParameterName")).strip() or "index",
            *(more if isinstance(more, dict) else ()),
        ]

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        if from_text(node.config.get("cancelRunning"), "boolean") and from_text(
            node.config.get("continueOnError"), "boolean"
        ):
            message = "has no effect, since continueOnError goes on after a failed item"
            yield Problem(Level.WARNING, "ignored-key", message, node.id, field="config.cancelRunning")

    def run(self, config: Config, step: StepContext) -> Outcome:
        if "items" not in step.memo:
            # A loop that an earlier release began goes on with the items that it had, and counts by them.
            had_lines = (
                step.state
                and step.state.get("total") is None
                and to_text(config.items).lstrip().startswith("{")
            )
            read = _read_items(config.items, "lines" if had_lines else config.items_format)
            step.memo["items"] = _in_batches(read, config.batch_size)
        items: list[Json] = step.memo["items"]
        if step.state is None:
            name = config.child_workflow_name_or_id
            progress = _Progress(
                asdict(step.find_workflow(name) if config.inline is None else step.own_body()),
                total=len(items),
                listed_bytes=_bytes_to_list(items),
            )
            if progress.listed_bytes > step.result_limit:
                return _too_large(progress, len(items), step)
        else:
            progress = _Progress(**step.state)
        callee = Callee(**progress.callee)
        if "declared" not in step.memo:
            # A loop that is under way goes on with the version that it began with.
            passed = _given(config, None, 0) if step.state is None else ()
            step.memo["declared"] = parameters_of_callee(callee, passed, step)
            for secret in secret_inputs(config.parameters, step.memo["declared"]):
                step.hide(secret)
            step.memo["earlier"] = step.earlier_items(callee, items)
        call = partial(_call, config, callee, step.memo["declared"], items, step=step)
        if step.state is None and step.memo["declared"]:
            # Before the first one starts, so that a bad item cannot leave the work half done.
            for index in range(len(items)):
                call(index)
        if step.state is None:
            step.reserve_runs(callee, len(items) - len(step.memo["earlier"]))

        progress.ended += len(step.ended_children)
        failures = [child.index or 0 for child in step.ended_children if not child.succeeded]
        just_failed = bool(failures) and progress.first_failure is None
        if just_failed:
            progress.first_failure = min(failures)
        for child in step.ended_children:
            progress.returned_bytes += _bytes_of(child.return_data) + 1
            progress.listed_bytes += len(child.error)
        is_too_large = max(progress.returned_bytes, progress.listed_bytes) > step.result_limit
        has_failed = progress.first_failure is not None and not config.continue_on_error
        is_giving_up = has_failed or is_too_large

        at_once = config.max_parallelism if config.max_parallelism > 0 else _MOST_AT_ONCE
        due = range(
            progress.started, progress.started if is_giving_up else min(len(items), progress.ended + at_once)
        )
        progress.started += len(due)
        if progress.ended == progress.started and is_too_large:
            return _too_large(progress, len(items), step)
        if progress.ended == progress.started:
            return _conclude(config, items, progress, step.child_results() if items else [])
        return Wait(
            f"Running {progress.subject}: {progress.ended} of {len(items)} items done.",
            asdict(progress),
            start=[replace(call(index), resumes=step.memo["earlier"].get(index)) for index in due],
            cancel_children=has_failed and just_failed and config.cancel_running,
        )


def _read_items(given: Json, items_format: str) -> list[Json]:
    items = (
        _read_text(to_text(given), items_format)
        if isinstance(given, str) or items_format == "lines"
        else given
    )
    items = items if isinstance(items, list) else [items]
    if len(items) > MOST_ITEMS:
        raise StepError(f"There are {len(items):,} items; the limit is {MOST_ITEMS:,}.", Failure.PERMANENT)
    return list(items)


def _read_text(text: str, items_format: str) -> Json:
    items: Json = None
    if items_format == "json":
        try:
            items = read_json(text) if text.strip() else []
        except BrokenDefinition as error:
            raise StepError(f"config.items: {error}", Failure.PERMANENT) from None
        if not isinstance(items, list | dict):
            raise StepError("config.items: must be a JSON array or object", Failure.PERMANENT)
    elif items_format == "auto" and text.lstrip("\ufeff \t\r\n").startswith(("[", "{")):
        items = parse_or_missing(text)
    if isinstance(items, list | dict):
        return items
    return [line.strip() for line in re.split(r"[\r\n]+", text.removeprefix("\ufeff")) if line.strip()]


def _in_batches(items: list[Json], size: int | None) -> list[Json]:
    return [items[start : start + size] for start in range(0, len(items), size)] if size else items


def _own_names(config: ForEach.Config) -> tuple[str, str]:
    return config.item_parameter_name or "item", config.index_parameter_name or "index"


def _given(config: ForEach.Config, item: Json, index: int) -> dict[str, Json]:
    return config.parameters | dict(zip(_own_names(config), (item, index), strict=True))


def _bytes_of(value: Json) -> int:
    return len(compact(value).encode(errors="replace"))


def _bytes_to_list(items: list[Json]) -> int:
    """If they all succeed."""
    entry = {"index": 0, "item": 0, "status": "Succeeded", "executionId": "0" * 36, "error": None}
    return _bytes_of(items) + len(items) * (_bytes_of(entry) - 1)


def _too_large(progress: _Progress, total: int, step: StepContext) -> Failed:
    limit = f"the limit of {step.result_limit / MIB:g} MiB for a result (NODEPILOT_RESULT_LIMIT_MIB)"
    if not progress.started:
        why = f"The loop's result lists every item, and would pass {limit}. No item was started."
    else:
        why = (
            f"What the items gave back has passed {limit}. {progress.ended:,} of {total:,} items have run, "
            "and the others were not started. Return less from each item."
        )
    return Failed(why, Failure.PERMANENT)


def _call(
    config: ForEach.Config,
    callee: Callee,
    declared: Sequence[Parameter],
    items: list[Json],
    index: int,
    step: StepContext,
) -> ChildCall:
    given = _given(config, items[index], index)
    common = [name for name in config.parameters if name not in _own_names(config)]
    refused = f"The workflow '{callee.name}' does not take item {index}."
    inputs = inputs_for(declared, given, refused, step, common)
    # A run masks an input of the type `secret` whole, which it knows only of its own.
    secret = (each.name for each in declared if each.type == "secret")
    shared = set(map(str.casefold, common)) - set(map(str.casefold, [*_own_names(config), *secret]))
    timeout = config.timeout_seconds_per_item
    return ChildCall(
        callee,
        inputs,
        index,
        timeout if 0 < timeout <= LONGEST_TIMEOUT_SECONDS else None,
        to_text(items[index]),
        is_reserved=True,
        shared=[name for name in inputs if name.casefold() in shared],
    )


def _conclude(
    config: ForEach.Config, items: list[Json], progress: _Progress, ran: list[ChildResult]
) -> Outcome:
    """Items start in order, so `ran` covers the first ones."""
    succeeded = sum(child.succeeded for child in ran)
    counts = {"succeeded": succeeded, "failed": len(ran) - succeeded, "skipped": len(items) - len(ran)}
    padded = [*ran, *[None] * counts["skipped"]]
    results = [
        {
            "index": index,
            "item": item,
            "status": child.status if child else "Skipped",
            "executionId": child and child.execution_id,
            "error": child.error if child and child.error else None,
        }
        for index, (item, child) in enumerate(zip(items, padded, strict=True))
    ]
    params: dict[str, Json] = {"total": len(items), **counts, "results": results}
    data = [child and child.return_data for child in padded]
    if not items:
        return Done("forEach: empty collection — no iterations.", params, data)

    lead = f"forEach {progress.subject}" if config.inline is None else "forEach"
    output = f"{lead}: {succeeded}/{len(items)} succeeded"
    output += "".join(f", {counts[name]} {name}" for name in ("failed", "skipped") if counts[name])
    if progress.first_failure is None:
        return Done(output, params, data, partial=any(child.partial for child in ran))
    params["firstError"] = ran[progress.first_failure].error
    if config.continue_on_error and succeeded:
        return Done(output, params, data, partial=True)
    kind = Failure.UNKNOWN if any(child.in_doubt for child in ran) else Failure.TRANSIENT
    error = f"Item {progress.first_failure} failed: {params['firstError']}"
    return Failed(error, kind, output, params, data)
