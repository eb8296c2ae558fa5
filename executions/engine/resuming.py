"""What the steps of earlier runs achieved, for a run that carries on from them, in whichever version."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from uuid import UUID

from django.db.models import F, QuerySet
from pydantic import ValidationError

from executions.activities.contract import Activity, Done
from executions.engine.large.results import Place, without_large_results
from executions.engine.step_state import is_cut, result_and_form
from executions.masking.results import secrets_of
from executions.models import Execution, Step
from executions.states import Status
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import in_types
from workflows.definition.problems import shorten
from workflows.definition.sensitive import sensitive_of
from workflows.definition.values import Json, parse
from workflows.models import WorkflowVersion

KEPT = "Kept from the run that this one retries."
Types = Mapping[str, NodeType]


@dataclass(frozen=True)
class Try:
    """A step that really ran, with its node as it was then."""

    row: Step
    node: Node
    place: Place | None = None
    """Of a large result, which the row then lacks."""

    @property
    def input(self) -> dict[str, Json]:
        """Masked and cut."""
        return dict(parse(self.row.input_json or "{}"))

    @property
    def succeeded(self) -> bool:
        # A step can finish just as it is cancelled. Only then does a cancelled one have a sealed result.
        status, is_sealed = self.row.status, bool(self.row.sealed_result or self.place)
        return status == Status.SUCCEEDED or (status == Status.CANCELLED and is_sealed)

    def is_no_later_than(self, other: "Try") -> bool:
        mine, theirs = self.row.started_at, other.row.started_at
        return bool(mine and theirs and mine <= theirs)

    def only_read(self, types: Types) -> bool:
        written = self.input
        return reads_only(types.get(self.node.type), None if is_cut(written) else written)

    def was_a_call(self, types: Types) -> bool:
        node_type = types.get(self.node.type)
        return bool(node_type and (node_type.workflow_key or node_type.body_key))

    def result_for(self, node: Node, activity: Activity, secrets: set[str], whole: Step) -> Done:
        """`whole` has the result. Adds its secrets to `secrets`, also those no longer marked."""
        result, form = result_and_form(whole, secrets)
        for sensitive in (form.sensitive, sensitive_of(node)):
            secrets.update(secrets_of(result, sensitive, activity.output_types))
        return Done(
            result.output,
            in_types(result.params, activity.param_types(node)),
            result.data,
            result.error,
            self.row.trace,
            self.row.is_partial,
            items=result.items,
            withheld=result.withheld,
            warnings=self.row.warnings,
            data_starts_at=form.data_starts_at,
        )


@dataclass(frozen=True)
class Past:
    """What became of one node id in the earlier runs."""

    tries: list[Try] = field(default_factory=list)
    """The latest first."""

    @property
    def success(self) -> Try | None:
        return next((each for each in self.tries if each.succeeded and not each.row.is_partial), None)

    def effect(self, types: Types) -> Try | None:
        """The try that must not be repeated. A call that did a part carries on inside its child runs."""
        for each in self.tries:
            is_half_a_call = each.row.is_partial and each.was_a_call(types)
            if each.succeeded and not is_half_a_call and not each.only_read(types):
                return each
        return None

    def doubt(self, types: Types) -> Try | None:
        """The try that may have had its effect. What is unknown of a call is unknown of its children."""
        for each in self.tries:
            if each.succeeded or not each.row.input_json or each.only_read(types):
                continue
            return each if each.row.in_doubt and not each.was_a_call(types) else None
        return None

    def may_have_acted(self, types: Types) -> bool:
        return bool(self.effect(types) or self.doubt(types)) or any(x.was_a_call(types) for x in self.tries)


def reads_only(node_type: NodeType | None, config: Mapping[str, Json] | None) -> bool:
    """If the config is not known or not valid, only a type that never looks at it is sure to."""
    if node_type is None:
        return False
    parsed = None
    with suppress(ValidationError):
        parsed = None if config is None else node_type.Config.from_written(config)
    with suppress(AttributeError):
        return node_type.reads_only(parsed)
    return False


def is_edited(before: Node, now: Node) -> bool:
    """In what it does. As JSON, because Python holds 1 and true to be equal."""
    old, new = ([each.type, each.config, each.target, each.credential_id] for each in (before, now))
    return json.dumps(old, sort_keys=True, default=repr) != json.dumps(new, sort_keys=True, default=repr)


def is_always_worked_out(node: Node, node_type: NodeType, graph: Graph) -> bool:
    """For a step that only reads: its result follows from the run's data, but not through its input."""
    return node_type.category == "controlFlow" or (node.is_trigger and node in graph.manual_triggers)


def why_retyped(done: Try, node: Node) -> str:
    """Its result would not fit the new type, and running that may do the same work again."""
    return (
        f"'{shorten(node.label)}' has done its work as a step of the type {shorten(done.node.type)}, and is "
        f"now of the type {shorten(node.type)}. Change it back to keep that work, or add a new step instead."
    )


@lru_cache(maxsize=128)
def name_and_graph(version_id: UUID) -> tuple[str, Graph]:
    version = WorkflowVersion.objects.get(pk=version_id)
    return version.name, version.graph


def earlier_runs(execution: Execution) -> list[UUID]:
    """The runs that it retries, the latest first."""
    found, run_id = [], execution.resumes_id
    while run_id:
        found.append(run_id)
        run_id = Execution.objects.values_list("resumes_id", flat=True).get(pk=run_id)
    return found


def tries_among(steps: QuerySet[Step]) -> Iterable[Try]:
    """A step that was only kept has no attempts. It says nothing new, and its node may be another."""
    rows = steps.annotate(version=F("execution__version_id"), scope=F("execution__scope"))
    for row, place in without_large_results(rows.filter(attempt_count__gt=0)):
        graph = name_and_graph(vars(row)["version"])[1].at(parse(vars(row)["scope"] or "[]"))
        yield Try(row, graph.nodes[row.position], place)


def past_of(run_ids: list[UUID], tries: Iterable[Try] | None = None) -> dict[str, Past]:
    """By node id. The runs come with the latest first."""
    if not run_ids:
        return {}
    if tries is None:
        tries = tries_among(Step.objects.filter(execution__in=run_ids))
    past: dict[str, Past] = defaultdict(Past)
    for each in sorted(tries, key=lambda each: run_ids.index(each.row.execution_id)):
        past[each.node.id].tries.append(each)
    return dict(past)
