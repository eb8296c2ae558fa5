"""What carrying on from a run would keep and what it would run, in its loops and called workflows too."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Literal
from uuid import UUID

from executions.engine.resuming import (
    Past,
    Try,
    is_always_worked_out,
    is_edited,
    name_and_graph,
    reads_only,
    why_retyped,
)
from executions.models import Execution
from executions.retrying.history import History, Line, graph_of, pasts_of
from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import shorten
from workflows.definition.templates import has_template
from workflows.definition.values import to_text
from workflows.models import Workflow, WorkflowVersion
from workflows.rights import Level, Rights

Fate = Literal["kept", "runs", "unknown", "removed"]
Change = Literal["", "added", "edited"]

_HIDDEN = "A step of a workflow that you may not see"


@dataclass(frozen=True)
class PlannedStep:
    place: str
    """The loops and calls that it lies in; empty at the top."""
    node_id: str
    name: str
    fate: Fate
    change: Change = ""
    note: str = ""
    count: int = 1
    """For how many items or calls this holds."""


@dataclass
class Plan:
    earlier: Execution
    version: WorkflowVersion
    steps: list[PlannedStep] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """Why it cannot start."""
    called_versions: set[UUID] = field(default_factory=set)

    @property
    def unknown(self) -> list[PlannedStep]:
        return [step for step in self.steps if step.fate == "unknown"]

    @property
    def digest(self) -> str:
        """Differs if anything that was shown, or any version that would run, does."""
        facts = [self.earlier.pk, self.version.pk, sorted(self.called_versions), self.steps]
        return sha256(ascii(facts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class _Place:
    """One graph of the versions that would run."""

    graph: Graph
    before: Sequence[Graph]
    """What stood here in the earlier runs. Empty if the place is new."""
    workflow_id: UUID
    path: tuple[str, ...] = ()
    is_visible: bool = True

    def is_active(self, node: Node | None) -> bool:
        return node is not None and not node.disabled and self.graph.is_reachable(node)

    def change_of(self, node: Node) -> Change:
        if not (known := [old for graph in self.before if (old := graph.node(node.id))]):
            return "added"
        return "edited" if is_edited(known[0], node) else ""

    def name_of(self, node: Node) -> str:
        return f"'{shorten(node.label)}'" if self.is_visible else _HIDDEN.lower()


def make_plan(earlier: Execution, version: WorkflowVersion, rights: Rights) -> Plan:
    history = History(earlier)
    line, planning = history.line_of(earlier), _Planning(Plan(earlier, version), history, rights)
    planning.visit(_Place(name_and_graph(version.pk)[1], _graphs_of([line]), earlier.workflow_id), [line])
    planning.find_twins()
    planning.plan.obstacles = [*dict.fromkeys(map(storable, planning.plan.obstacles))]
    return planning.plan


class _Planning:
    def __init__(self, plan: Plan, history: History, rights: Rights) -> None:
        self.plan, self._history, self._rights = plan, history, rights
        self._gone: dict[Node, _Place] = {}
        """Nodes that had an effect, or may have, and are no longer where they were."""
        self._added: dict[str, list[tuple[Node, _Place]]] = defaultdict(list)
        """By type."""

    def visit(self, place: _Place, lines: Sequence[Line], finished: Sequence[Line] = ()) -> None:
        """`lines` carry on here, and `finished` are kept whole."""
        in_order = (place.graph.nodes[index] for index in place.graph.sources_first)
        active = {node.id: node for node in in_order if place.is_active(node)}
        changes = {node.id: place.change_of(node) for node in active.values()}
        fates: dict[str, Counter[tuple[Fate, str]]] = defaultdict(Counter)
        kept: dict[str, set[UUID]] = defaultdict(set)
        removed: Counter[Node] = Counter()
        for line, past in zip(lines, pasts_of(lines), strict=True):
            for node in active.values():
                fate, note = self._fate(place, node, past.get(node.id, Past()))
                fates[node.id][fate, note] += 1
                if fate == "kept":
                    kept[node.id].update(run.pk for run in line.runs)
            removed.update(_effects_beside(active, past))
        for past in pasts_of(finished, without=active) if finished else ():
            removed.update(_effects_beside(active, past))

        children = self._history.children(lines)
        for node in active.values():
            for (fate, note), count in sorted(fates[node.id].items()):
                self._list(place, node, fate, changes[node.id], note, count)
            if changes[node.id] == "added":
                self._added[node.type].append((node, place))
            carrying_on: list[Line] = []
            done: list[Line] = []
            for child in children.pop(node.id, []):
                (done if any(run.parent_id in kept[node.id] for run in child.runs) else carrying_on).append(
                    child
                )
            self._visit_kept_call(place, node, done)
            if not lines or any(fate != "kept" for fate, _ in fates[node.id]):
                self._visit_call(place, node, carrying_on)
        for node, count in removed.items():
            self._gone[node] = place
            self._list(place, node, "removed", "", "What it did is not undone.", count)
        for stranded in children.values():
            self._visit_stranded(place, stranded)

    def find_twins(self) -> None:
        """A step that was moved, or cut and pasted, looks new, and would do its work again."""
        for old, old_place in self._gone.items():
            for node, place in self._added[old.type]:
                is_namesake = node.id.casefold() == old.id.casefold() or node.label == old.label
                if is_namesake or not is_edited(old, node):
                    self.plan.obstacles.append(
                        f"The work of {old_place.name_of(old)} may be done already, and the new step "
                        f"{place.name_of(node)} looks like it under another id or in another place, so it "
                        "would be done twice. Put the old step back, or give the new one an id, a name and "
                        "settings of its own."
                    )
                    break

    def _fate(self, place: _Place, node: Node, past: Past) -> tuple[Fate, str]:
        node_type, last = catalog.get(node.type), past.tries[0] if past.tries else None
        # What a template gave last time stands in for it, so that the settings can be read.
        given = last.input if last else {}
        config = {key: given.get(key, v) if has_template(v) else v for key, v in node.config.items()}
        if node_type and reads_only(node_type, config):
            done = past.success
            if done and not (
                is_edited(done.node, node) or is_always_worked_out(node, node_type, place.graph)
            ):
                return "kept", "It only reads, and runs again if what it reads has changed."
            return "runs", "It changes nothing." if done else ""
        if done := past.effect(catalog):
            if done.node.type != node.type:
                self.plan.obstacles.append(
                    why_retyped(done, node) if place.is_visible else f"{_HIDDEN} has changed its type."
                )
            if is_edited(done.node, node):
                return "kept", "It has done its work, so the edit does not apply to this run."
            return (
                "kept",
                "It did only a part of its work, and is not repeated." if done.row.is_partial else "",
            )
        if (doubt := past.doubt(catalog)) and not _is_guarded(doubt, node):
            return "unknown", "It may have had its effect. Check that before it runs again."
        return "runs", ""

    def _visit_call(self, place: _Place, node: Node, lines: Sequence[Line]) -> None:
        by_workflow: dict[UUID, list[Line]] = defaultdict(list)
        for line in lines:
            by_workflow[line.latest.workflow_id].append(line)
            if line.latest.is_live:
                self.plan.obstacles.append(f"The child run {line.latest.pk} has not ended yet.")
        path = (*place.path, shorten(node.label))
        if body := place.graph.bodies.get(node.index):
            inner = replace(place, graph=body, before=_bodies_before(place, node), path=path)
            self._carry_on(inner, by_workflow.pop(place.workflow_id, []))
        for workflow in _callees(node, [*by_workflow]):
            own, version_id = by_workflow.pop(workflow.pk, []), workflow.published_version_id
            if version_id is None or (not own and version_id in self.plan.called_versions):
                continue
            self.plan.called_versions.add(version_id)
            graph = name_and_graph(version_id)[1]
            before = _graphs_of(own) or ([] if place.change_of(node) else [graph])
            is_visible = place.is_visible and self._rights.level(workflow) >= Level.VIEW
            self._carry_on(_Place(graph, before, workflow.pk, path, is_visible), own)
        for stranded in by_workflow.values():
            self._visit_stranded(replace(place, path=path), stranded)

    def _carry_on(self, place: _Place, lines: Sequence[Line]) -> None:
        if (finished := [line for line in lines if line.is_finished]) and place.is_visible:
            note = "Nothing in them runs again, and no edit applies to them."
            step = PlannedStep(
                _joined(place.path), "", "Finished items and calls", "kept", "", note, len(finished)
            )
            self.plan.steps.append(step)
        self.visit(place, [line for line in lines if not line.is_finished], finished)

    def _visit_kept_call(self, place: _Place, node: Node, lines: Sequence[Line]) -> None:
        """Nothing in it runs, but a step may have been moved out of it."""
        if lines and place.change_of(node):
            body = place.graph.bodies.get(node.index) or Graph([], [])
            inner = replace(place, graph=body, before=[body], path=(*place.path, shorten(node.label)))
            inner = self._seen_in(inner, lines)
            for past in pasts_of(lines, without=[each.id for each in body.nodes if inner.is_active(each)]):
                self._gone |= dict.fromkeys(_effects_beside({}, past), inner)

    def _visit_stranded(self, place: _Place, lines: Sequence[Line]) -> None:
        """Child runs that nothing carries on from."""
        self.visit(replace(self._seen_in(place, lines), graph=Graph([], []), before=[]), lines)

    def _seen_in(self, place: _Place, lines: Sequence[Line]) -> _Place:
        ids = {line.latest.workflow_id for line in lines}
        is_visible = self._rights.workflows().filter(pk__in=ids).count() == len(ids)
        return replace(place, is_visible=place.is_visible and is_visible)

    def _list(self, place: _Place, node: Node, fate: Fate, change: Change, note: str, count: int) -> None:
        if place.is_visible:
            names = (_joined(place.path), storable(node.id), storable(shorten(node.label)))
            self.plan.steps.append(PlannedStep(*names, fate, change, note, count))
        elif fate == "unknown":
            self.plan.steps.append(PlannedStep("", "", _HIDDEN, fate, "", note, count))


def _effects_beside(active: dict[str, Node], past: dict[str, Past]) -> list[Node]:
    tries = (each.effect(catalog) or each.doubt(catalog) for id, each in past.items() if id not in active)
    return [each.node for each in tries if each]


def _is_guarded(doubt: Try, node: Node) -> bool:
    """Its once-key settles the doubt, or its author says that repeating it is harmless."""
    once, before, retry = node.config.get("once"), doubt.node.config.get("once"), node.config.get("retry")
    if isinstance(once, dict) and isinstance(before, dict) and once.get("key"):
        return bool(once["key"] == before.get("key"))
    return isinstance(retry, dict) and to_text(retry.get("onUnknown")).lower() == "true"


def _callees(node: Node, called_before: list[UUID]) -> list[Workflow]:
    key = catalog[node.type].workflow_key if node.type in catalog else None
    if not (written := to_text(node.config.get(key or "")).strip()):
        return []
    known = Workflow.objects.filter(pk__in=called_before)
    if has_template(written):
        return list(known)
    for among in (known, Workflow.objects.all()):
        with suppress(Refusal):
            return [among.find(written)]
    return []


def _graphs_of(lines: Sequence[Line]) -> list[Graph]:
    return [*dict.fromkeys(graph_of(run) for line in lines for run in line.runs)]


def _bodies_before(place: _Place, loop: Node) -> list[Graph]:
    loops = ((graph, graph.node(loop.id)) for graph in place.before)
    return [graph.bodies[old.index] for graph, old in loops if old and old.index in graph.bodies]


def _joined(path: tuple[str, ...]) -> str:
    return storable(" › ".join(path))
