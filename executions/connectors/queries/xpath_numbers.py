"""XPath 1.0 computes in floating point. This finds where that would change an answer."""

import math
import re
from collections.abc import Iterable, Iterator
from decimal import MAX_PREC, Decimal, localcontext

from lxml import etree

from executions.connectors.queries.errors import QueryError
from workflows.definition.problems import shorten

_SURE_DIGITS = 15
_NUMBER = re.compile(r"\s*-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)\s*")
_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_NAME = re.compile(r"[^\W\d][\w.-]*+(?!\s*\(|:)")
_LITERAL = re.compile(r"(?<![\w.])(?<![\w]-)[0-9]*\.?[0-9]+")
_COUNTING = re.compile(r"\b(?:count|string-length)\s*\([^()]*\)|\b(?:position|last)\s*\(\s*\)")
_BETWEEN_TESTS = re.compile(r"[\[\],]|\s(?:and|or)\s")
_NUMERIC = re.compile(r"[<>+]|\s(?:-|\*|div|mod)\s|(?<![\w-])(?:number|sum|floor|ceiling|round)\s*\(")
_SUM_OR_NUMBER = re.compile(r"\s*(sum|number)\s*\((.*)\)\s*", re.DOTALL)


def check_literals(expression: str) -> None:
    for literal in _LITERAL.findall(_STRING.sub("''", expression)):
        if _would_round(literal):
            raise QueryError(f"has the number {shorten(literal)}, which XPath would round; put it in quotes")


def check_document(expression: str, document: etree._Element) -> None:
    """Refuses a long number in an element or attribute that the expression seems to use as a number."""
    names = _used_as_numbers(expression)
    for name, text in _named_texts(document) if names else ():
        if len(text) > _SURE_DIGITS and ("*" in names or name in names) and _would_round(text):
            raise QueryError(
                f"XPath would round the number {shorten(text.strip())} in '{shorten(name)}'. "
                "Compare it as text, in quotes, or compute with it in a transform."
            )


def whole_call(expression: str) -> tuple[str, str] | None:
    """The function and its argument, if the expression is one `sum(…)` or `number(…)`."""
    if not (call := _SUM_OR_NUMBER.fullmatch(expression)):
        return None
    try:
        etree.XPath(call[2])  # Not so in `sum(a) + sum(b)`.
    except etree.XPathSyntaxError:
        return None
    return call[1], call[2]


def exact_sum(texts: Iterable[str]) -> int | Decimal:
    total = Decimal()
    with localcontext(prec=MAX_PREC):
        for text in texts:
            if not _NUMBER.fullmatch(text):
                raise QueryError(f"The XPath takes '{shorten(text)}' as a number, but it is none.")
            total += Decimal(text)
        return _shortest(total)


def exact_result(value: float, expression: str) -> int | Decimal:
    if not math.isfinite(value):
        raise QueryError("The XPath gives no number: a value is missing or no number, or a divisor is zero.")
    nearest = Decimal(f"{value:.{_SURE_DIGITS}g}")
    is_quotient = "div" in _NAME.findall(_STRING.sub("''", expression).replace("(", " ' ("))
    if abs(value) >= 10**_SURE_DIGITS or not (is_quotient or float(nearest) == value):
        raise QueryError(
            f"XPath's floating point gives {value!r}, which may not be exact. Compute it in a transform."
        )
    return _shortest(nearest)


def _shortest(number: Decimal) -> int | Decimal:
    return int(number) if number == int(number) else number.normalize()


def _would_round(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and Decimal(repr(float(text))) != Decimal(text)


def _used_as_numbers(expression: str) -> set[str]:
    """`*` if a name is not at hand, as in `. > 5`."""
    names: set[str] = set()
    for test in _BETWEEN_TESTS.split(_COUNTING.sub("0", _STRING.sub("''", expression))):
        if _NUMERIC.search(test) or ("=" in test and _LITERAL.search(test)):
            names |= set(_NAME.findall(test))
            if re.search(r"(?<![\w.])\.(?![\w/])|text\s*\(|[@/]\*|^\s*[)<>=!]", test):
                names |= set(_NAME.findall(expression)) | set(re.findall(r"(?<=[@/:])\*", expression))
    return names


def _named_texts(document: etree._Element) -> Iterator[tuple[str, str]]:
    for element in document.iter(etree.Element):
        for name, text in ((element.tag, element.text or ""), *element.items()):
            yield str(name).rpartition("}")[2], str(text)
