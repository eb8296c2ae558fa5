"""Takes the secrets out of a definition, and leaves the rest of it as it is."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from decimal import Decimal

from django.conf import settings

from nodepilot.core.crypto import texts_in, unsealed_texts
from nodepilot.core.fields import secret_fields
from nodepilot.core.redaction import Redactor
from workflows.definition.leftovers import EXPORT_MASK, TEXT_MASK
from workflows.definition.parameters import input_type
from workflows.definition.picks import SECRET, Path, value_at
from workflows.definition.slots import slots_in
from workflows.definition.values import Json, compact, to_text
from workflows.models import WorkflowVersion
from workflows.portability.secret_text import TEMPLATE, is_literal, is_secret_name, suspicious_spans
from workflows.resources.globals.values import current_redactor

# A shorter secret would be found inside ordinary words and numbers.
_SHORTEST_DISTINCT = 6
_MOST_PASSES = 5
_KEPT_WHOLE = re.compile(f"{TEMPLATE}|{re.escape(TEXT_MASK)}")
_WIRING = {"id", "type", "parentId", "source", "target", "sourceHandle", "targetHandle"}
_DATA_WIRING = {"activityType", "outputVariable", "condition", "join"}
_CONDITION_WIRING = {"type", "op", "kind", "source", "stepId", "field"}
_HARMLESS_SETTING = re.compile(
    r"\s*(?:data source|server|host|port|database|initial catalog|user id|uid|username|mode|cache|encrypt"
    r"|integrated security|trusted_connection|trust ?server ?certificate|ssl ?mode|[a-z ]*timeout)\s*=[^=]*",
    re.IGNORECASE,
)


def known_secrets() -> Redactor:
    """Secret globals and settings, and every stored password, key and secret."""
    return current_redactor().including(stored_secrets())


def stored_secrets() -> list[str]:
    """All but the secret globals."""
    found = [
        value
        for name in dir(settings)
        if name.startswith(("NODEPILOT_", "EMAIL_")) and is_secret_name(name)
        for value in texts_in(getattr(settings, name))
    ]
    for field in secret_fields():
        found += unsealed_texts(field.rows().values_list(field.name, flat=True))
    # An MCP server's header is stored with its scheme, and a script may hold the token alone.
    return [*found, *(each.removeprefix("Bearer ") for each in found)]


class Masker:
    """For the given definitions and texts. What a secret field of theirs holds is a secret everywhere."""

    def __init__(self, known: Redactor, *contents: Json) -> None:
        own = [
            text
            for content in contents
            for path in _secret_fields(content)
            if isinstance(text := value_at(content, path), str) and len(text) >= _SHORTEST_DISTINCT
        ]
        self._redactor = known.narrowed_to(compact(contents)).including(own)

    def definition(self, definition: Json) -> Json:
        """A copy. A secret field becomes `***`, and a secret inside a text becomes a marker."""
        secret = set(_secret_fields(definition))
        ids = {slot.path for slot in slots_in(definition) if slot.guid}

        def masked(value: Json, path: Path) -> Json:
            if path in secret:
                return self._mark(to_text(value), EXPORT_MASK)
            if isinstance(value, dict):
                wiring = _wiring_of(value, path)
                return {
                    self._key(key, path): item if key in wiring else masked(item, (*path, key))
                    for key, item in value.items()
                }
            if isinstance(value, list):
                return [masked(item, (*path, index)) for index, item in enumerate(value)]
            if isinstance(value, str):
                return value if path in ids else self.text(value)
            is_long_number = type(value) is int and len(str(value)) >= _SHORTEST_DISTINCT
            return TEXT_MASK if is_long_number and self._redactor.mask(str(value)) == EXPORT_MASK else value

        return masked(definition, ())

    def text(self, text: str) -> str:
        # A marker can complete a pattern. Going on until nothing changes keeps a second export the same.
        for _ in range(_MOST_PASSES):
            text, before = self._mask_once(text), text
            if text == before:
                break
        return text

    def _mark(self, secret: str, mask: str) -> str:
        return mask

    def _key(self, key: str, path: Path) -> str:
        """Users choose the keys inside a config's values, such as the names of parameters."""
        is_free = "config" in path[:-1] and path[-1] not in ("config", "data") and not is_secret_name(key)
        return self.text(key) if is_free and len(key) >= _SHORTEST_DISTINCT else key

    def _mask_once(self, text: str) -> str:
        spans = sorted([*self._known_spans(text), *suspicious_spans(text)])
        merged: list[list[int]] = []
        for start, end in spans:
            if merged and start <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        pieces, done = [], 0
        for start, end in merged:
            pieces += [text[done:start], self._mark(text[start:end], TEXT_MASK)]
            done = end
        return "".join(pieces) + text[done:]

    def _known_spans(self, text: str) -> Iterator[tuple[int, int]]:
        spans = self._redactor.spans(text)
        kept = [match.span() for match in _KEPT_WHOLE.finditer(text)] if spans else []
        for start, end in spans:
            around = bisect_right(kept, (start, len(text))) - 1
            is_in_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
            if (around < 0 or kept[around][1] < end) and (
                end - start >= _SHORTEST_DISTINCT or not is_in_word
            ):
                yield start, end


class NumberingMasker(Masker):
    """Gives each secret a number of its own, so that a comparison shows that one was changed."""

    def __init__(self, known: Redactor, *contents: Json) -> None:
        super().__init__(known, *contents)
        self._numbers: dict[str, int] = {}

    def text(self, text: str) -> str:
        return self._mask_once(text)

    def _mark(self, secret: str, mask: str) -> str:
        return f"‹secret {self._numbers.setdefault(secret, len(self._numbers) + 1)}›"


def mask_notes(versions: Sequence[WorkflowVersion]) -> None:
    """For display. A stored version cannot be saved again."""
    if noted := [version for version in versions if version.note]:
        masker = Masker(known_secrets(), [version.note for version in noted])
        for version in noted:
            version.note = masker.text(version.note)


def _secret_fields(definition: Json) -> Iterator[Path]:
    hinted = {slot.path for slot in slots_in(definition) if slot.kind == SECRET}

    def below(value: Json, path: Path) -> Iterator[Path]:
        if not isinstance(value, dict | list):
            return
        # As in a header or a trigger's parameter: {"name": "password", "default": "…"}.
        is_pair = isinstance(value, dict) and (
            is_secret_name(value.get("name")) or input_type(value.get("type")) == "secret"
        )
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            # In a JSON Schema, a property named `token` describes a value and does not hold one.
            is_named = is_secret_name(key) and not (path[-1:] == ("properties",) and isinstance(item, dict))
            if (*path, key) in hinted or is_named or (is_pair and key in ("value", "default")):
                if _holds_secret(str(key), item):
                    yield (*path, key)
            else:
                yield from below(item, (*path, key))

    return below(definition, ())


def _holds_secret(key: str, value: Json) -> bool:
    if key.lower() == "connectionstring" and isinstance(value, str):
        return any(is_literal(part) and not _HARMLESS_SETTING.fullmatch(part) for part in value.split(";"))
    return type(value) in (int, float, Decimal) or any(map(is_literal, texts_in(value)))


def _wiring_of(holder: dict[str, Json], path: Path) -> set[str]:
    """The keys that hold the graph together. Masking one would make a file that cannot be imported."""
    keys: set[str] = set()
    if path[-2:-1] in (("nodes",), ("edges",)) and path[-3:-2] in ((), ("inline",)):
        keys = _WIRING
    elif path[-3:-2] in (("nodes",), ("edges",)) and path[-1] == "data":
        keys = _DATA_WIRING
    elif holder.get("type") in ("comparison", "group", "not") or holder.get("kind") in (
        "variable",
        "literal",
    ):
        keys = _CONDITION_WIRING
    return {key for key in keys if isinstance(holder.get(key), str)}
