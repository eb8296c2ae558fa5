"""Values that are secret because of the name under which they stand, in JSON values and in text."""

import html
import re
from collections.abc import Iterator
from decimal import Decimal
from types import NoneType
from typing import Any
from urllib.parse import unquote_plus

from nodepilot.core.redaction import MASK, Redactor
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE, is_secret_name, may_name_a_secret
from workflows.definition.templates import has_template
from workflows.definition.values import Json, parse_or_missing

_JSON_PAIR = re.compile(r'"([^"\\]{1,200})"\s*:\s*"([^"\\]*(?:\\.[^"\\]*)*)"')
_QUOTED_JSON_PAIR = re.compile(r'\\"([^"\\]{1,200})\\"\s*:\s*\\"((?:[^"\\]|\\\\\\.|\\?\\[^"\\])*)\\"')
_FORM_PAIR = re.compile(r"(?:\A|[&?])([^=&?]{1,200})=([^&#]+)")
# A line that is one word, such as the body below an answer's status line, or a URL's query anywhere.
_FORM = re.compile(r"""^(?!@\{)[^\s"]++(?=\r?$)|\?[^\s"'<>\\{]+""", re.MULTILINE)
# How PowerShell writes an object as text: @{Name=Ada; Password=secret}
_OBJECT = re.compile(r"^@\{.*(?=\}\r?$)", re.MULTILINE)
_OBJECT_PAIR = re.compile(r"(?:@\{|; )(\w{1,200})=(.*?)(?=; \w{1,200}=|\Z)")
_ELEMENT = re.compile(r"<([\w:.-]++)[^<>]*+(?<!/)>(?:<!\[CDATA\[((?s:(?!<!\[).)+?)\]\]>|([^<]++)</)")
_ATTRIBUTE = re.compile(r'\s([\w:.-]{1,200}+)="([^"<]++)"')
# Below an answer's status line, or the line that Export-Csv begins with.
_CSV_HEADER = re.compile(r'(?:(?:HTTP|#TYPE) .*\n)?("?\w[\w -]*+"?([,;\t])"?\w(?>[\w "-]|\2){0,4000}+)\r?\n')
_may_hold_pairs = re.compile('["=<\n]').search
_SCALARS = {str, int, bool, Decimal, NoneType}


class FieldRedactor(Redactor):
    """Also masks the text under a secret's name, however short, in that place alone."""

    def spans(self, text: str, found: set[str] | None = None) -> list[tuple[int, int]]:
        return super().spans(text, found) + [span for span, _ in _pairs_in(text)]

    def mask(self, text: str, found: set[str] | None = None) -> str:
        # Every text of every step passes here, and most runs have no secret.
        if not _may_hold_pairs(text) and self.is_empty:
            return text
        return super().mask(text, found)

    def mask_json(self, value: Any, found: set[str] | None = None) -> Any:
        return value.copy() if _is_plain(value) and self.is_empty else super().mask_json(value, found)

    def _mask_entry(self, key: str, value: Any, found: set[str] | None) -> Any:
        masked = self.mask_json(value, found)
        return MASK if _is_named(key, value) else masked


def named_secrets(*values: Json) -> list[str]:
    """Those that are long enough to be masked wherever they turn up."""
    texts: list[str] = []
    for value in values:
        if value and not _is_plain(value):
            _collect(value, texts)
    return texts and [text for text in texts if len(text.strip()) >= SHORTEST_MASKED_EVERYWHERE]


def _is_plain(value: Json) -> bool:
    """A flat object without a secret's name or a pair in it, as most settings and params are."""
    return (
        type(value) is dict
        and _SCALARS.issuperset(map(type, value.values()))
        and not any(map(is_secret_name, value))
        and not _may_hold_pairs("".join([*value, *map(str, value.values())]))
    )


def _collect(value: Json, texts: list[str]) -> None:
    if isinstance(value, str):
        if _may_hold_pairs(value):
            texts += (text for _, text in _pairs_in(value))
    elif isinstance(value, dict):
        for key, item in value.items():
            if _is_named(key, item):
                texts.append(item)
            _collect(item, texts)
    elif isinstance(value, list):
        for item in filter(None, value):
            _collect(item, texts)


def _is_named(key: str, value: Json) -> bool:
    # A template, as in a loop's body, says where a secret is and is none itself.
    return isinstance(value, str) and is_secret_name(key) and bool(value.strip()) and not has_template(value)


def _pairs_in(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Each one's place and decoded text in JSON, JSON inside JSON, a form, URL, object, XML or CSV."""
    if not (_may_hold_pairs(text) and may_name_a_secret(text)):
        return
    for pattern, levels in ((_JSON_PAIR, 1), (_QUOTED_JSON_PAIR, 2)):
        for pair in pattern.finditer(text):
            if _is_named(pair[1], value := pair[2]):
                for _ in range(levels):
                    value = read if isinstance(read := parse_or_missing(f'"{value}"'), str) else value
                yield pair.span(2), value
    for span, name, value in _fields_in(text):
        # The text of a boolean, as in CannotChangePassword=False.
        if _is_named(name, value) and value.lower() not in ("true", "false"):
            yield span, value


def _fields_in(text: str) -> Iterator[tuple[tuple[int, int], str, str]]:
    for pair in (*_ELEMENT.finditer(text), *_ATTRIBUTE.finditer(text)) if "<" in text else ():
        group = 2 if pair[2] else 3
        yield pair.span(group), pair[1], pair[2] if "<![" in pair[0] else html.unescape(pair[group])
    if header := _CSV_HEADER.match(text):
        names, end = header[1].split(header[2]), header.end()
        cell = rf'"((?:[^"]|"")*+)"|([^{header[2]}\r\n]*+)'
        rows = re.compile(header[2].join([f"(?>{cell})"] * len(names)) + r"(?:\r?\n)*+")
        while row := rows.match(text, end):
            end = row.end()
            for place, name in enumerate(names):
                group = 2 * place + (2 if row[2 * place + 1] is None else 1)
                yield row.span(group), name, row[group].replace('""', '"')
    for whole, pairs, decode in ((_FORM, _FORM_PAIR, unquote_plus), (_OBJECT, _OBJECT_PAIR, str)):
        for found in whole.finditer(text) if "=" in text else ():
            for pair in pairs.finditer(found[0]):
                span = found.start() + pair.start(2), found.start() + pair.end(2)
                yield span, decode(pair[1]), decode(pair[2])
