"""Where an expression names a step, an input or a param."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from executions.connectors.queries.jsonata_reads import reads_in
from workflows.definition.mentions import Kind, Mention, cases_in_code

_PLAIN_NAME = re.compile(r"(?!(?:and|or|in|true|false|null|function)$)[A-Za-z_]\w*")
_WORD = re.compile(r"""(?<=[.`'"])[\w-]+""")


def mentions_in(expression: str, tree: Any) -> Iterator[Mention]:
    found: list[Mention] = []
    for path, read in reads_in(tree).items():
        head, *rest = read.names
        steps = [step for step in path.steps if step.type == "name"]
        if head == "manual":
            found += [_at("input", steps[1], expression)] if rest else _any_key("input", expression)
        elif head not in ("globals", "run"):
            found.append(_at("step", steps[0], expression))
            if len(rest) > 1 and rest[0] in ("param", "json"):
                found.append(replace(_at("param", steps[2], expression), step=head))
            elif rest in ([], ["param"]):
                found += _any_key("param", expression, head)
    found = list(dict.fromkeys(found))
    yield from (*found, *cases_in_code(expression, found))


def _at(kind: Kind, step: Any, expression: str) -> Mention:
    """The parser notes where a name ends."""
    name, end = str(step.value), step.position
    for written in (name, *(f"{quote}{name}{quote}" for quote in "`'\"")):
        if expression.endswith(written, 0, end):
            return Mention(kind, name, (end - len(written), end), _as_name)
    return Mention(kind, name)


def _any_key(kind: Kind, expression: str, step: str = "") -> list[Mention]:
    """Of an object that is read whole, any later key may be a part, as in `$lookup(manual, 'env')`."""
    return [Mention(kind, word, step=step) for word in _WORD.findall(expression)]


def _as_name(name: str) -> str | None:
    if _PLAIN_NAME.fullmatch(name):
        return name
    return None if "`" in name else f"`{name}`"
