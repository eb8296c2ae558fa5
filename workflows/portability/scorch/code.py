"""SCOrch pastes values into scripts and queries as text. Here they stay data, so their places matter."""

import re
from collections.abc import Sequence

from workflows.portability.scorch.names import Names

Spans = Sequence[tuple[str, bool]]

# XML cannot hold this character, so in a text from an export it can stand for a value.
_VALUE = "\x01"
_SINGLE, _DOUBLE = "'‘’‚‛", '"“”„'
_IN_CODE = re.compile(
    rf"""<\#.*?(?:\#>|\Z) | (?<![\w$-])\#[^\n]* | `[^\x01]
    | @[{_SINGLE}][ \t\r]*\n.*?(?:^[{_SINGLE}]@|\Z) | [{_SINGLE}][^{_SINGLE}]*
      [{_SINGLE}]?
    | (?P<opens>@[{_DOUBLE}][ \t\r]*\n|[{_DOUBLE}(]) | (?P<closes>\)) | (?P<bare>\x01)""",
    re.S | re.M | re.X,
)
_IN_TEXT = r"(?P<bare>[$`]\x01) | `. | (?P<opens>\$\() | (?P<closes>%s)"
_IN_STRING = re.compile(_IN_TEXT % f"[{_DOUBLE}]", re.S | re.X)
_IN_HERE_STRING = re.compile(_IN_TEXT % f"^[{_DOUBLE}]@", re.S | re.M | re.X)
_SQL = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z)) | (?:\b[Nn])?'(?P<text>(?>[^']|'')*+)'
    | (?P<name>\[[^\]]*+\]?|"[^"]*+"?) | (?P<bare>[\w.@#]*+\x01[\w.\x01]*+) | [\w.@#]++""",
    re.S | re.X,
)


def bare_lines(spans: Spans) -> list[int]:
    """The lines of a PowerShell script on which a value would have been read as code."""
    script, lines = _with_stand_ins(spans), []
    contexts, at, line, counted = [_IN_CODE], 0, 1, 0
    while token := contexts[-1].search(script, at):
        at = token.end()
        if token["bare"]:
            line, counted = line + script.count("\n", counted, at), at
            lines.append(line)
        elif opens := token["opens"]:
            contexts.append(_IN_CODE if "(" in opens else _IN_HERE_STRING if "@" in opens else _IN_STRING)
        elif token["closes"] and len(contexts) > 1:
            contexts.pop()
    return sorted(set(lines))


def with_parameters(spans: Spans) -> tuple[str, dict[str, str], bool]:
    """A query, its parameters, and whether a value stood outside quotes.

    A quoted text with a value in it becomes one parameter, so `'%x%'` still works with LIKE.
    """
    query, values = _with_stand_ins(spans), iter([text for text, is_value in spans if is_value])
    names, parameters = Names(name.casefold() for name in re.findall(r"@(\w+)", query)), dict[str, str]()
    has_bare = False

    def replace(token: re.Match[str]) -> str:
        nonlocal has_bare
        if _VALUE not in token[0]:
            return token[0]
        text = token[0] if token["text"] is None else token["text"].replace("''", "'")
        text = re.sub(_VALUE, lambda _: next(values), text)
        if token["comment"]:
            return text.replace("{{", "{ {")
        has_bare |= token["text"] is None
        name = names.take(f"value{len(parameters) + 1}")
        parameters[name] = text
        return f"@{name}"

    return _SQL.sub(replace, query), parameters, has_bare


def _with_stand_ins(spans: Spans) -> str:
    return "".join(_VALUE if is_value else text for text, is_value in spans)
