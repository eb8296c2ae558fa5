"""Keys that were stored while values were text. Only their digests are whole, so they cannot be rewritten."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice, product

from workflows.definition.escaping.pieces import Pieces
from workflows.definition.graph import Graph
from workflows.definition.parameters import declared_parameters
from workflows.definition.templates import references, strings_in
from workflows.definition.values import Json, to_text

_TIME = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d:\d\d:\d\d)[\d.]*(?:Z|[+-]\d\d:\d\d)")
_MOST_SPELLINGS = 3**7  # Seven lists, or eleven booleans, in one key.


def former_spellings(key: Pieces) -> Iterator[str]:
    """Where a value came from is not known, so each is tried as a script's and as one from JSON."""
    choices = [
        [each] if isinstance(each, str) else {each.text, _from_script(each.value), _from_json(each.value)}
        for each in key
    ]
    return map("".join, islice(product(*choices), _MOST_SPELLINGS))


def _from_script(value: Json) -> str:
    """As PowerShell's `[string]` wrote it."""
    if isinstance(value, list):
        return " ".join(map(_from_script, value))
    if isinstance(value, dict):
        return "@{" + "; ".join(f"{name}={_from_script(item)}" for name, item in value.items()) + "}"
    if isinstance(value, Decimal):
        return f"{float(value):.15G}"
    if isinstance(value, str) and (time := _TIME.fullmatch(value)):
        return time.expand(r"\2/\3/\1 \4")
    return str(value) if isinstance(value, bool) else to_text(value)


def _from_json(value: Json) -> str:
    """With fractions as floats."""
    if value is None or isinstance(value, str):
        return to_text(value)
    return json.dumps(value, default=float, ensure_ascii=False, separators=(",", ":"))


def may_be_spelt_anew(graph: Graph, node_id: str) -> bool:
    """Whether the step's key reads what code computes, or an input that was kept as it was typed."""
    typed = {
        each.name.casefold() for each in declared_parameters(graph) if each.type in ("number", "boolean")
    }
    once = next((node.config.get("once") for node in graph.nodes if node.id == node_id), None)
    for _, text in strings_in(once.get("key") if isinstance(once, dict) else None, ""):
        for _, read in references(text, graph):
            if read.source == "manual" and read.name.casefold() in typed:
                return True
            # A step that this graph lacks lies around the loop.
            types = [node.type for node in graph.named(read.name)] or ["runScript"]
            if read.source == "step" and types[0] in ("runScript", "transform", "sql", "startWorkflow"):
                return True
    return any(may_be_spelt_anew(body, node_id) for body in graph.bodies.values())
