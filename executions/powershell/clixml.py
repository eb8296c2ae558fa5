"""Writes values in PowerShell's own serialization format.

JSON would not do: before 7.5, ConvertFrom-Json turns every string that looks like a date into one.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from executions.powershell.errors import RequestTooLarge
from workflows.definition.values import Json

MOST_LEVELS = 40  # PowerShell's reader gives up at 50, and a request adds a few of its own.

# What XML cannot hold or would change, and what would read as an escape.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]|_(?=[xX])|\A ")
_RESERVED_PROPERTIES = {"", "psadapted", "psbase", "psextended", "psobject", "pstypenames"}


@dataclass(frozen=True)
class Data:
    """JSON whose objects become PSCustomObjects. Elsewhere a mapping becomes a hashtable."""

    value: Json


def serialize(value: Json) -> str:
    body = "".join(_write(value, "", level=None))
    return f'<Objs Version="1.1.0.1" xmlns="http://schemas.microsoft.com/powershell/2004/04">{body}</Objs>'


def _write(value: Json, name: str, level: int | None) -> Iterator[str]:
    """`name` is the element's N attribute, ready to insert. `level` is the depth inside Data."""
    if isinstance(value, Data):
        value, level = value.value, 0
    if level is not None and level > MOST_LEVELS:
        raise RequestTooLarge(f"A template's JSON is nested deeper than the limit of {MOST_LEVELS} levels.")
    below = None if level is None else level + 1
    if value is None:
        yield f"<Nil{name}/>"
    elif isinstance(value, list):
        yield f"<Obj{name}><LST>"
        for item in value:
            yield from _write(item, "", below)
        yield "</LST></Obj>"
    elif isinstance(value, Mapping) and level is not None and _are_property_names(value):
        yield f"<Obj{name}><MS>"
        for key, item in value.items():
            yield from _write(item, f' N="{_escape(key)}"', below)
        yield "</MS></Obj>"
    elif isinstance(value, Mapping):
        yield f"<Obj{name}><DCT>"
        for key, item in value.items():
            yield f'<En><S N="Key">{_escape(key)}</S>'
            yield from _write(item, ' N="Value"', below)
            yield "</En>"
        yield "</DCT></Obj>"
    else:
        tag, text = _scalar(value)
        yield f"<{tag}{name}>{text}</{tag}>"


def _scalar(value: str | float) -> tuple[str, str]:
    if isinstance(value, str):
        return "S", _escape(value)
    if isinstance(value, bool):
        return "B", str(value).lower()
    if isinstance(value, float):
        return "Db", repr(value).replace("inf", "INF")
    for tag, bits in (("I32", 31), ("I64", 63), ("D", 96)):
        if value.bit_length() <= bits:
            return tag, str(value)
    return "S", str(value)  # No number type holds all its digits.


def _are_property_names(members: Mapping[str, Json]) -> bool:
    names = {key.lower() for key in members}
    return len(names) == len(members) and names.isdisjoint(_RESERVED_PROPERTIES)


def _escape(text: str) -> str:
    text = _UNSAFE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
