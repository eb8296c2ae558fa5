"""Every place where a node or an edge reads a value, and why it may find none."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from workflows.definition import conditions
from workflows.definition.catalog import NodeType
from workflows.definition.config import without_blanks
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import Level, shorten
from workflows.definition.templates import Reference, Template, references, scan, strings_in
from workflows.definition.values import MISSING

NO_SUCH_GLOBAL = "names no global"


@dataclass(frozen=True)
class Doubt:
    message: str
    is_certain: bool = False
    """No run can have the value."""


def templates_of(node: Node, node_type: NodeType, graph: Graph) -> Iterator[tuple[str, Template]]:
    """With their fields. A loop's body is a graph of its own."""
    config = without_blanks(node_type.Config, node_type.without_comments(node.config))
    config.pop(node_type.body_key or "", None)
    data = {"targetMachineId": node.target, "credentialId": node.credential_id}
    for field, text in (*strings_in(config, "config"), *strings_in(data, "data")):
        yield from ((field, template) for template in scan(text, graph))


def read_by_condition(condition: conditions.Condition, graph: Graph) -> Iterator[tuple[str, Reference]]:
    for comparison in conditions.comparisons(condition):
        for operand in comparison.operands:
            if isinstance(operand, Reference):
                yield comparison.place, operand
            for _, text in strings_in(operand, ""):
                yield from ((comparison.place, found) for _, found in references(text, graph))


@dataclass(frozen=True)
class Scope:
    """What the nodes of one graph can read."""

    graph: Graph
    types: Mapping[str, NodeType]
    global_names: Collection[str] | None
    """In folded case. None if they are not known."""

    def judge(self, template: Template, reader: Node) -> tuple[Level, str, str] | None:
        """The level, code and message of the template's problem, if it has one."""
        if template.problem:
            return Level.ERROR, "invalid-template", f"{shorten(template.written)}: {template.problem}"
        doubt = template.reference and self.doubt(template.reference, reader)
        if doubt and doubt.is_certain:
            return Level.ERROR, "invalid-template", doubt.message
        if doubt and template.default is MISSING:
            return Level.WARNING, "doubtful-reference", doubt.message
        return None

    def doubt(self, reference: Reference, reader: Node) -> Doubt | None:
        """Why the reference may have no value when the reader's turn comes."""
        if reference.source == "globals" and self.global_names is not None:
            is_known = reference.name.casefold() in self.global_names
            return None if is_known else Doubt(f"{shorten(reference)} {NO_SUCH_GLOBAL}")
        if reference.source == "manual":
            return self._doubt_input(reference)
        return self._doubt_step(reference, reader) if reference.source == "step" else None

    def _doubt_step(self, reference: Reference, reader: Node) -> Doubt | None:
        shown, graph = shorten(reference), self.graph
        while not graph.named(reference.name) and graph.around:
            graph, reader = graph.around
        if not (named := graph.named(reference.name)):
            names = [name for node in self.graph.nodes for name in (node.id, node.alias) if name]
            return Doubt(f"{shown} names no step{suggestion(reference.name, names)}", is_certain=True)
        earlier = [node for node in named if graph.is_ancestor(node, reader)]
        if not earlier:
            message = f"{shown} reads a step that is not an ancestor of '{shorten(reader.id)}'"
            return Doubt(message, is_certain=graph.is_reachable(reader))
        source_type = self.types.get(earlier[0].type)
        if reference.field == "param" and source_type and not source_type.has_open_outputs:
            key, outputs = str(reference.path[0]), source_type.outputs
            if key.casefold() not in map(str.casefold, outputs):
                return Doubt(f"{shown} is not an output of {source_type.name}{suggestion(key, outputs)}")
        return None

    def _doubt_input(self, reference: Reference) -> Doubt | None:
        graph = self.graph
        names = [each.name for each in declared_parameters(graph)]
        while graph.around:
            graph, loop = graph.around
            names += [
                *self.types[loop.type].body_inputs(loop),
                *(each.name for each in declared_parameters(graph)),
            ]
        # A workflow that declares nothing takes any input.
        if not names:
            return None
        for node in (graph.nodes[index] for index in graph.roots):
            trigger_type = self.types.get(node.type)
            if trigger_type is None or (trigger_type.has_open_outputs and node.type != "manualTrigger"):
                return None
            names += trigger_type.outputs
        if reference.name.casefold() in map(str.casefold, names):
            return None
        what = "neither a loop's item nor an input" if self.graph.around else "no input"
        hint = suggestion(reference.name, names)
        return Doubt(f"{shorten(reference)} is {what} that the workflow declares{hint}")


def suggestion(typed: str, choices: Collection[str]) -> str:
    close = get_close_matches(shorten(typed), list(choices), n=1, cutoff=0.75)
    return f"; did you mean '{close[0]}'?" if close else ""
