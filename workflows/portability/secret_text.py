"""Finds what looks like a secret in a script, a URL or prose. Every pattern takes linear time."""

import re
from collections.abc import Iterator
from functools import cache

from workflows.definition.leftovers import EXPORT_MASK, TEXT_MASK

TEMPLATE = r"\{\{[\w-]+\.[\w.\[\]-]+\}\}"

_NAME = (
    r"(?:passw(?:or[dt]|d)|kennwort|pwd|passphrase|passcode|secret|token|bearer"
    r"|(?:api|access|secret|private|account|subscription|functions)[-_ ]?key)"
)
_HEADER = r"(?:authorization|cookie)"
_FIELD_NAME = re.compile(rf"(?:{_NAME}|{_HEADER}|connection[-_]?string)\Z", re.IGNORECASE)

# The look-ahead tells an opening quote from the closing one in `"token=" + $token + "&"`.
_OPENS = r"""(?![\s)]|[+,;&][\s$'"(])"""
_QUOTED = (
    rf"""(?:N?'{_OPENS}(?P<plain>(?:[^'\r\n]|''){{1,4096}})'"""
    rf"""|(?P<quote>[\\`"]"){_OPENS}(?P<escaped>[^"\r\n]{{1,4096}}?)(?P=quote)"""
    rf"""|"{_OPENS}(?P<quoted>(?:[^"\r\n]|(?<=[\\`])"|""){{1,4096}})")"""
)
_BARE = r"""(?P<bare>[^\s'"`\\;&<>|,=:-][^\s'"`;&<>|]*+)"""
_GAP = r"[ \t]{0,40}+"
_WORD_START = r"(?<![\w$:.-])[\w-]{0,60}?"

_PATTERNS = (
    rf"""(?:{_NAME}|{_HEADER})[\\`'"\]}}]{{0,3}}{_GAP}(?::=|=>|[=:]|\bis\b){_GAP}{_QUOTED}""",
    rf"{_WORD_START}{_NAME}={_BARE}",
    rf"(?<![\w$:.-])sig={_BARE}",
    # Prose, YAML and INI files. Without a digit, the next word is more likely just a word.
    rf"{_WORD_START}{_NAME}{_GAP}(?:[=:]|\bis\b){_GAP}(?=\S{{6}})(?=[^\s\d]{{0,40}}\d){_BARE}",
    rf""";{_GAP}(?:password|pwd){_GAP}={_GAP}(?P<bare>[^\s;'"`][^;'"\r\n]*[^\s;'"`\\}}])""",
    rf"""(?<![^\s'"])(?:--?[\w-]{{0,40}}?{_NAME}[ :]|/{_NAME}:){_GAP}(?:{_QUOTED}|{_BARE})""",
    rf"ConvertTo-SecureString(?: +-(?:AsPlainText|Force|String)){{0,3}} +(?:{_QUOTED}|{_BARE})",
    rf"(?<![\w'])'(?P<plain>(?>[^'\r\n]|''){{1,512}}+)'{_GAP}\|{_GAP}ConvertTo-SecureString",
    rf"""(?<![\w"`])"(?P<quoted>(?>[`"]"|[^"\r\n]){{1,512}}+)"{_GAP}\|{_GAP}ConvertTo-SecureString""",
    rf"NetworkCredential(?:\]::new)?\([^,\r\n]{{1,200}},{_GAP}{_QUOTED}",
    rf"\b(?:password|identified by) +{_QUOTED}",
    rf"<\w{{0,40}}?{_NAME}>(?P<quoted>[^<\r\n]++)</",
    rf"""(?:{_HEADER}|x-[\w-]{{0,40}}?{_NAME}):{_GAP}(?>(?:bearer|basic) +)?+"""
    r"""(?P<quoted>[^\s'"`][^'"`\r\n]*+)""",
    r"\bBearer +(?=[\w.~+/-]{0,60}\d)(?P<plain>[\w.~+/-]{16,}+=*)",
    r"""://[^\s/:@'"]{0,200}:(?P<quoted>[^\s/'"]{1,500})@""",
)
_TOKENS = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?>[\w+/=\s:,\\`]|-(?!--))*+-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?>\s++[\w+/=]{16,}+)++)"
    r"|(?<![\w-])(?:eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"
    r"|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|(?:gh[pousr]|github_pat|[sr]k_live|[sr]k_test)_\w{16,}+"
    r"|(?:glpat|xox[abeprs])-[\w-]{10,}+|sk-(?=[\w-]{0,60}\d)[\w-]{20,}+)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]{20,}+"
)
_LINE = re.compile(r"[^\r\n]+")
# Looking for these first spares most lines all the patterns.
_CUES = re.compile(
    r"passw|passph|passcode|kennwort|pwd|secret|token|bearer|key|authorization|cookie|sig=|securestring"
    r"|networkcredential|identified by|://"
)

_STAND_INS = rf"{TEMPLATE}|{re.escape(TEXT_MASK)}|\{{\d+\}}"
_VARIABLES = r"\$\((?>[^()]|\([^()]*+\))*+\)|\$\{[^}$]*+\}|\$[A-Za-z_][\w:]*+|%\w++%"
_NOT_LITERAL = re.compile(rf"(?:(?<![\w-])[\w-]++=)?(?:{_STAND_INS})")
_NOT_LITERAL_IN_SCRIPTS = re.compile(rf"(?:(?<![\w-])[\w-]++=)?(?:{_STAND_INS}|{_VARIABLES})")
_NO_SECRET = {"", EXPORT_MASK, "bearer", "basic", "token", "true", "false", "null"}
_SCHEME = re.compile(r"[A-Za-z-]+ ")
_JOINED_SCHEME = re.compile(r"""[A-Za-z-]+ ['"] ?\+""")
_EXPRESSION = re.compile(
    r"\$[A-Za-z_{(]|[(\[@?]|\{[{\d\s]|(?:Get|Read|New|Import|Invoke|Request|Convert\w*)-[A-Z]", re.IGNORECASE
)


def is_secret_name(name: object) -> bool:
    """Such as `password`, `X-Api-Key` or `dbPassword`."""
    return isinstance(name, str) and _FIELD_NAME.search(name[-40:]) is not None


def is_literal(text: str, *, may_hold_variables: bool = False) -> bool:
    """`Bearer {{globals.token}}` is not: it names a secret, but holds none."""
    rest = (_NOT_LITERAL_IN_SCRIPTS if may_hold_variables else _NOT_LITERAL).sub("", text)
    if rest != text and _SCHEME.fullmatch(rest):
        return False
    return rest.strip(" \t\r\n;:").lower() not in _NO_SECRET


def suspicious_spans(text: str) -> Iterator[tuple[int, int]]:
    """Only the values, so that the code around them stays. They may overlap."""
    yield from (match.span() for match in _TOKENS.finditer(text))
    for line in _LINE.finditer(text):
        for pattern in _compiled_patterns() if _CUES.search(line[0].lower()) else ():
            yield from filter(None, map(_literal_span, pattern.finditer(text, *line.span())))


@cache
def _compiled_patterns() -> list[re.Pattern[str]]:
    """At their first use, since compiling them would slow every process's start."""
    return [re.compile(pattern, re.IGNORECASE) for pattern in _PATTERNS]


def _literal_span(match: re.Match[str]) -> tuple[int, int] | None:
    group = match.lastgroup or ""
    is_code = (_EXPRESSION if group == "bare" else _JOINED_SCHEME).match(match.string, match.start(group))
    if is_code or not is_literal(match[group], may_hold_variables=group != "plain"):
        return None
    return match.span(group)
