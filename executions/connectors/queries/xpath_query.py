"""Answers an XPath 1.0 query the way .NET does."""

import re
import sys
from collections.abc import Collection, Mapping
from typing import Any

from lxml import etree

from executions.connectors.queries import xpath_numbers
from executions.connectors.queries.answers import Answer, array_of
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.sources import Source, text_of
from workflows.definition.problems import shorten
from workflows.definition.values import MISSING, Json

_BLANKS = " \t\r\n"
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_TOKEN = re.compile(
    r"""'[^']*'|"[^"]*"|(?P<variable>\$)"""
    r"|(?:(?P<prefix>[^\W\d][\w.-]*+):(?!:))?(?P<name>[^\W\d][\w.-]*+|\*)(?P<call>\s*\()?"
)
_BEFORE_PARENTHESIS = frozenset(
    """* and or div mod comment node processing-instruction text
    count id last local-name name namespace-uri position boolean false lang not true
    concat contains normalize-space starts-with string string-length substring substring-after
    substring-before translate ceiling floor number round sum""".split()  # noqa: SIM905
)


def check(expression: str, prefixes: Collection[str] | None) -> None:
    """libxml2 only notices an unknown name when a document leads it there. None skips the prefixes."""
    try:
        etree.XPath(expression)
    except etree.XPathSyntaxError as error:
        offset = error.error_log[0].column
        read = len(expression.encode()[:offset].decode(errors="ignore"))
        place = f"at character {read + 1}" if read < len(expression) else "at its end"
        raise QueryError(f"is not valid XPath 1.0: {str(error).lower()} {place}") from None
    except ValueError:
        raise QueryError("is not valid XPath 1.0: it holds a control character") from None
    for token in _TOKEN.finditer(expression):
        place = f"at character {token.start() + 1}"
        if token["variable"]:
            raise QueryError(f"has a variable {place}, but there are none; use a template")
        if token["call"] and (token["prefix"] or token["name"] not in _BEFORE_PARENTHESIS):
            raise QueryError(f"calls {shorten(token[0])}) {place}, which XPath 1.0 does not have")
        if prefixes is not None and token["prefix"] not in (None, "xml", *prefixes):
            raise QueryError(f"uses the prefix '{shorten(token['prefix'])}' {place}; add it to namespaces")
    xpath_numbers.check_literals(expression)


def answer(
    source: Source,
    expression: str,
    namespaces: Mapping[str, str],
    *,
    every_match: bool,
    most_bytes: int,
    first_match: bool = False,
) -> Answer:
    check(expression, namespaces)
    document = _read(source)
    _drop_indentation(document)
    try:
        values = _evaluate_exactly(document, expression, dict(namespaces), every_match, most_bytes)
        if not (every_match or first_match):
            _require_one_match(document, expression, dict(namespaces))
    except etree.XPathError as error:
        raise QueryError(f"The XPath cannot be evaluated: {str(error).lower()}.") from None
    if every_match:
        return array_of(values, most_bytes)
    return Answer(values[0], 1) if values else Answer(MISSING, 0)


class _RefuseDtd:
    """A parser target, which hears of a DTD before any of its declarations is read."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def doctype(self, *_: object) -> None:
        raise QueryError(f"{self._source} has a DTD (<!DOCTYPE …>), which is not allowed.")

    def close(self) -> None:
        return


def _read(source: Source) -> etree._Element:
    text = text_of(source)
    if not text.strip():
        raise QueryError(f"{source} is empty.")
    options: dict[str, Any] = {"resolve_entities": False, "no_network": True, "collect_ids": False}
    # The text is decoded, whatever encoding its declaration names.
    content, options["encoding"] = text.encode(errors="surrogatepass"), "utf-8"
    target: Any = _RefuseDtd(source)  # The stubs want every callback, but lxml calls those that exist.
    try:
        etree.fromstring(content, etree.XMLParser(target=target, **options))
        return etree.fromstring(content, etree.XMLParser(**options))
    except etree.XMLSyntaxError as error:
        # The advice to use a parser option is of no use to an operator.
        cause = re.sub(r",? (use|try) XML_PARSE_HUGE( option)?|\n", "", error.msg)
        raise QueryError(f"{source} is not valid XML: {shorten(cause, 300)}.") from None


def _drop_indentation(element: etree._Element, preserve: bool = False) -> None:
    """Only the line breaks between the children of an element that has no text of its own."""
    preserve = {"preserve": True, "default": False}.get(element.get(_XML_SPACE, ""), preserve)
    own_texts = [element.text or "", *(child.tail or "" for child in element)]
    is_indented = any("\n" in text for text in own_texts) and not "".join(own_texts).strip(_BLANKS)
    if is_indented and len(element) and not preserve:
        element.text = None
        for child in element:
            child.tail = None
    for child in element.iterchildren(etree.Element):
        _drop_indentation(child, preserve)


def _require_one_match(document: etree._Element, expression: str, namespaces: dict[str, str]) -> None:
    if _selects_nodes(expression, namespaces):
        [count] = _evaluate(document, f"count({expression})", namespaces, False, sys.maxsize)
        if count > 1:
            raise QueryError(
                f"The XPath has {count:,.0f} matches, but resultMode is single. "
                "Narrow it, set resultMode to all, or set firstMatch."
            )


def _evaluate_exactly(
    document: etree._Element, expression: str, namespaces: dict[str, str], every_match: bool, most_bytes: int
) -> list[Json]:
    function, argument = xpath_numbers.whole_call(expression) or ("", "")
    if function and _selects_nodes(argument, namespaces):
        xpath_numbers.check_document(argument, document)
        texts = _evaluate(document, argument, namespaces, function == "sum", sys.maxsize)
        if texts or function == "sum":
            return [xpath_numbers.exact_sum(texts)]
    xpath_numbers.check_document(expression, document)
    values = _evaluate(document, expression, namespaces, every_match, most_bytes)
    return [
        xpath_numbers.exact_result(each, expression) if isinstance(each, float) else each for each in values
    ]


def _selects_nodes(expression: str, namespaces: dict[str, str]) -> bool:
    # An expression's type does not depend on the document.
    return isinstance(etree.Element("empty").xpath(expression, namespaces=namespaces), list)


def _evaluate(
    document: etree._Element, expression: str, namespaces: dict[str, str], every_match: bool, most_bytes: int
) -> list[Json]:
    """lxml starts at the root element and never returns the document node, while .NET starts there.

    So the expression runs inside a predicate on that node, and hands its values out through `keep`.
    """
    values: list[Json] = []
    size = 0

    def keep(_context: object, value: str | float | bool) -> bool:
        nonlocal size
        if size <= most_bytes:  # Past this, `array_of` refuses the result anyway.
            values.append(value)
            size += len(str(value))
        return False

    if _selects_nodes(expression, namespaces):
        kept = f"({expression}){'' if every_match else '[1]'}[keep(string())]"
    else:
        kept = f"keep({expression})"
    extensions = {(None, "keep"): keep}
    etree.XPath(f"(/)[{kept}]", namespaces=namespaces, extensions=extensions, smart_strings=False)(document)
    return values
