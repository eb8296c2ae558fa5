"""What validation can tell about a script from its text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from executions.activities.windows.script.source import blanked, read_source
from executions.activities.windows.script.variables import NO_SHORT_NAME, short_names_in
from workflows.definition.catalog import Manner, catalog
from workflows.definition.conditions import InvalidCondition, edge_condition
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import shorten
from workflows.definition.references import read_by_condition, suggestion
from workflows.definition.templates import references
from workflows.definition.values import to_text

_RUNS_TEXT = re.compile(r"\b(Invoke-Expression|iex)\b", re.IGNORECASE)
_OTHER_SESSION = re.compile(r"\bStart-(Thread)?Job\b|(?<!\S)-Parallel\b", re.IGNORECASE)
_UNQUOTED = r"(\$\w++|\{\{[^{}\n]{1,200}\}\})"
_READ_AS_JSON = re.compile(
    rf"{_UNQUOTED}\s*\|\s*convertfrom-json|convertfrom-json\s+(?:-inputobject\s+)?{_UNQUOTED}(?![.\[])"
)
_INPUT = re.compile(r"(?:\$|\{\{\s*manual\.)([\w-]+)[\s}]*")
_EXIT = re.compile(r"(?<![\w$.-])exit[ \t]+(-?[1-9]\d{0,9})\b")
_MOST_NAMES_CHECKED = 50
_MOST_NAMES_COMPARED = 200


def problems_in(script: str, node: Node, graph: Graph) -> Iterator[tuple[str, str]]:
    """The code and message of each warning."""
    source = read_source(script)
    script = blanked(script, source.comments)
    if any(references(script, graph)):
        if _RUNS_TEXT.search(script):
            yield (
                "template-run-as-code",
                "Invoke-Expression runs text as code. If a template's value reaches it, "
                "whoever supplies that value can run anything.",
            )
        if found := _OTHER_SESSION.search(script):
            yield (
                "template-in-other-session",
                f"{found[0]} runs its block in another session. A template there is empty if the block is "
                "handed on through a function or a list. Assign it to a variable and read $using:name.",
            )
    parsed = {found[1] for found in map(_INPUT.fullmatch, read_as_json(script)) if found} - source.assigned
    for name in sorted(parsed & _typed_inputs(graph)) if parsed else ():
        yield (
            "json-read-twice",
            f"'{name}' arrives as an object or a list if it is one, and ConvertFrom-Json then fails. "
            f"Use it as it is, or write '{{{{manual.{name}}}}}' in quotes to get its text.",
        )
    if source.short_names:
        yield from _doubtful_names(sorted(source.short_names)[:_MOST_NAMES_CHECKED], node, graph)


def possible_globals(script: str, node: Node, graph: Graph) -> Iterator[tuple[str, Manner]]:
    for name in sorted(short_names_in(script)):
        is_supplied = name not in NO_SHORT_NAME and any(_sources(name, node, graph))
        yield name, Manner.CONTESTED if is_supplied else Manner.SHORT_NAME


def read_as_json(script: str) -> set[str]:
    """The variables and templates that it hands to ConvertFrom-Json, as written but in lower case."""
    return {before or after for before, after in _READ_AS_JSON.findall(script.lower())}


def failing_answer(node: Node, graph: Graph) -> str:
    """A bare `exit 1` is how a script means to fail. Where a condition asks for the code, it is an answer."""
    is_decided = (
        node.config.get("successExitCodes") or to_text(node.config.get("onError")).lower() == "tolerate"
    )
    found = _EXIT.search(read_source(to_text(node.config.get("script"))).code)
    if is_decided or not found:
        return ""
    read = [
        each
        for other in graph.nodes
        if other.type == "decision"
        for each in catalog[other.type].reads(other, graph)
    ]
    for edge in graph.edges:
        with suppress(InvalidCondition):
            read += read_by_condition(condition, graph) if (condition := edge_condition(edge, graph)) else ()
    if any(
        node in graph.named(each.name) and str(each).lower().endswith(".param.exitcode}}") for _, each in read
    ):
        return f"A condition reads exitCode, but exit {found[1]} fails the step. List the codes to accept."
    return ""


def _doubtful_names(names: list[str], node: Node, graph: Graph) -> Iterator[tuple[str, str]]:
    for name in names:
        found, shown = sorted(set(_sources(name, node, graph))), f"${shorten(name)}"
        templates = " or ".join(f"{{{{{shorten(each)}}}}}" for each in found[:5])
        if found and name in NO_SHORT_NAME:
            yield (
                "doubtful-short-name",
                f"{shown} is named like a credential, so it is not set. Write {templates}",
            )
        elif len(found) > 1:
            yield (
                "doubtful-short-name",
                f"{shown} fails the step if it has several sources. Write {templates}",
            )
        elif not found and (hint := _similar(name, node, graph)):
            yield (
                "doubtful-short-name",
                f"{shown} is never assigned, and is empty unless it is a global{hint}",
            )


def _sources(name: str, reader: Node, graph: Graph) -> Iterator[str]:
    """The templates that read what the definition is seen to supply under this short name."""
    for node in _suppliers(graph).get(name, ()):
        if node is None:
            yield f"manual.{name}"
        elif _is_in(graph, reader) and graph.is_ancestor(node, reader):
            yield f"{node.alias or node.id}.param.{name}"
    if graph.around:
        yield from _sources(name, graph.around[1], graph.around[0])


def _is_in(graph: Graph, node: Node) -> bool:
    """A step's lookup is not."""
    return node in graph.nodes[node.index : node.index + 1]


@lru_cache(maxsize=8)
def _suppliers(graph: Graph) -> dict[str, list[Node | None]]:
    """By short name, the steps that publish it, and None for an input."""
    suppliers: dict[str, list[Node | None]] = defaultdict(list)
    for name in (*(each.name for each in declared_parameters(graph)), *_loop_inputs(graph)):
        suppliers[name.lower()].append(None)
    for node in graph.nodes:
        for name in catalog[node.type].param_names(node) if node.type in catalog else ():
            suppliers[name.lower()].append(node)
    return suppliers


def _similar(name: str, reader: Node, graph: Graph) -> str:
    names = islice(_names_around(graph), _MOST_NAMES_COMPARED)
    return suggestion(name, [each for each in names if any(_sources(each, reader, graph))])


def _names_around(graph: Graph) -> Iterator[str]:
    yield from _suppliers(graph)
    if graph.around:
        yield from _names_around(graph.around[0])


def _loop_inputs(graph: Graph) -> list[str]:
    loop = graph.around[1] if graph.around else None
    return list(catalog[loop.type].body_inputs(loop)) if loop and loop.type in catalog else []


def _typed_inputs(graph: Graph) -> set[str]:
    names = [*(each.name for each in declared_parameters(graph) if each.type == "json"), *_loop_inputs(graph)]
    return {*map(str.lower, names), *(_typed_inputs(graph.around[0]) if graph.around else ())}
