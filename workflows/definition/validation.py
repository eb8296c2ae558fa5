"""Everything that can be said about a definition without running it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import ValidationError

from workflows.definition import conditions, leftovers, templates
from workflows.definition.branching import BranchChecker
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.config import (
    Once,
    RetryPolicy,
    Settings,
    field_of,
    message_of,
    shapes_of,
    without_blanks,
)
from workflows.definition.data_hosts import check_data_hosts
from workflows.definition.graph import Edge, Node
from workflows.definition.mentions import in_condition
from workflows.definition.problems import BrokenDefinition, Level, Problem, shorten
from workflows.definition.reading import write_definition
from workflows.definition.references import Scope, read_by_condition, suggestion, templates_of
from workflows.definition.sensitive import check_sensitive
from workflows.definition.structure import in_body, read_graph
from workflows.definition.values import Json


@dataclass(frozen=True)
class Report:
    problems: list[Problem]

    @cached_property
    def broken(self) -> list[Problem]:
        """What refuses the save."""
        return [problem for problem in self.problems if problem.level is Level.BROKEN]

    @cached_property
    def errors(self) -> list[Problem]:
        """What blocks publishing."""
        return self.broken + [problem for problem in self.problems if problem.level is Level.ERROR]

    @cached_property
    def warnings(self) -> list[Problem]:
        """Summaries show only the first, so those by which every run sends something wrong lead."""
        found = (problem for problem in self.problems if problem.level is Level.WARNING)
        return sorted(found, key=lambda problem: problem.code != "escaped-twice")


def validate(
    definition: Json, types: Mapping[str, NodeType] = catalog, global_names: Collection[str] | None = None
) -> Report:
    """Globals are checked only if their names are given."""
    try:
        write_definition(definition)
        graph = read_graph(definition, types)
    except BrokenDefinition as error:
        return Report([error.problem])
    folded = None if global_names is None else {name.casefold() for name in global_names}
    return Report(list(dict.fromkeys(_Checker(graph, types, folded).problems())))


class _Checker(Scope):
    def problems(self) -> Iterator[Problem]:
        if self.graph.nodes and not self.graph.roots:
            lacking = "step to start from" if self.graph.around else "enabled trigger"
            yield Problem(Level.WARNING, "no-trigger", f"There is no {lacking}, so every run fails.")
        for index, body in self.graph.bodies.items():
            loop = self.graph.nodes[index]
            for problem in replace(self, graph=body).problems():
                yield in_body(problem, loop, self.types[loop.type].body_key or "")
        yield from BranchChecker(self.graph, self.types).problems()
        for edge in self.graph.edges:
            yield from leftovers.in_edge(edge)
            yield from self._edge(edge)
        for node in self.graph.nodes:
            yield from (left := list(leftovers.in_node(node)))
            explained = {problem.field for problem in left if problem.field}
            # A disabled node never runs, so it may be unfinished or of a type that we lack.
            if not node.disabled:
                yield from self._place_in_graph(node)
                yield from (problem for problem in self._config(node) if problem.field not in explained)

    def _edge(self, edge: Edge) -> Iterator[Problem]:
        def problem(level: Level, code: str, message: str, field: str | None = None) -> Problem:
            return Problem(level, code, message, edge=edge.id, field=field)

        target = self.graph.nodes[edge.target]
        try:
            condition = conditions.edge_condition(edge, self.graph)
        except conditions.InvalidCondition as error:
            yield problem(Level.BROKEN, "invalid-edge-condition", error.message, error.place)
            return
        if edge.disabled or target.disabled or self.graph.nodes[edge.source].disabled:
            return
        if target.is_trigger:
            yield problem(Level.WARNING, "edge-into-trigger", "leads into a trigger, so it is ignored")
            return
        if condition is None:
            return
        for field, reference in read_by_condition(condition, self.graph):
            if doubt := self.doubt(reference, target):
                is_error = doubt.is_certain and self.graph.is_reachable(self.graph.nodes[edge.source])
                level = Level.ERROR if is_error else Level.WARNING
                yield problem(level, "doubtful-reference", doubt.message, field)
        for comparison in conditions.comparisons(condition):
            for operand in comparison.operands:
                if any(leftovers.masks_in(operand)):
                    yield problem(Level.ERROR, "masked-value", leftovers.MASKED, comparison.place)
                for template in templates.scan(operand, self.graph) if isinstance(operand, str) else ():
                    if template.problem and (found := self.judge(template, target)):
                        yield problem(*found, comparison.place)
        for doubted in conditions.doubts(condition):
            yield problem(Level.WARNING, *doubted)
        for message in self._unknown_cases(edge):
            yield problem(Level.WARNING, "unknown-case", message, "data.conditionExpression")

    def _unknown_cases(self, edge: Edge) -> Iterator[str]:
        for mention in in_condition(edge.expression, self.graph):
            steps = self.graph.named(mention.step) if mention.kind == "case" and mention.name else ()
            known = [
                n for step in steps if step.type in self.types for n in self.types[step.type].case_names(step)
            ]
            if known and mention.name not in known and not any(map(templates.has_template, known)):
                hint = suggestion(mention.name, known)
                yield f"'{shorten(mention.step)}' has no case '{shorten(mention.name)}'{hint}"

    def _place_in_graph(self, node: Node) -> Iterator[Problem]:
        if node.index in self.graph.on_cycle:
            yield Problem(Level.ERROR, "cycle", "is on a cycle, so it can never run; use a loop", node.id)
        elif self.graph.around and node.is_trigger and node.type != "manualTrigger":
            yield Problem(Level.ERROR, "trigger-in-body", "cannot fire inside a loop's body", node.id)
        elif self.graph.roots and not (self.graph.incoming[node.index] or node.index in self.graph.roots):
            yield Problem(
                Level.WARNING, "unreachable", "no active edge leads here, so it is skipped", node.id
            )
        if node.alias and (first := self.graph.named(node.alias)[0]) is not node:
            message = f"also names node '{shorten(first.id)}', which wins when both have a result"
            yield Problem(Level.WARNING, "duplicate-alias", message, node.id, field="data.outputVariable")

    def _config(self, node: Node) -> Iterator[Problem]:
        node_type = self.types.get(node.type)
        if node_type is None:
            message = f"unknown type '{shorten(node.type)}'{suggestion(node.type, self.types)}"
            yield Problem(Level.ERROR, "unknown-type", message, node.id, field="data.activityType")
            return
        config = without_blanks(node_type.Config, node.config)
        try:
            node_type.Config.model_validate(config)
        except ValidationError as failure:
            for error in failure.errors():
                # A templated value can only be judged in a run.
                if not templates.has_template(error["input"]):
                    field = field_of(error)
                    yield Problem(Level.ERROR, "invalid-config", message_of(error), node.id, field=field)
        yield from _unknown_keys(node, node_type.Config, node.config, "config")
        yield from _unknown_keys(node, RetryPolicy, node.config.get("retry"), "config.retry")
        yield from _unknown_keys(node, Once, node.config.get("once"), "config.once")
        yield from self._lookup(node)
        for field, template in templates_of(node, node_type, self.graph):
            if found := self.judge(template, node):
                yield Problem(*found, node.id, field=field)
        for field, reference in node_type.reads(node, self.graph):
            if doubt := self.doubt(reference, node):
                level = Level.ERROR if doubt.is_certain else Level.WARNING
                yield Problem(level, "doubtful-reference", doubt.message, node.id, field=field)
        yield from check_sensitive(node, node_type)
        yield from check_data_hosts(node, self.graph)
        yield from node_type.check(node, self.graph)

    def _lookup(self, node: Node) -> Iterator[Problem]:
        if not (lookup := node.lookup):
            return
        for problem in self._config(lookup):
            field = (problem.field or "").removeprefix("data.")
            yield replace(problem, field=f"config.once.lookup.{field}".rstrip("."))
        if (lookup_type := self.types.get(lookup.type)) is None:
            return
        with suppress(ValidationError):
            config = lookup_type.Config.from_written(lookup.config)
            if lookup_type.category != "action" or not lookup_type.reads_only(config):
                message = "must be an activity that only reads"
                yield Problem(Level.ERROR, "invalid-config", message, node.id, field="config.once.lookup")


def _unknown_keys(node: Node, model: type[Settings], given: Json, place: str) -> Iterator[Problem]:
    known = shapes_of(model)
    for key in given if isinstance(given, dict) else ():
        if key not in known and not key.startswith("_"):
            message = f"unknown key, which is ignored{suggestion(key, known)}"
            yield Problem(Level.WARNING, "unknown-key", message, node.id, field=f"{place}.{key}")
