"""Warns of templates whose value seems to be code of the very language that it is escaped for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from workflows.definition.bus import Miss, follow
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import (
    Escaper,
    Placeholder,
    Reference,
    Template,
    TemplateError,
    pieces,
    references,
)
from workflows.definition.values import to_text


@dataclass(frozen=True)
class _Language:
    holding: str
    makers: str
    """A pattern for what yields it in a script or a transform."""
    names: str
    """A pattern for how the name of such a value ends."""
    signs: str
    """A pattern for what shows it in the value itself."""


_URL = _Language(
    "URL-encoded text",
    r"Escape(?:Data|Uri)String|Url(?:Path)?Encode|\$encodeUrl",
    "encoded|escaped|querystring",
    "%[0-9a-f]{2}",
)
_MARKUP = _Language(
    "markup",
    r"ConvertTo-(?:Html|Xml)|HtmlEncode|SecurityElement\]::Escape|\.(?:Outer|Inner)Xml"
    r"|</[a-z][\w:.-]*>|<[bh]r\s*/?>|&(?:lt|amp);",
    "html|xml|markup",
    r"</[a-z][\w:.-]*>|<(?:[bh]r|p|li)>|<[a-z][\w:.-]*(?:\s*/>|\s+[\w:-]+=)|&#?\w+;",
)
_JSON = _Language("JSON", r"""ConvertTo-Json|JavaScriptStringEncode|'\\"'""", "escaped", r'\\"')
_LANGUAGES = {"url": _URL, "form": _URL, "xml": _MARKUP, "html": _MARKUP, "json": _JSON}

_SCRIPT_TOKEN = re.compile(
    r"""(?P<comment><\#.*?(?:\#>|\Z)|\#[^\n]*)
    |(?P<string>@"\s*?\n.*?(?:\n"@|\Z)|@'\s*?\n.*?(?:\n'@|\Z)|"(?:`.|[^"`])*"|'[^']*')
    |\$(?:\w+:)?(?P<assigned>\w+)\s*\+?=\s*
    |(?P<opening>[({])|(?P<closing>[)}])
    |[|`,+][ \t\r]*\n
    |(?P<end>[;\n])
    |(?P<sending>Invoke-(?:RestMethod|WebRequest)|Send-MailMessage|Out-File|(?:Set|Add)-Content)
    |\$?[\w:.\]-]+""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_VARIABLE = re.compile(r"\$\{?(?:\w+:(?!:))?(\w+)")
_REST_OF_MEMBER = r"""["']\s*:((?s:.*?))(?:,\s*["'][^"']*["']\s*:|\Z)"""
_OUTPUT = ""


def escaped_twice(node: Node, graph: Graph, key: str, form: str, escaper: Escaper) -> Iterator[Problem]:
    """`form` is `url`, or the form of a body."""
    text, language = node.config.get(key), _LANGUAGES.get(form)
    if not (isinstance(text, str) and language):
        return
    found = list(references(text, graph))
    subjects = {
        each.start: subject
        for each, source in found
        if not each.is_raw and (subject := _suspected(shorten(each.written), source, graph, language))
    }
    suspects = [each for each, _ in found if each.start in subjects]
    for template in _escaped_among(suspects, [each for each, _ in found], text, escaper):
        message = (
            f"{subjects[template.start]} seems to hold {language.holding} already, which would be escaped "
            "again. If it is to stay as it is, add | raw before the closing braces"
        )
        yield Problem(Level.WARNING, "escaped-twice", message, node.id, field=f"config.{key}")


def _suspected(written: str, reference: Reference, graph: Graph, language: _Language) -> str:
    """A run that predates escaping leaves a value as it is if its warning begins with the template.

    A default is no ground for that, since the run may have been given another value.
    """
    if _seems_code(reference, graph, language):
        return written
    is_code = re.search(language.signs, _default_of(reference, graph), re.IGNORECASE)
    return f"The default of {written}" if is_code else ""


def _default_of(reference: Reference, graph: Graph) -> str:
    """Empty unless it reads an input, as such or as its trigger's param."""
    while graph.around:
        graph = graph.around[0]
    if reference.source == "manual":
        name, path = reference.name, reference.path
    elif reference.field == "param" and any(n.type == "manualTrigger" for n in graph.named(reference.name)):
        name, path = str(reference.path[0]), reference.path[1:]
    else:
        return ""
    defaults = {each.name.casefold(): each.default for each in declared_parameters(graph)}
    value = follow(defaults.get(name.casefold()), path)
    return "" if isinstance(value, Miss) else to_text(value)


def _escaped_among(
    suspects: list[Template], templates: list[Template], text: str, escaper: Escaper
) -> list[Template]:
    """Some places take a value as it is, such as the start of a URL. A trial shows which."""
    if not suspects or templates[0].written == text:
        return []
    probes = {each.start: f'"<%{each.start}%>"' for each in suspects}
    first = "http://host" if text.lstrip().startswith("{{") else "1"
    values = [
        Placeholder(each.start, each.end, probes.get(each.start, first if each is templates[0] else "1"))
        for each in templates
    ]
    escaped = ""
    with suppress(TemplateError):
        escaped = escaper(pieces(text, values))
    return [each for each in suspects if probes[each.start] not in escaped]


def _seems_code(reference: Reference, graph: Graph, language: _Language) -> bool:
    keys = [part for part in reference.path if isinstance(part, str)]
    if re.search(rf"(?:{language.names})\Z", keys[-1] if keys else reference.name, re.IGNORECASE) and (
        keys or reference.source != "step"
    ):
        return True
    if reference.source != "step" or reference.field in ("error", "success"):
        return False
    while not graph.named(reference.name) and graph.around:
        graph = graph.around[0]
    makers = re.compile(language.makers, re.IGNORECASE)
    for source in graph.named(reference.name):
        if source.type == "runScript":
            # What is read as JSON has been through ConvertTo-Json, and is none any more.
            is_parsed = reference.field == "json" and language is _JSON
            name = keys[0].casefold() if reference.field == "param" else _OUTPUT
            return not is_parsed and name in _made_by(makers, to_text(source.config.get("script")))
        if source.type == "transform" and not (reference.field == "param" and keys[0] == "count"):
            expression = to_text(source.config.get("expression"))
            own = re.search(f"[\"']{re.escape(keys[-1])}{_REST_OF_MEMBER}", expression) if keys else None
            return bool(makers.search(own[1] if own else expression))
    return False


@lru_cache(maxsize=64)
def _made_by(makers: re.Pattern[str], script: str) -> frozenset[str]:
    """The variables that get something from the makers, or from another such variable; and _OUTPUT."""
    made: set[str] = set()
    targets: list[tuple[int, str | None]] = []  # Open statements, by depth. None sends its values away.
    depth = 0
    for token in _SCRIPT_TOKEN.finditer(script):
        kind = token.lastgroup
        depth += (kind == "opening") - (kind == "closing")
        if kind in ("assigned", "sending"):
            targets.append((depth, token["assigned"] and token["assigned"].casefold()))
        elif kind in ("end", "closing"):
            while targets and targets[-1][0] >= depth + (kind == "closing"):
                targets.pop()
        elif kind != "comment":
            variables = {name.casefold() for name in _VARIABLE.findall(token[0])}
            target = targets[-1][1] if targets else _OUTPUT
            if target is not None and (makers.search(token[0]) or variables & made):
                made.add(target)
    return frozenset(made)
