"""What validation can tell about a script from its text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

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
        yield from _doubtful_names(sorted(source.short_names)[:_MOST_NAMES_CHECKED], _sources(node, graph))


def possible_globals(script: str, node: Node, graph: Graph) -> Iterator[tuple[str, Manner]]:
    names = sorted(short_names_in(script))
    supplied = _sources(node, graph).keys() - NO_SHORT_NAME if names else set()
    return ((name, Manner.CONTESTED if name in supplied else Manner.SHORT_NAME) for name in names)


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


def _doubtful_names(names: list[str], sources: dict[str, set[str]]) -> Iterator[tuple[str, str]]:
    for name in names:
        found, shown = sorted(sources.get(name, ())), f"${shorten(name)}"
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
        elif not found and (hint := suggestion(name, sources)):
            yield (
                "doubtful-short-name",
                f"{shown} is never assigned, and is empty unless it is a global{hint}",
            )


def _sources(reader: Node, graph: Graph) -> dict[str, set[str]]:
    """For each short name that the definition is seen to supply, the templates that read it."""
    sources: dict[str, set[str]] = defaultdict(set)
    while True:
        for name in (*(each.name for each in declared_parameters(graph)), *_loop_inputs(graph)):
            sources[name.lower()].add(f"manual.{name.lower()}")
        for node in graph.ancestors(reader) if reader in graph.nodes else ():
            for name in map(str.lower, catalog[node.type].param_names(node)) if node.type in catalog else ():
                sources[name].add(f"{node.alias or node.id}.param.{name}")
        if not graph.around:
            return sources
        graph, reader = graph.around


def _loop_inputs(graph: Graph) -> list[str]:
    loop = graph.around[1] if graph.around else None
    return list(catalog[loop.type].body_inputs(loop)) if loop and loop.type in catalog else []


def _typed_inputs(graph: Graph) -> set[str]:
    names = [*(each.name for each in declared_parameters(graph) if each.type == "json"), *_loop_inputs(graph)]
    return {*map(str.lower, names), *(_typed_inputs(graph.around[0]) if graph.around else ())}
