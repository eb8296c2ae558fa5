"""Results for replaced steps, in the shape that the workflow's own templates read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from executions.activities.contract import Done
from executions.rehearsals.scenario import place_of, places_in
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.graph import Graph
from workflows.definition.parameters import Parameter
from workflows.definition.templates import Reference, references, strings_in
from workflows.definition.values import MISSING, Json, compact

# It also reads as a number and as true.
SOMETHING = "1"
_OF_TYPE: dict[str, Json] = {"number": 1, "boolean": True, "list": [SOMETHING], "object": {}}
_EMPTY_OF_TYPE: dict[str, Json] = {"number": 0, "boolean": False, "list": [], "object": {}}
_OF_SUCCESS = {"exitCode": 0, "statusCode": 200, "__status": "Succeeded", "truncated": False}
_WITH_ROWS = ("sql", "wmiQuery")
"""Like a loop's, their `json` is a list, and without a row they have no params for its columns."""


@dataclass(frozen=True)
class _Reading:
    path: tuple[str | int, ...]
    as_items: bool = False


class MadeUp:
    def __init__(self, graph: Graph) -> None:
        self._json: dict[str, list[_Reading]] = defaultdict(list)
        self._params: dict[str, dict[str, list[_Reading]]] = defaultdict(lambda: defaultdict(list))
        self._pipelines: dict[str, list[_Reading]] = defaultdict(list)
        self._inputs: dict[str, list[_Reading]] = defaultdict(list)
        self._items: dict[str, list[_Reading]] = defaultdict(list)
        self.global_names: set[str] = set()
        for _, holder, node in places_in(graph):
            body_key = catalog.body_key(node.type)
            config = {key: value for key, value in node.config.items() if key != body_key}
            for field, text in strings_in({**config, "on": [node.target, node.credential_id]}, ""):
                for _, reference in references(text, holder) if not node.disabled else ():
                    self._note(reference, holder, as_items=bool(body_key) and field == ".items")
            # A transform fails on a name without a value too. What lies inside a `json` it can do without.
            is_transform = node.type == "transform" and not node.disabled
            for _, reference in catalog[node.type].reads(node, holder) if is_transform else ():
                if reference.field != "json":
                    self._note(reference, holder, as_items=False)

    def inputs(self, declared: Sequence[Parameter]) -> dict[str, Json]:
        """Those that are required or read, and have no default."""
        read = {name.casefold(): readings for name, readings in self._inputs.items()}
        known = {each.name.casefold() for each in declared}
        inputs = {
            name: _shaped(each, SOMETHING)
            for name, each in self._inputs.items()
            if name.casefold() not in known
        }
        for each in declared:
            if each.default in (None, "") and (each.required or each.name.casefold() in read):
                shaped = _shaped(read.get(each.name.casefold(), ()), SOMETHING)
                inputs[each.name] = each.read(next(iter(each.choices), _OF_TYPE.get(each.type, shaped)))
        return inputs

    def item(self, loop_place: str) -> Json:
        return _shaped(self._items[loop_place], SOMETHING)

    def result(self, place: str, node_type: NodeType, *, is_empty: bool) -> Done:
        leaf = "" if is_empty else SOMETHING
        has_rows = node_type.name in _WITH_ROWS or bool(node_type.body_key)
        read, of_type = self._params[place], _EMPTY_OF_TYPE if is_empty else _OF_TYPE
        params: dict[str, Json] = {}
        if node_type.has_open_outputs and not (is_empty and has_rows):
            params = {name: _shaped(readings, leaf) for name, readings in read.items()}
        for name in node_type.outputs:
            paths = [each for each in read.get(name, ()) if each.path]
            plain = of_type.get(node_type.output_types.get(name, ""), leaf)
            params[name] = _OF_SUCCESS.get(name, _shaped(paths, leaf) if paths else plain)
        if is_empty and has_rows:
            return Done("[]", params, [])
        data = _shaped(self._json[place], leaf) if any(each.path for each in self._json[place]) else []
        items = (
            _shaped([_Reading((0,)), *self._pipelines[place]], leaf)
            if node_type.name == "runScript"
            else MISSING
        )
        return Done(compact(data) if has_rows or self._json[place] else leaf, params, data, items=items)

    def is_read(self, place: str) -> bool:
        return bool(self._json.get(place) or self._params.get(place) or self._pipelines.get(place))

    def row_of_zeros(self, place: str, node_type: NodeType) -> Done:
        rows = _shaped([_Reading((0,)), *self._json[place]], 0)
        empty = self.result(place, node_type, is_empty=True).params
        return Done(compact(rows), {**dict.fromkeys(self._params[place], 0), **empty, "rowCount": 1}, rows)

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
                elif reference.field == "items":
                    self._pipelines[place].append(reading)
                elif reference.field == "param":
                    self._params[place][str(reference.path[0])].append(_Reading(reference.path[1:], as_items))

    def _note_input(self, name: str, reading: _Reading, graph: Graph) -> None:
        while graph.around:
            graph, loop = graph.around
            item, *others = catalog[loop.type].body_inputs(loop)
            if name == item:
                self._items[place_of(graph, loop)].append(reading)
                return
            if name in others:
                return
        self._inputs[name].append(reading)


def _shaped(readings: Iterable[_Reading], leaf: str | int) -> Json:
    """The least value in which every path leads somewhere. With an empty leaf, its lists are empty."""
    readings = list(readings)
    deeper: dict[str | int, list[_Reading]] = defaultdict(list)
    for each in readings:
        if each.path:
            deeper[each.path[0]].append(_Reading(each.path[1:], each.as_items))
    if indexes := [part for part in deeper if isinstance(part, int)]:
        element = _shaped((each for index in indexes for each in deeper[index]), leaf)
        return [element] * min(max(indexes) + 1, 100) if leaf != "" else []
    if deeper:
        return {key: _shaped(below, leaf) for key, below in deeper.items()}
    return [] if any(each.as_items for each in readings) else leaf
