"""The data bus: the values that templates and conditions can read during a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import parameters_of
from workflows.definition.problems import shorten
from workflows.definition.templates import (
    Escaper,
    Path,
    Placeholder,
    Reference,
    Template,
    TemplateError,
    joined,
    pieces,
    scan,
)
from workflows.definition.values import (
    MISSING,
    WITHHELD_ITEMS,
    WITHHELD_OUTPUT,
    Json,
    StepResult,
    parse_or_missing,
    to_text,
)

MOST_EXPANDED_CHARACTERS = 64 * 1024 * 1024
UNRESOLVED = "Unresolved template variable(s)"
_WITHHELD_AS = {"items": WITHHELD_ITEMS, "output": WITHHELD_OUTPUT, "json": WITHHELD_OUTPUT}


@dataclass(frozen=True)
class Miss:
    """Why a reference has no value."""

    why: str
    is_mistake: bool = False
    """The value exists but cannot be read, or the template is wrong. `??` does not cover that."""


@dataclass
class DataBus:
    graph: Graph
    inputs: Mapping[str, Json] = field(default_factory=dict)
    globals: Mapping[str, str] = field(default_factory=dict)
    run: Mapping[str, str] = field(default_factory=dict)
    results: dict[int, StepResult] = field(default_factory=dict)
    withheld_globals: Mapping[str, str] = field(default_factory=dict)
    outer: "DataBus | None" = None
    """For a loop's body: the bus of the graph around it, of which it sees the loop's ancestors."""

    def read(self, reference: Reference, reader: Node | None) -> Json:
        """The value or a Miss. A reader sees only its ancestors; without one, every result is seen."""
        if reference.source == "step":
            return self._read_step(reference, reader)
        if reference.source == "run":
            return self.run[reference.name]
        if reference.source == "globals":
            if (value := _get(self.globals, reference.name)) is not MISSING:
                return follow(value, reference.path)
            why = _get(self.withheld_globals, reference.name)
            return Miss("there is no such global") if why is MISSING else Miss(why, is_mistake=True)
        value = _get(self.inputs, reference.name)
        return Miss("the run has no such input") if value is MISSING else follow(value, reference.path)

    def value_of(self, template: Template, reader: Node | None) -> Json:
        """The value or a Miss, with the template's default applied."""
        if template.reference is None:
            return Miss(template.problem, is_mistake=True) if template.problem else "{{"
        found = self.read(template.reference, reader)
        is_absent = found is None or (isinstance(found, Miss) and not found.is_mistake)
        return template.default if is_absent and template.default is not MISSING else found

    def expand(self, value: Json, reader: Node | None) -> Json:
        """Expand every template at any depth, or name all those that have no value.

        A text that is one template becomes its typed value. What is put in is never scanned again.
        """
        expansion = _Expansion(self, reader)
        expanded = expansion.value(value)
        expansion.check()
        return expanded

    def escape(self, text: str, reader: Node, escaper: Escaper) -> Json:
        """Like `expand`, for a text in which values need escaping."""
        return _whole_or(escaper, pieces(text, self.placeholders(text, reader)))

    def placeholders(self, text: str, reader: Node | None) -> list[Placeholder]:
        """The text's templates in order. Raises TemplateError if one has no value."""
        expansion = _Expansion(self, reader)
        placeholders = expansion.placeholders(text)
        expansion.check()
        return placeholders

    def ancestors(self, reader: Node) -> list[tuple[Node, StepResult]]:
        earlier = self.graph.ancestors(reader)
        own = [(node, result) for node in earlier if (result := self._result_or_defaults(node))]
        return (
            [*self.outer.ancestors(self.graph.around[1]), *own] if self.outer and self.graph.around else own
        )

    def _result_or_defaults(self, node: Node) -> StepResult | None:
        """A manual trigger that did not fire has no result, but its inputs stay readable as its params."""
        if node.index in self.results or node.type != "manualTrigger" or node.disabled:
            return self.results.get(node.index)
        params = {
            each.name: self.inputs.get(each.name, each.left_out)
            for each in parameters_of(node)
            if each.name in self.inputs or not each.required
        }
        return StepResult(False, params=params) if params else None

    def _read_step(self, reference: Reference, reader: Node | None) -> Json:
        named = self.graph.named(reference.name)
        if not named and self.outer and self.graph.around:
            return self.outer._read_step(reference, self.graph.around[1])
        if not named:
            return Miss("there is no such step", is_mistake=True)
        visible = [node for node in named if reader is None or self.graph.is_ancestor(node, reader)]
        if not visible:
            return Miss("that step is not an ancestor of this one", is_mistake=True)
        result = next((self.results[node.index] for node in visible if node.index in self.results), None)
        if result is None and reference.field == "param":
            result = next(filter(None, map(self._result_or_defaults, visible)), None)
        if result is None:
            return Miss("that step has no result in this run")
        if reference.field == "param":
            return _read_param(result, str(reference.path[0]), reference.path[1:])
        if why := result.withheld.get(_WITHHELD_AS.get(reference.field, "")):
            return Miss(why, is_mistake=True)
        value = getattr(result, reference.field)
        if value is MISSING:
            return Miss("the value is not JSON" if reference.field == "json" else "that step has no items")
        return follow(value, reference.path)


class _Expansion:
    """Collects the misses and counts the size over all texts of one config."""

    def __init__(self, bus: DataBus, reader: Node | None) -> None:
        self._bus, self._reader = bus, reader
        self._misses: dict[str, Miss] = {}
        self._room = MOST_EXPANDED_CHARACTERS

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return _whole_or(joined, pieces(value, self.placeholders(value))) if "{{" in value else value
        if isinstance(value, dict):
            expanded = {
                to_text(self.value(key)) if "{{" in key else key: self.value(item)
                for key, item in value.items()
            }
            if len(expanded) < len(value) and not self._misses:
                raise TemplateError("Two keys of one object are the same once their templates are expanded.")
            return expanded
        return [self.value(item) for item in value] if isinstance(value, list) else value

    def placeholders(self, text: str) -> list[Placeholder]:
        placeholders = []
        for template in scan(text, self._bus.graph):
            found = self._bus.value_of(template, self._reader)
            if isinstance(found, Miss):
                self._misses[shorten(template.written, 200)] = found
                continue
            self._room -= len(to_text(found))
            if self._room < 0:
                raise TemplateError(
                    f"The templates expand to more than the limit of {MOST_EXPANDED_CHARACTERS:,} characters."
                )
            is_raw = template.is_raw or template.reference is None
            placeholders.append(Placeholder(template.start, template.end, found, is_raw, template.written))
        return placeholders

    def check(self) -> None:
        if self._misses:
            listed = ", ".join(f"{written} ({miss.why})" for written, miss in self._misses.items())
            raise TemplateError(f"{UNRESOLVED}: {listed}")


def _whole_or(join: Escaper, cut: list[str | Placeholder]) -> Json:
    return cut[0].value if len(cut) == 1 and isinstance(cut[0], Placeholder) else join(cut)


def _read_param(result: StepResult, name: str, path: Path) -> Json:
    if (value := _get(result.params, name)) is not MISSING:
        return follow(value, path)
    why = _get(result.withheld, name)
    return Miss("that step has no such param") if why is MISSING else Miss(why, is_mistake=True)


def _get(values: Mapping[str, Json], name: str) -> Json:
    """The exact name wins; otherwise case is ignored."""
    if name in values:
        return values[name]
    folded = name.casefold()
    return next((value for key, value in values.items() if key.casefold() == folded), MISSING)


def follow(data: Json, path: Path) -> Json:
    """The value at the path, or a Miss. Text that a path starts from is read as JSON."""
    if path and isinstance(data, str) and (data := parse_or_missing(data)) is MISSING:
        return Miss("the value is not JSON")
    for part in path:
        if isinstance(part, int):
            data = data[part] if isinstance(data, list) and part < len(data) else MISSING
        else:
            data = _get(data, part) if isinstance(data, dict) else MISSING
        if data is MISSING:
            return Miss(f"the data has nothing at '{part}'")
    return data
