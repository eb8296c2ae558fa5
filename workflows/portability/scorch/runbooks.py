"""Translates one runbook into a workflow, as an export file of our own would hold it."""

import uuid

from workflows.definition.findings import KEY
from workflows.definition.problems import shorten
from workflows.definition.slots import as_guid
from workflows.definition.structure import MOST_NODES
from workflows.definition.values import Json
from workflows.portability.scorch import activities, filters, layout
from workflows.portability.scorch.contents import (
    LINK,
    Contents,
    Names,
    kind_of,
    objects_of,
    plain_name,
    signature_of,
)
from workflows.portability.scorch.control_kinds import callee_of
from workflows.portability.scorch.elements import Element, Unreadable
from workflows.portability.scorch.flow import Flow
from workflows.portability.scorch.steps import Edge, Link, Step
from workflows.portability.scorch.texts import Scope, Texts

MOST_LINKS = 2 * MOST_NODES
_RUNBOOK_SETTINGS = {
    "Schedule": "could only run in the hours of a schedule, and now runs at any time",
    "PolicyTimeout": "had a time limit for the whole run, and now has none",
    "ASC_Username": "ran under an account of its own, and now runs as the worker",
}


def translate(policy: Element, contents: Contents) -> tuple[dict[str, Json], list[str]]:
    """The workflow, and the notes about it. Raises Unreadable if it is too large.

    Each encrypted value adds a secret to the contents' variables.
    """
    runbook = _Runbook(policy, contents)
    workflow = {
        "name": policy.text("Name") or "Unnamed runbook",
        "description": policy.text("Description"),
        "sourceId": source_id(policy.guid("UniqueID")) if policy.guid("UniqueID") else None,
        "maxConcurrentExecutions": policy.number("MaxParallelRequests") or None,
        "dependencies": list(runbook.dependencies.values()),
        "definition": runbook.definition(),
    }
    return workflow, [f"'{shorten(step.label)}': {note}" for step in runbook.steps for note in step.notes]


def source_id(written: str) -> str:
    """Calls are rebound by GUID, and a file that was written by hand may have other ids."""
    return as_guid(written) or str(uuid.uuid5(uuid.NAMESPACE_OID, written))


class _Runbook:
    def __init__(self, policy: Element, contents: Contents) -> None:
        objects = objects_of(policy)
        links = [each for each in objects if kind_of(each) == LINK]
        if len(objects) - len(links) > MOST_NODES or len(links) > MOST_LINKS:
            raise Unreadable(f"It is over the limit of {MOST_NODES:,} activities or {MOST_LINKS:,} links.")
        self._ids, self._edge_ids = Names(("run", "manual", "globals")), Names()
        self.steps = [self._step(each, contents) for each in objects if kind_of(each) != LINK]
        self.edges: list[Edge] = []
        self.dependencies: dict[str, Json] = {}
        self._entrances: dict[Step, Step] = {}
        self._joined: set[tuple[Step, Step]] = set()
        by_id = {step.element.guid("UniqueID"): step for step in reversed(self.steps)}
        by_id.pop("", None)
        ends = [
            (each, by_id.get(each.guid("SourceObject")), by_id.get(each.guid("TargetObject")))
            for each in links
        ]
        whole = [Link(each, source, target) for each, source, target in ends if source and target]
        flow = Flow(self.steps, whole)
        self._scope = Scope(contents, signature_of(policy), by_id, flow)
        own = list(self.steps)
        # Earlier steps first, since one that turns out to be a placeholder publishes nothing.
        for step in (*flow.ordered, *flow.in_loop):
            self._configure(step)
        for link in whole:
            self._connect(link)
        trigger = self._trigger(own)
        for element, source, target in ends:
            if not (source and target):
                lost = "comes from" if target else "leads to"
                name, missing = (
                    element.text("Name"),
                    element.guid("SourceObject" if target else "TargetObject"),
                )
                why = f"it {lost} the activity {shorten(missing)}, which is not in the runbook"
                message = f"its link '{shorten(name)}' is left out, because {why}"
                (source or target or trigger).find("dangling-link", message)
        for tag, message in _RUNBOOK_SETTINGS.items():
            if policy.text(tag).strip("{}0-") or any(each.children for each in policy.all(tag)):
                trigger.find("runbook-setting", f"the runbook {message}")
        for step in flow.in_loop[:1]:
            trigger.find(
                "cycle",
                f"links form a loop at or before '{shorten(step.label)}'. Use a forEach or a retry",
            )

    def definition(self) -> Json:
        cells = layout.cells_for(self.steps, self.edges)
        taken, sources = set(cells.values()), dict.fromkeys(self.steps, 0)
        edges = []
        for edge in self.edges:
            sources[edge.target] += 1
            bend = layout.bend_for(cells[edge.source], cells[edge.target], taken)
            data = edge.data | ({"controlPoints": bend} if bend else {})
            edges.append(
                {
                    "id": edge.id,
                    "type": "labeled",
                    "source": edge.source.id,
                    "target": edge.target.id,
                    "data": data,
                }
            )
        ordered = sorted(self.steps, key=cells.__getitem__)
        return {"nodes": [_node(step, cells[step], sources[step] > 1) for step in ordered], "edges": edges}

    def _step(self, element: Element, contents: Contents) -> Step:
        kind = kind_of(element)
        label = element.text("Name") or kind
        step = Step(self._ids.take(plain_name(label, "step").lower()[:40]), label, kind, element)
        step.disabled = not element.flag("Enabled", True)
        step.drawn_at = element.number("PositionX") or 0, element.number("PositionY") or 0
        activities.declare(step, contents)
        return step

    def _add(self, step_id: str, label: str, type_name: str, config: Json, beside: Step) -> Step:
        self.steps.append(Step(step_id, label, type=type_name, config=config, drawn_at=beside.drawn_at))
        return self.steps[-1]

    def _add_transform(self, texts: Texts, label: str) -> Step:
        return self._add(texts.helper_id, label, "transform", {"expression": texts.expression}, texts.reader)

    def _join(self, source: Step, target: Step, data: Json = None, edge_id: str = "") -> None:
        data = {"condition": f"{source.id}.success"} if data is None else data
        self.edges.append(
            Edge(source, target, data, self._edge_ids.take(edge_id or f"{source.id}-{target.id}"))
        )
        self._joined.add((source, target))

    def _configure(self, step: Step) -> None:
        texts = Texts(self._scope, step, self._ids.take(f"{step.id}_values"))
        activities.configure(step, texts)
        self._entrances[step] = step
        if texts.computed:
            self._entrances[step] = self._add_transform(texts, f"Values for {step.label}")
            self._join(self._entrances[step], step)
        if step.type == "startWorkflow":
            callee, path = callee_of(step.element, self._scope.contents), step.element.text("PolicyPath")
            by_id = "" if step.element.flag("TriggerByPolicyPath") else step.element.guid("PolicyObjectID")
            called = step.config["workflowNameOrId"] = source_id(callee.id if callee else by_id or path)
            name = callee.name if callee else path.rpartition("\\")[2]
            self.dependencies[called] = {"kind": "workflow", "sourceId": called, "name": name}
        if step.type != "junction" and self._scope.flow.may_run_twice(step):
            message = (
                "SCOrch ran this and all that follows once for each link that fired, and several can. "
                "Here it runs once, when all of them have settled"
            )
            step.find("runs-once", message)

    def _connect(self, link: Link) -> None:
        source, target = link.source, self._entrances[link.target]
        texts = Texts(self._scope, link.target, self._ids.take(f"{source.id}_filter"), after=source)
        data = filters.edge_data(link, texts)
        is_live = link.is_enabled and link.target.element.flag("Enabled", True)
        if is_live and filters.handles_failure(link) and not source.is_trigger:
            source.config["onError"] = "tolerate"
        if texts.computed:
            helper = self._add_transform(texts, "Values for a filter")
            self._join(source, helper, {"condition": "always"})
            source = helper
        seconds = max(link.element.number("WaitDelay") or 0, 0)
        # Two edges cannot join the same steps, so a second link gets a step of its own.
        if seconds or (source, target) in self._joined:
            label = f"Wait {seconds:,} s" if seconds else "Second link"
            pause = self._add(self._ids.take("wait"), label, "delay", {"seconds": seconds}, link.target)
            self._join(pause, target)
            target = pause
        self._join(source, target, data, link.element.guid("UniqueID"))

    def _trigger(self, own: list[Step]) -> Step:
        """Adds one if the runbook has none that works."""
        starts = [step for step in own if not self._scope.flow.incoming[step]]
        if working := [step for step in own if step.is_trigger and not step.disabled]:
            return working[0]
        trigger = self._add(
            self._ids.take("start"), "Start", "manualTrigger", {}, (starts or own or [Step("", "")])[0]
        )
        for step in starts:
            if not step.is_trigger:
                self._join(trigger, self._entrances[step])
        return trigger


def _node(step: Step, cell: layout.Cell, has_several_sources: bool) -> Json:
    # What was switched off in SCOrch never ran, so nothing is lost with it.
    findings = [
        each
        for each in step.findings
        if step.element.flag("Enabled", True) or each["code"] == "dangling-link"
    ]
    kept = {"type": step.kind, "properties": step.kept, "findings": findings}
    config = step.config | (
        {KEY: {key: value for key, value in kept.items() if value}} if step.kept or findings else {}
    )
    optional = {
        "description": step.element.text("Description"),
        "targetMachineId": step.target,
        "disabled": step.disabled,
        # A junction must not go on because one branch arrived while another failed.
        "join": ("all" if step.type == "junction" else "any") if has_several_sources else "",
    }
    return {
        "id": step.id,
        "type": "activity",
        "position": {"x": cell[0] * layout.COLUMN, "y": cell[1] * layout.ROW},
        "data": {"label": step.label, "activityType": step.type, "config": config}
        | {key: value for key, value in optional.items() if value},
    }
