"""The runs that a retry carries on from: the run, those before it, and the children of all of them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

from django.db.models import Q

from executions.engine.resuming import Past, Try, name_and_graph, past_of, tries_among
from executions.models import Execution, Step
from executions.states import RunOutcome, Status
from workflows.definition.graph import Graph

_LINES_PER_QUERY = 100
_FIELDS = ("workflow", "version", "scope", "status", "outcome", "resumes", "parent", "parent_position")


@dataclass(frozen=True)
class Line:
    """The runs that carried on from each other, the latest first: of the workflow, one item or one call."""

    runs: list[Execution]

    @property
    def latest(self) -> Execution:
        return self.runs[0]

    @property
    def is_finished(self) -> bool:
        return self.latest.shown_outcome == RunOutcome.OK


def graph_of(run: Execution) -> Graph:
    return name_and_graph(run.version_id)[1].at(run.loops)


class History:
    def __init__(self, run: Execution) -> None:
        family = Execution.objects.filter(Q(pk=run.family_key) | Q(family=run.family_key))
        rows = family.exclude(status=Status.SKIPPED, resumes__isnull=False).order_by("created_at")
        self._runs = {each.pk: each for each in rows.only(*_FIELDS, "item_index", "item_digest")}
        self._successors = {each.resumes_id: each for each in self._runs.values() if each.resumes_id}
        self._children: dict[UUID | None, list[Execution]] = defaultdict(list)
        for each in self._runs.values():
            self._children[each.parent_id].append(each)

    def line_of(self, run: Execution) -> Line:
        while run.pk in self._successors:
            run = self._successors[run.pk]
        runs = [run]
        while before := runs[-1].resumes_id:
            runs.append(self._runs[before])
        return Line(runs)

    def children(self, lines: Sequence[Line]) -> dict[str, list[Line]]:
        """By the id of the node that started them. Of several attempts at an item, the best counts."""
        found: dict[str, dict[tuple[object, ...], Line]] = defaultdict(dict)
        for line in lines:
            for parent in reversed(line.runs):
                nodes = graph_of(parent).nodes
                for child in self._children[parent.pk]:
                    own = self.line_of(child)
                    last_call = next(each for each in own.runs if each.parent_id)
                    key = (line.latest.pk, child.workflow_id, last_call.item_index, last_call.item_digest)
                    of_node = found[nodes[child.parent_position or 0].id]
                    if key not in of_node or not of_node[key].is_finished:
                        of_node[key] = own
        return {node_id: list(each.values()) for node_id, each in found.items()}


def pasts_of(lines: Sequence[Line], without: Collection[str] = ()) -> Iterator[dict[str, Past]]:
    """One for each line. `without` are node ids."""
    left = iter(lines)
    while batch := list(islice(left, _LINES_PER_QUERY)):
        steps = Step.objects.filter(execution__in=[run.pk for line in batch for run in line.runs])
        by_run: dict[UUID, list[Try]] = defaultdict(list)
        for each in tries_among(steps.exclude(node_id__in=without).defer("output", "params_json", "trace")):
            by_run[each.row.execution_id].append(each)
        for line in batch:
            ids = [run.pk for run in line.runs]
            yield past_of(ids, (each for pk in ids for each in by_run[pk]))
