"""The data bus: the values that templates and conditions can read during a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workflows.definition.graph import Graph, Node
from workflows.definition.templates import Placeholder, Reference, expand, references
from workflows.definition.values import MISSING, Json, StepResult, parse_or_missing, to_text

MOST_EXPANDED_CHARACTERS = 64 * 1024 * 1024
UNRESOLVED = "Unresolved template variable(s)"


@dataclass(frozen=True)
class Miss:
    """Why a reference has no value."""

    why: str
    fails_scripts: bool = False
    """Scripts keep most misses as text, but not those that are surely a mistake."""


class TemplateError(ValueError):
    pass


@dataclass
class DataBus:
    graph: Graph
    inputs: Mapping[str, str] = field(default_factory=dict)
    globals: Mapping[str, str] = field(default_factory=dict)
    run: Mapping[str, str] = field(default_factory=dict)
    results: dict[int, StepResult] = field(default_factory=dict)
    withheld_globals: Mapping[str, str] = field(default_factory=dict)
    outer: "DataBus | None" = None
    """For a loop's body: the bus of the graph around it, of which it sees the loop's ancestors."""

    def read(self, reference: Reference, reader: Node | None) -> Json:
        """The value or a Miss. A step sees only its ancestors; an edge (no reader) sees every result."""
        if reference.source == "step":
            return self._read_step(reference, reader)
        if reference.source == "run":
            return self.run[reference.name]
        if reference.source == "globals":
            if (value := _get(self.globals, reference.name)) is not MISSING:
                return value
            why = _get(self.withheld_globals, reference.name)
            return Miss("there is no such global" if why is MISSING else why, fails_scripts=True)
        value = _get(self.inputs, reference.name)
        if value is MISSING:
            return Miss("the run has no such input")
        return _follow(parse_or_missing(value), reference.path) if reference.path else value

    def expand(self, value: Json, reader: Node) -> Json:
        """Expand every template, or name all those that have no value."""
        misses: dict[Reference, Miss] = {}
        room = MOST_EXPANDED_CHARACTERS

        def value_of(reference: Reference) -> Json:
            nonlocal room
            found = self.read(reference, reader)
            if isinstance(found, Miss):
                misses[reference] = found
                return ""
            room -= len(to_text(found))
            if room < 0:
                raise TemplateError(
                    f"The templates expand to more than the limit of {MOST_EXPANDED_CHARACTERS:,} characters."
                )
            return found

        expanded = expand(value, self.graph, value_of)
        if misses:
            raise _unresolved(misses)
        return expanded

    def expand_leniently(self, text: str, reader: Node | None) -> str:
        """Expand the templates that have a value. The others stay as text."""

        def value_of(reference: Reference) -> str:
            found = self.read(reference, reader)
            return str(reference) if isinstance(found, Miss) else to_text(found)

        return str(expand(text, self.graph, value_of))

    def placeholders(self, script: str, reader: Node) -> list[Placeholder]:
        placeholders = []
        misses = {}
        for match, reference in references(script, self.graph):
            found = self.read(reference, reader)
            if not isinstance(found, Miss):
                placeholders.append(Placeholder(match.start(), match.end(), found))
            elif found.fails_scripts:
                misses[reference] = found
        if misses:
            raise _unresolved(misses)
        return placeholders

    def ancestors(self, reader: Node) -> list[tuple[Node, StepResult]]:
        earlier = self.graph.ancestors(reader)
        own = [(node, self.results[node.index]) for node in earlier if node.index in self.results]
        return (
            [*self.outer.ancestors(self.graph.around[1]), *own] if self.outer and self.graph.around else own
        )

    def _read_step(self, reference: Reference, reader: Node | None) -> Json:
        named = self.graph.named(reference.name)
        if not named and self.outer and self.graph.around:
            return self.outer._read_step(reference, self.graph.around[1])
        if not named:
            return Miss("there is no such step")
        visible = [node for node in named if reader is None or self.graph.is_ancestor(node, reader)]
        if not visible:
            return Miss("that step is not an ancestor of this one", fails_scripts=True)
        result = next((self.results[node.index] for node in visible if node.index in self.results), None)
        if result is None:
            return Miss("that step has no result in this run")
        if reference.field == "json":
            return _follow(result.json, reference.path)
        if reference.field == "param":
            value = _get(result.params, str(reference.path[0]))
            return Miss("that step has no such param") if value is MISSING else value
        return getattr(result, reference.field)


def _get(values: Mapping[str, Json], name: str) -> Json:
    """The exact name wins; otherwise case is ignored."""
    if name in values:
        return values[name]
    folded = name.casefold()
    return next((value for key, value in values.items() if key.casefold() == folded), MISSING)


def _follow(data: Json, path: Sequence[str | int]) -> Json:
    if data is MISSING:
        return Miss("the value is not JSON")
    for part in path:
        if isinstance(part, int):
            data = data[part] if isinstance(data, list) and part < len(data) else MISSING
        else:
            data = _get(data, part) if isinstance(data, dict) else MISSING
        if data is MISSING:
            return Miss(f"the data has nothing at '{part}'")
    return data


def _unresolved(misses: Mapping[Reference, Miss]) -> TemplateError:
    listed = ", ".join(f"{reference} ({miss.why})" for reference, miss in misses.items())
    return TemplateError(f"{UNRESOLVED}: {listed}")
