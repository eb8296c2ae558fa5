"""What the rest of a workflow may read of a script's result. Only that is worth capturing at any size.

It goes by words, so that it holds for templates, conditions, JSONata and short names alike. A false alarm
only costs time.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from executions.activities.windows.script.variables import reads_any_name
from workflows.definition.graph import Graph, Node
from workflows.definition.values import Json, to_text

_WORD = re.compile(r"\w+")
_MAKES_NAMES = re.compile(r"-variable\b|variable:|invoke-expression|\biex\b|::create\(|(?<!\S)\.\s")
_WILDCARD = re.compile(r"\*\*|\.\s*\*|\*\s*\.|\$\$|\$(?![\w$.])|\$(?:keys|lookup|spread|each|sift|eval)\b")
_ITEMS_OF = re.compile(r"""(?<![\w-])([\w-]++)`?(?:\.[`(]?|\[["'])items\b""")
_ANY = "*"


@dataclass(frozen=True)
class Reads:
    variables: frozenset[str] | None
    """In lower case. None if any may be read."""
    items: bool


@dataclass(frozen=True)
class _Mentions:
    words: Counter[str]
    """In how many nodes and edges each stands. _ANY counts those that look names up at run time."""
    items_of: set[str]
    expressions: list[str]


def reads_of(node: Node, graph: Graph) -> Reads:
    mentions, script = _mentions_in(graph), to_text(node.config.get("script")).lower()
    own = _words_of(node.config) if node in graph.nodes else set()
    names = {name.lower() for name in (node.id, node.alias) if name}
    step = rf"(?<![\w.$-])(?:{'|'.join(map(re.escape, names))})`?"
    whole, all_params = re.compile(rf"{step}(?![\w`-]|\.[\w`])"), re.compile(rf"{step}\.param\b(?!\.[\w`])")
    is_roamed = any(_WILDCARD.search(text) or whole.search(text) for text in mentions.expressions)
    items = not names.isdisjoint(mentions.items_of) or (is_roamed and "items" in mentions.words)
    if is_roamed or mentions.words[_ANY] > (_ANY in own) or any(map(all_params.search, mentions.expressions)):
        return Reads(None, items)
    candidates = mentions.words if _MAKES_NAMES.search(script) else set(_WORD.findall(script))
    return Reads(frozenset(word for word in candidates if mentions.words[word] > (word in own)), items)


@lru_cache(maxsize=64)
def _mentions_in(graph: Graph) -> _Mentions:
    """A loop's config holds its body, so that is covered too."""
    parts: list[Json] = [[n.config, n.target, n.credential_id, n.pause_condition] for n in graph.nodes]
    parts += [edge.expression for edge in graph.edges]
    mentions = _Mentions(Counter(word for part in parts for word in _words_of(part)), set(), [])
    for owner, key, text in _texts_in(parts):
        mentions.items_of.update(_ITEMS_OF.findall(text))
        if (key, text) == ("field", "items"):
            mentions.items_of.add(to_text(owner.get("stepId")).lower())
        elif key == "expression":
            mentions.expressions.append(text)
    return mentions


def _words_of(part: Json) -> set[str]:
    words: set[str] = set()
    for _, key, text in _texts_in(part):
        words.update(_WORD.findall(text), [_ANY] if key == "script" and reads_any_name(text) else ())
    return words


def _texts_in(value: Json, owner: Json = None, key: str = "") -> Iterator[tuple[Json, str, str]]:
    """Each text in lower case, with the object and the key that hold it."""
    if isinstance(value, str):
        yield owner, key, value.lower()
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts_in(name if "{{" in name else None)
            yield from _texts_in(item, value, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item, owner, key)
