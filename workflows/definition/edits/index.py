"""Every mention in a definition, and what each means."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.mentions import Mention, as_it_is, as_word, in_condition, in_shortcut, in_templates
from workflows.definition.parameters import parameters_of
from workflows.definition.picks import Path
from workflows.definition.sensitive import paths_of
from workflows.definition.structure import read_graph
from workflows.definition.values import Json

Loops = tuple[str, ...]


class Subject(NamedTuple):
    """A node or an edge, and the loops in whose body it lies."""

    loops: Loops
    kind: Literal["node", "edge"]
    id: str


class Declared(NamedTuple):
    """What a name can stand for. An input of the whole graph has no node, and a step no name."""

    kind: Literal["step", "input", "param", "case"]
    loops: Loops
    node: str
    name: str = ""


@dataclass(frozen=True)
class Reader:
    node: Node
    """Whose ancestors it sees. For an edge, that is its target."""
    mentions: list[Mention]
    """Their paths start at the definition."""


class Index:
    """Disabled steps count like others, since they may be enabled again. Raises BrokenDefinition."""

    def __init__(self, definition: Json) -> None:
        read_graph(definition)
        enabled = copy.deepcopy(definition)
        _enable(enabled)
        self.graphs = {tuple(each.loops): each for each in read_graph(enabled).with_bodies()}
        self.readers = dict(self._readers_in(enabled, (), ()))
        self._inputs = cache(self._find_inputs)
        self._publishers = cache(self._find_publishers)

    def _readers_in(self, written: Json, loops: Loops, at: Path) -> Iterator[tuple[Subject, Reader]]:
        graph = self.graphs[loops]
        for position, raw in enumerate(written["nodes"] or ()):
            if node := graph.node(raw["id"]):
                place = (*at, "nodes", position, "data")
                found = [each.below(*place) for each in _in_node(node, raw["data"], graph)]
                yield Subject(loops, "node", node.id), Reader(node, found)
                if node.index in graph.bodies:
                    key = catalog.body_key(node.type) or ""
                    yield from self._readers_in(node.config[key], (*loops, node.id), (*place, "config", key))
        positions = {raw["id"]: position for position, raw in enumerate(written.get("edges") or ())}
        for edge in graph.edges:
            in_tree = (*in_condition(edge.expression, graph), *in_templates(edge.expression, graph))
            found = [each.below("conditionExpression") for each in in_tree]
            found += [each.below("condition") for each in in_shortcut(edge.shortcut)]
            found = [each.below(*at, "edges", positions[edge.id], "data") for each in found]
            yield Subject(loops, "edge", edge.id), Reader(graph.nodes[edge.target], found)

    def meaning(self, mention: Mention, loops: Loops, reader_id: str) -> frozenset[Declared]:
        """Empty if nothing declares it. The mention may be one of another definition."""
        graph = self.graphs.get(loops)
        if graph is None or (reader := graph.node(reader_id)) is None:
            return frozenset()
        name = mention.name
        if mention.kind == "step":
            return frozenset(Declared("step", at, node.id) for at, node in self._steps(name, loops))
        if mention.kind == "input":
            return frozenset(self._input(name, loops))
        if mention.kind == "variable":
            published = (Declared("param", at, n.id, name) for at, n in self._suppliers(name, loops, reader))
            return frozenset((*self._input(name, loops), *published))
        if mention.kind == "param":
            steps = self._steps(mention.step, loops) if mention.step else [(loops, reader)]
            return frozenset(each for at, node in steps for each in self._param(name, at, node))
        steps = self._steps(mention.step, loops) if mention.step else self._suppliers("case", loops, reader)
        return frozenset(
            Declared("case", at, node.id, case)
            for at, node in steps
            for case in cases_of(node)
            if name in ("", case)
        )

    def _steps(self, name: str, loops: Loops) -> list[tuple[Loops, Node]]:
        named = self.graphs[loops].named(name)
        return [(loops, node) for node in named] if named or not loops else self._steps(name, loops[:-1])

    def _input(self, name: str, loops: Loops) -> list[Declared]:
        if same := self._inputs(loops).get(name.casefold()):
            return [each for each in same if each.name == name] or same[:1]
        return self._input(name, loops[:-1]) if loops else []

    def _find_inputs(self, loops: Loops) -> dict[str, list[Declared]]:
        graph = self.graphs[loops]
        given = inputs_of(graph.around[1]) if graph.around else []
        found = defaultdict(list)
        for name in given:
            found[name.casefold()].append(Declared("input", loops[:-1], loops[-1], name))
        for name in (name for node in graph.manual_triggers for name in inputs_of(node)):
            # In a body, a trigger only declares again what the loops and the workflow give.
            if not (name.casefold() in map(str.casefold, given) or (loops and self._input(name, loops[:-1]))):
                found[name.casefold()].append(Declared("input", loops, "", name))
        return found

    def _param(self, name: str, loops: Loops, node: Node) -> list[Declared]:
        if node.type == "manualTrigger":
            return self._input(name, loops) if name.casefold() in map(str.casefold, inputs_of(node)) else []
        if node.type in catalog and catalog[node.type].republishes and not node.is_trigger:
            return list(self.meaning(Mention("variable", name.lower()), loops, node.id))
        is_published = node in self._publishers(loops).get(name.lower(), ())
        return [Declared("param", loops, node.id, name.lower())] if is_published else []

    def _suppliers(self, name: str, loops: Loops, reader: Node) -> list[tuple[Loops, Node]]:
        graph = self.graphs[loops]
        own = [(loops, n) for n in self._publishers(loops).get(name, ()) if graph.is_ancestor(n, reader)]
        return own + (self._suppliers(name, loops[:-1], graph.around[1]) if graph.around else [])

    def _find_publishers(self, loops: Loops) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for node in self.graphs[loops].nodes:
            for name in catalog[node.type].param_names(node) if node.type in catalog else ():
                found[name.lower()].append(node)
        return found

    def title(self, subject: Subject) -> str:
        graph, node = self.graphs[subject.loops], self.readers[subject].node
        if subject.kind == "node":
            return f"“{node.label}”"
        source = next(graph.nodes[each.source] for each in graph.edges if each.id == subject.id)
        return f"The edge from “{source.label}” to “{node.label}”"


def inputs_of(node: Node) -> list[str]:
    """Those that a manual trigger declares, or that a loop gives to its body."""
    if node.type == "manualTrigger":
        return [each.name for each in parameters_of(node)]
    return list(catalog[node.type].body_inputs(node)) if node.type in catalog else []


def cases_of(node: Node) -> list[str]:
    return list(catalog[node.type].case_names(node)) if node.type in catalog else []


def _enable(graph: Json) -> None:
    if not isinstance(graph, dict):
        return
    for key in ("nodes", "edges"):
        for item in graph[key] if isinstance(graph.get(key), list) else ():
            if isinstance(item, dict) and isinstance(data := item.get("data"), dict):
                data.pop("disabled", None)
                body_key = catalog.body_key(str(data.get("activityType") or item.get("type")))
                _enable(data["config"].get(body_key) if isinstance(data.get("config"), dict) else None)


def _in_node(node: Node, data: dict[str, Json], graph: Graph) -> Iterator[Mention]:
    body_key = catalog.body_key(node.type)
    config = {key: value for key, value in node.config.items() if key != body_key and key[:1] != "_"}
    targets = {key: data.get(key) for key in ("targetMachineId", "credentialId")}
    yield from in_templates({"config": config, **targets}, graph)
    for each in in_templates(data.get("breakpointCondition"), graph):
        yield replace(each.below("breakpointCondition"), is_validated=False)
    for own, at in ((node, ("config",)), (node.lookup, ("config", "once", "lookup", "config"))):
        if own and own.type in catalog:
            yield from (each.below(*at) for each in catalog[own.type].mentions(own, graph))
    yield from _masked_params(node)
    if graph.around and node.type == "manualTrigger":
        yield from _declared_again(node)


def _masked_params(node: Node) -> Iterator[Mention]:
    entries = node.config.get("sensitive")
    for position, entry in enumerate(entries if isinstance(entries, list) else ()):
        path = paths_of(entry)[0] if isinstance(entry, str) else ()
        if path[1:] and path[0] in ("param", "json") and isinstance(name := path[1], str):
            start = entry.find(name, len(path[0]) * entry.startswith(f"{path[0]}."))
            span, place = (start, start + len(name)), ("config", "sensitive", position)
            yield Mention("param", name, span, as_word, path=place)


def _declared_again(trigger: Node) -> Iterator[Mention]:
    entries = trigger.config.get("parameters")
    for position, entry in enumerate(entries if isinstance(entries, list) else ()):
        if isinstance(entry, dict) and isinstance(name := entry.get("name"), str):
            place = ("config", "parameters", position, "name")
            yield Mention("input", name, (0, len(name)), as_it_is, path=place)
