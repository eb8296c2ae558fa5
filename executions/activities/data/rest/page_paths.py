"""Finding things in a page of a list."""

import re

from workflows.definition.bus import Miss, follow
from workflows.definition.templates import Path, read_path
from workflows.definition.values import MISSING, Json

_PART = re.compile(r"""\.([^.\[\]*?(){}|'"]+)|\.?(\[(?:\d{1,9}|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\])""")
_OFFERS_MORE = re.compile(
    r"(?:has)?next(?:page|records|results)?(?:link|url|uri|href|cursor|token|marker|offset|key)?"
    r"|(?:has)?more(?:pages|records|results)?|continuation(?:token)?|skiptoken"
)
_NOTHING: tuple[Json, ...] = (None, False, "", "false", [], {})


def read_page_path(text: str) -> Path:
    """As in a template, with or without `$.`. A key needs no brackets for an `@` or a space.

    Raises ValueError.
    """
    text = text.strip()
    text = text[1:] if text == "$" or text.startswith(("$.", "$[")) else text
    text = text if text.startswith((".", "[")) or not text else f".{text}"
    path: list[str | int] = []
    done = 0
    while part := _PART.match(text, done):
        path += [part[1]] if part[1] else read_path(part[2])[0]
        done = part.end()
    if done < len(text):
        raise ValueError("must be a path such as data.items, links[0].href or ['any key']")
    return tuple(path)


def value_at(document: Json, path: Path) -> Json:
    """Or MISSING. A key may have dots of its own, as `@odata.nextLink` has."""
    while path:
        rest = ".".join(map(str, path))
        if isinstance(document, dict) and rest in document:
            return document[rest]
        if isinstance(document := follow(document, path[:1]), Miss):
            return MISSING
        path = path[1:]
    return document


def offer_of_more(document: Json, items: Json, path: Path = ()) -> Path | None:
    """Where the page says, outside its items, that another one follows."""
    if document is items or not isinstance(document, dict | list):
        return None
    members = document.items() if isinstance(document, dict) else enumerate(document)
    for key, value in members:
        is_offer = _names_more(key) or _is_next_link(key, value, path)
        if is_offer and not _is_nothing(value) and value is not items:
            return (*path, key)
        if found := offer_of_more(value, items, (*path, key)):
            return found
    return None


def _names_more(key: str | int) -> bool:
    return bool(_OFFERS_MORE.fullmatch(re.sub("[^a-z]", "", re.split("[.:]", str(key))[-1].lower())))


def _is_next_link(key: str | int, value: Json, path: Path) -> bool:
    """An entry in a list of links. One that names no relation may be the next page too."""
    if not (isinstance(key, int) and isinstance(value, dict)):
        return False
    unnamed = "next" if path[-1:] in (("links",), ("_links",)) and value.keys() == {"href"} else ""
    return bool(value.get("rel", value.get("relation", unnamed)) == "next")


def _is_nothing(value: Json) -> bool:
    return all(each in _NOTHING for each in (value.values() if isinstance(value, dict) else [value]))
