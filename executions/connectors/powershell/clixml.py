"""Writes values in PowerShell's own serialization format.

JSON would not do: before 7.5, ConvertFrom-Json turns every string that looks like a date into one.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from workflows.definition.problems import shorten
from workflows.definition.values import Json, number_text

MOST_LEVELS = 40  # PowerShell's reader gives up at 50, and a request adds a few of its own.
_MOST_DECIMAL_PLACES = 28

# What XML cannot hold or would change, and what would read as an escape.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]|_(?=[xX])|\A ")
_RESERVED_PROPERTIES = {"", "psadapted", "psbase", "psextended", "psobject", "pstypenames"}


@dataclass(frozen=True)
class Data:
    """JSON whose objects become PSCustomObjects. Elsewhere a mapping becomes a hashtable.

    It has no obstacle in it.
    """

    value: Json


def obstacle_in(value: Json, level: int = 0) -> str:
    """Why PowerShell cannot be given this value as it is, or nothing. It continues a sentence."""
    if level > MOST_LEVELS:
        return f"is nested deeper than the limit of {MOST_LEVELS} levels"
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return next(filter(None, (obstacle_in(item, level + 1) for item in inner)), "")
    if isinstance(value, int | Decimal) and _number(value) is None:
        return f"holds the number {shorten(number_text(Decimal(value)))}, which PowerShell would round"
    return ""


def lists_in(value: Json, path: tuple[str | int, ...] = (), is_data: bool = False) -> Iterator[Json]:
    """The path to each list that is Data or lies in it, the inner ones first."""
    if isinstance(value, Data):
        value, is_data = value.value, True
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from lists_in(item, (*path, key), is_data)
        if is_data and isinstance(value, list):
            yield list(path)


def serialize(value: Json) -> str:
    body = "".join(_write(value, "", is_data=False))
    return f'<Objs Version="1.1.0.1" xmlns="http://schemas.microsoft.com/powershell/2004/04">{body}</Objs>'


def _write(value: Json, name: str, is_data: bool) -> Iterator[str]:
    """`name` is the element's N attribute, ready to insert."""
    if isinstance(value, Data):
        value, is_data = value.value, True
    if value is None:
        yield f"<Nil{name}/>"
    elif isinstance(value, list):
        yield f"<Obj{name}><LST>"
        for item in value:
            yield from _write(item, "", is_data)
        yield "</LST></Obj>"
    elif isinstance(value, Mapping) and is_data and _are_property_names(value):
        yield f"<Obj{name}><MS>"
        for key, item in value.items():
            yield from _write(item, f' N="{_escape(key)}"', is_data)
        yield "</MS></Obj>"
    elif isinstance(value, Mapping):
        yield f"<Obj{name}><DCT>"
        for key, item in value.items():
            yield f'<En><S N="Key">{_escape(key)}</S>'
            yield from _write(item, ' N="Value"', is_data)
            yield "</En>"
        yield "</DCT></Obj>"
    else:
        tag, text = _scalar(value)
        yield f"<{tag}{name}>{text}</{tag}>"


def _scalar(value: str | float | Decimal) -> tuple[str, str]:
    if isinstance(value, str):
        return "S", _escape(value)
    if isinstance(value, bool):
        return "B", str(value).lower()
    if isinstance(value, float):
        return "Db", repr(value).replace("inf", "INF")
    number = _number(value)
    assert number is not None
    return number


def _number(value: int | Decimal) -> tuple[str, str] | None:
    """The first of PowerShell's types that keeps every digit, and the number's text for it."""
    if isinstance(value, int):
        tags = (tag for tag, bits in (("I32", 31), ("I64", 63), ("D", 96)) if value.bit_length() <= bits)
        return next(((tag, str(value)) for tag in tags), None)
    if abs(value.adjusted()) <= _MOST_DECIMAL_PLACES:
        whole, _, places = f"{value:f}".partition(".")
        for kept in (places, places.rstrip("0")):
            if len(kept) <= _MOST_DECIMAL_PLACES and int(whole + kept).bit_length() <= 96:
                return "D", f"{whole}.{kept}".rstrip(".")
    return ("Db", repr(float(value))) if Decimal(repr(float(value))) == value else None


def _are_property_names(members: Mapping[str, Json]) -> bool:
    names = {key.lower() for key in members}
    return len(names) == len(members) and names.isdisjoint(_RESERVED_PROPERTIES)


def _escape(text: str) -> str:
    text = _UNSAFE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
