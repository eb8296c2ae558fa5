"""What a script's text says about its variables, read without PowerShell, as validation must."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from workflows.definition.graph import Graph
from workflows.definition.templates import scan

_SINGLE, _DOUBLE = "'\u2018\u2019\u201a\u201b", '"\u201c\u201d\u201e'
_VARIABLE = r"\$\{[^}\n]{0,200}\}|\$\w+(?::\w+)?"
_IN_CODE = re.compile(
    rf"(?P<kept>{_VARIABLE}|\$\$)|(?P<escape>`.)"
    rf"|(?P<comment><#.*?(?:#>|\Z)|(?<![^\s;(){{}}|&,])#[^\r\n]*)"
    rf"|(?P<literal>@[{_SINGLE}][ \t\r]*(?=\n).*?(?:\n[{_SINGLE}]@|\Z)|[{_SINGLE}][^{_SINGLE}]*[{_SINGLE}]?)"
    rf"|(?P<here>@[{_DOUBLE}](?=[ \t\r]*\n))|(?P<string>[{_DOUBLE}])|(?P<code>\()|(?P<end>\))",
    re.DOTALL,
)
_IN_TEXT = rf"(?P<code>\$\()|(?P<kept>{_VARIABLE})|(?P<escape>`.|\$\$)|(?P<end>%s)"
_TOKENS = {
    "code": _IN_CODE,
    "string": re.compile(_IN_TEXT % f"[{_DOUBLE}]", re.DOTALL),
    "here": re.compile(_IN_TEXT % f"\n[{_DOUBLE}]@", re.DOTALL),
}

# These read code in lower case.
_NAME = re.compile(r"(?:\$\{?|(?<=\s)@)(?:(?:global|script|local|private|using):)?(\w++)(?!:\w)")
_ONE = r"(?:\[[\w.\[\]]{1,200}\]\s*)?\$\{?[\w:]++\}?"
_TARGETS = re.compile(rf"({_ONE}(?>\s*,\s*{_ONE})*+)\s*(=|[-+*/%]=|\?\?=|\+\+|--|in\b)?")
_RIGHT_SIDE = re.compile(r"[^\n;{}]{0,200}")
_CHANGED = re.compile(r"(?:\[ref\]|\+\+|--)\s*(\$[\w:]+)")
_ENVIRONMENT = re.compile(r"\$\{?(env:\w+)\}?\s*\+?=")
_PARAMETERS = re.compile(r"(?<![\w$-])(?:param|(?:function|filter|workflow)\s+[\w:.-]+)\s*(?=\()")
_PARAMETER = re.compile(r"(?<=[(,\]])\s*\$\{?(\w+)")
_CLASS = re.compile(r"(?<![\w$.-])class\s+\w+[^{\n]{0,200}\s*(?=\{)")
_FUNCTION = re.compile(r"(?:(?<![\w$.-])(?:function|filter)\s[^{]{0,2000}|&\s*)(?=\{)")
_BY_NAME = re.compile(
    r"""(?<!\S)-(?:\w+variable|[eiopw]v)[\s:]+["'+]*(\w+)"""
    r"""|\b(?:set|new)-variable\b(?:[^\n;|]{0,200}?-name)?\s+["']?(\w+)"""
)
_AUTOMATIC = re.compile(
    r"_|args|error|errorview|event\w*args|eventsubscriber|event|executioncontext|false|foreach|home|host"
    r"|input|lastexitcode|matches|myinvocation|null|ofs|outputencoding|params|pid|profile|pwd|sender"
    r"|shellid|stacktrace|switch|this|transcript|true|is(?:windows|linux|macos|coreclr)|__np\w*"
    r"|ps(?:item|cmdlet|home|edition|\w*culture|scriptroot|commandpath|boundparameters|versiontable|style)"
    r"|(?:confirm|debug|erroraction|information|progress|verbose|warning|whatif)preference"
)


@dataclass(frozen=True)
class Source:
    """Names are in lower case."""

    comments: tuple[tuple[int, int], ...]
    code: str
    """Without comments, and with only the variables left in strings."""
    used: frozenset[str]
    assigned: frozenset[str]
    """In any scope and in any way, also as a parameter. An environment variable is `env:name`."""
    published: frozenset[str]
    """Those that it assigns outside its functions."""
    read_first: frozenset[str]
    """Those of them that it reads before that, as in `$dryRun = $dryRun -eq 'true'`."""
    parameters: frozenset[str]
    """Those in the `param` block with which it begins."""

    @property
    def short_names(self) -> frozenset[str]:
        """What it reads and never assigns, and so expects from an input, a global or an earlier step."""
        return frozenset(name for name in self.used - self.assigned if not _AUTOMATIC.fullmatch(name))


@lru_cache(maxsize=128)
def read_source(script: str) -> Source:
    code, comments = _code_of(_without_templates(script))
    # A class sees none of the script's variables.
    code = blanked(code, _blocks_after(_CLASS, code, "{}"))
    by_name = {name for found in _BY_NAME.findall(blanked(script, comments).lower()) for name in found}
    parameters = {
        name
        for start, end in _blocks_after(_PARAMETERS, code, "()")
        for name in _PARAMETER.findall(code, start, end)
    }
    top_level = blanked(code, _blocks_after(_FUNCTION, code, "{}"))
    return Source(
        tuple(comments),
        code,
        frozenset(_NAME.findall(code)),
        frozenset({*_targets_in(code), *parameters, *by_name, *_ENVIRONMENT.findall(code)} - {""}),
        frozenset(_targets_in(top_level)),
        frozenset(_read_first(top_level) - parameters - by_name),
        frozenset(_own_parameters(code)),
    )


def variables_in(script: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each variable's name in lower case, and where it stands."""
    script = _without_templates(script)
    hidden, done = [], 0
    for token, is_code in _tokens(script):
        hidden += [] if is_code else [(done, token.start())]
        hidden += [] if token.lastgroup == "kept" else [token.span()]
        done = token.end()
    for found in re.finditer(_NAME.pattern, blanked(script, hidden, '"'), re.IGNORECASE):
        yield found[1].lower(), found.span(1)


def _without_templates(script: str) -> str:
    """A template's own quotes and hashes are not PowerShell's."""
    return blanked(script, [(each.start, each.end) for each in scan(script, Graph((), ()))], "\0")


def blanked(text: str, spans: Iterable[tuple[int, int]], blank: str = " ") -> str:
    """The text, as long as before, without what is in the spans. They are in order."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], blank * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def _tokens(script: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each with whether what stands before it is code, and not part of a string."""
    modes, done = ["code"], 0
    while token := _TOKENS[modes[-1]].search(script, done):
        yield token, modes[-1] == "code"
        if token.lastgroup in _TOKENS:
            modes.append(token.lastgroup)
        elif token.lastgroup == "end" and len(modes) > 1:
            modes.pop()
        done = token.end()


def _code_of(script: str) -> tuple[str, list[tuple[int, int]]]:
    pieces: list[str] = []
    comments: list[tuple[int, int]] = []
    done = 0
    for token, is_code in _tokens(script):
        kind = token.lastgroup or ""
        pieces.append(script[done : token.start()] if is_code else '"')
        pieces.append({"comment": " ", "escape": " ", "literal": "''"}.get(kind, token[0]))
        if kind == "comment":
            comments.append(token.span())
        done = token.end()
    return "".join([*pieces, script[done:]]).lower(), comments


def _targets_in(code: str) -> Iterator[str]:
    for variables in (*(names for names, how in _TARGETS.findall(code) if how), *_CHANGED.findall(code)):
        yield from _NAME.findall(variables)


def _read_first(code: str) -> set[str]:
    is_read: dict[str, bool] = {}
    for found in _TARGETS.finditer(code):
        right = _RIGHT_SIDE.match(code, found.end()) if found[2] == "=" else None
        for name in _NAME.findall(found[1]):
            if name not in is_read:
                is_read[name] = not found[2] or bool(right and name in _NAME.findall(right[0]))
    return {name for name in _targets_in(code) if is_read.get(name) and not _AUTOMATIC.fullmatch(name)}


def _own_parameters(code: str) -> list[str]:
    start, end = next(_blocks_after(_PARAMETERS, code, "()"), (0, 0))
    is_own = code[:start].rstrip().endswith("param") and "{" not in code[:start]
    return _PARAMETER.findall(code, start, end) if is_own else []


def _blocks_after(opening: re.Pattern[str], code: str, brackets: str) -> Iterator[tuple[int, int]]:
    """The spans of the outermost brackets that follow the pattern."""
    either, done = re.compile(f"[{brackets}]"), 0
    while found := opening.search(code, done):
        depth, done = 0, len(code)
        for bracket in either.finditer(code, found.end()):
            depth += 1 if bracket[0] == brackets[0] else -1
            if not depth:
                done = bracket.end()
                break
        yield found.end(), done
