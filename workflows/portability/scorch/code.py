"""The code in scripts and queries.

SCOrch pastes values into it as text. Here they stay data, so their places matter. A script must also leave
each published variable as SCOrch would have published it.
"""

import re
from collections.abc import Mapping, Sequence

from workflows.portability.scorch.contents import Names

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
# A step does not capture these, or has a param of that name itself, so they are copied under another.
_NOT_CAPTURED = frozenset(
    """args error event exitcode input lastexitcode matches params profile pwd sender stacktrace switch this
    transcript""".split()  # noqa: SIM905
)
_PREAMBLE = re.compile(
    r"(?>\s+|<#.*?#>|#[^\n]*|using\s+(?:namespace|module|assembly)\b[^\n;]*;?)*+", re.I | re.S
)
_MUST_OPEN_A_BLOCK = re.compile(r"\[[\w.]+\(|param\s*\(|(?:begin|process|end|dynamicparam)\s*\{", re.I)
_RETURN, _EXIT = (re.compile(rf"(?<![\w$.-]){word}(?![\w-])", re.I) for word in ("return", "exit"))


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


def param_of(variable: str) -> str:
    return f"published_{variable}" if variable.lower() in _NOT_CAPTURED else variable


def with_published(script: str, variables: Sequence[str], separators: Mapping[str, str]) -> str:
    """`separators` has a PowerShell string for each list that is published as one text.

    No line is added above the script's own, so its errors keep their line numbers.
    """
    if not variables:
        return script
    # SCOrch publishes a variable that was never set as empty text. Here its reader would fail, or get
    # the value of an earlier step's variable of that name.
    own = [name for name in variables if name == param_of(name) or name.lower() == "exitcode"]
    before = "".join(f"${name} = $null; " for name in dict.fromkeys(own))
    # SCOrch publishes text, where a step here would keep a list, a date or a boolean as it is.
    after = "".join(
        f"\n${param_of(name)} = "
        + (f"${name} -join {separators[name]}" if name in separators else f'"${name}"')
        for name in dict.fromkeys(variables)
    )
    start = len(_PREAMBLE.findall(script)[0])
    preamble, body = script[:start], script[start:]
    if not body:
        preamble += "\n"  # It may end in a comment.
    if _MUST_OPEN_A_BLOCK.match(body) or _RETURN.search(body):
        body = f". {{ {body}\n}}"
    if _EXIT.search(body):
        body, after = f"try {{ {body}\n}}", f" finally {{{after}\n}}"
    return f"{preamble}{before}{body}{after}"
