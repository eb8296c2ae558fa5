"""Results for replaced steps, in the shape that the workflow's own templates read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from executions.activities.contract import Done
from executions.rehearsals.scenario import place_of, places_in
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Graph, Node
from workflows.definition.templates import Reference, references, strings_in
from workflows.definition.values import Json, compact, to_text

# It also reads as a number and as true.
SOMETHING = "1"
_OF_SUCCESS = {"exitCode": "0", "statusCode": "200", "__status": "Succeeded", "truncated": "false"}
_OF_NOTHING = {
    **dict.fromkeys(("count", "rowCount", "rowsAffected", "total", "succeeded", "failed", "skipped"), "0"),
    **dict.fromkeys(("items", "values", "subKeys", "results"), "[]"),
    "exists": "false",
}
_WITH_ROWS = ("sql", "wmiQuery", "forEach")
"""Their `json` is a list, and without a row they have no params for its columns."""


@dataclass(frozen=True)
class _Reading:
    path: tuple[str | int, ...]
    as_items: bool = False


class MadeUp:
    def __init__(self, graph: Graph) -> None:
        self._json: dict[str, list[_Reading]] = defaultdict(list)
        self._params: dict[str, set[str]] = defaultdict(set)
        self._inputs: dict[str, list[_Reading]] = defaultdict(list)
        self._items: dict[str, list[_Reading]] = defaultdict(list)
        self.global_names: set[str] = set()
        for _, holder, node in places_in(graph):
            config = {key: value for key, value in node.config.items() if key != "inline"}
            for field, text in strings_in({**config, "on": [node.target, node.credential_id]}, ""):
                for _, reference in references(text, holder) if not node.disabled else ():
                    self._note(reference, holder, as_items=node.type == "forEach" and field == ".items")

    def inputs(self) -> dict[str, str]:
        return {name: to_text(_shaped(readings, SOMETHING)) for name, readings in self._inputs.items()}

    def item(self, loop_place: str) -> Json:
        return _shaped(self._items[loop_place], SOMETHING)

    def result(self, place: str, node_type: NodeType, *, is_empty: bool) -> Done:
        leaf, has_rows = "" if is_empty else SOMETHING, node_type.name in _WITH_ROWS
        params = dict.fromkeys(node_type.outputs, leaf)
        if node_type.has_open_outputs and not (is_empty and has_rows):
            params |= dict.fromkeys(self._params[place], leaf)
        known = _OF_SUCCESS | (_OF_NOTHING if is_empty else {})
        params |= {name: known[name] for name in node_type.outputs if name in known}
        if is_empty and has_rows:
            return Done("[]", params, [])
        data = _shaped(self._json[place], leaf) if any(each.path for each in self._json[place]) else []
        return Done(compact(data) if has_rows or self._json[place] else leaf, params, data)

    def is_read(self, place: str) -> bool:
        return bool(self._json.get(place) or self._params.get(place))

    def row_of_zeros(self, place: str) -> Done:
        rows = _shaped([_Reading((0,)), *self._json[place]], "0")
        params = dict.fromkeys(self._params[place], "0") | {"rowCount": "1", "truncated": "false"}
        return Done(compact(rows), params, rows)

    def _note(self, reference: Reference, graph: Graph, *, as_items: bool) -> None:
        reading = _Reading(reference.path, as_items)
        if reference.source == "globals":
            self.global_names.add(reference.name)
        elif reference.source == "manual":
            self._note_input(reference.name, reading, graph)
        elif reference.source == "step":
            while not graph.named(reference.name) and graph.around:
                graph = graph.around[0]
            for place in (place_of(graph, node) for node in graph.named(reference.name)):
                if reference.field == "json":
                    self._json[place].append(reading)
                elif reference.field == "param":
                    self._params[place].add(str(reference.path[0]))

    def _note_input(self, name: str, reading: _Reading, graph: Graph) -> None:
        while graph.around:
            graph, loop = graph.around
            if name == _input_name(loop, "itemParameterName", "item"):
                self._items[place_of(graph, loop)].append(reading)
                return
            given = loop.config.get("parameters")
            if name == _input_name(loop, "indexParameterName", "index") or name in (given or ()):
                return
        self._inputs[name].append(reading)


def _input_name(loop: Node, key: str, default: str) -> str:
    return to_text(loop.config.get(key)) or default


def _shaped(readings: Iterable[_Reading], leaf: str) -> Json:
    """The least value in which every path leads somewhere. With an empty leaf, its lists are empty."""
    readings = list(readings)
    deeper: dict[str | int, list[_Reading]] = defaultdict(list)
    for each in readings:
        if each.path:
            deeper[each.path[0]].append(_Reading(each.path[1:], each.as_items))
    if indexes := [part for part in deeper if isinstance(part, int)]:
        element = _shaped((each for index in indexes for each in deeper[index]), leaf)
        return [element] * min(max(indexes) + 1, 100) if leaf else []
    if deeper:
        return {key: _shaped(below, leaf) for key, below in deeper.items()}
    return [] if any(each.as_items for each in readings) else leaf
