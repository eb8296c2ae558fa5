"""Masks known secrets in any of their spellings, at a cost that does not grow with their number."""

import re
import threading
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from nodepilot.core.spellings import Spelling, spellings

MASK = "***"

_KEY_LENGTH = 4
# Up to here, one search of the text for each key beats looking up each place of the text.
_MOST_KEYS_SEARCHED = 150
# Format-List goes on with a long value on the next line, below where it began after "Name : ".
_WRAP = re.compile(r"\r?\n {4,}")
# Format-Table cuts a value that does not fit. A shorter beginning would match by chance.
_CUT = re.compile(r"(?<!\S)(\S{6,})(?:…|\.\.\.)(?!\S)")


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), others: Sequence["Redactor"] = ()) -> None:
        """It also masks what the others do, whatever is added to them later."""
        self._own = _Index()
        self._indexes: list[_Index] = [self._own, *(index for other in others for index in other._indexes)]
        self._secrets = [index.secrets for index in self._indexes]
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Safe while other threads mask."""
        for secret in secrets:
            if secret.strip() not in MASK:
                self._own.add(secret)

    def including(self, secrets: Iterable[str]) -> "Redactor":
        return type(self)(secrets, [self])

    def knows(self, secret: str) -> bool:
        return any(secret in secrets for secrets in self._secrets)

    @property
    def is_empty(self) -> bool:
        return not any(self._secrets)

    @property
    def count(self) -> int:
        """It rises with every secret that is added, here or to the others."""
        return sum(map(len, self._secrets))

    def narrowed_to(self, text: str) -> "Redactor":
        """Only the secrets that this text may hold, which is far quicker for masking its many parts."""
        return Redactor(spelling.secret for index in self._indexes for spelling in index.candidates(text))

    def spans(self, text: str, found: set[str] | None = None) -> list[tuple[int, int]]:
        """Where the text holds secrets. They may overlap."""
        if self.is_empty:
            return []
        spans = self._unbroken_spans(text, found)
        for cut in _CUT.finditer(text) if "…" in text or "..." in text else ():
            if whole := {secret for index in self._indexes for secret in index.beginning_with(cut[1])}:
                spans.append(cut.span(1))
                if found is not None:
                    found |= whole
        if " : " in text and (wraps := list(_WRAP.finditer(text))):
            removed = [0, *accumulate(len(wrap[0]) for wrap in wraps)]
            places = [wrap.start() - before for wrap, before in zip(wraps, removed, strict=False)]
            spans += (
                (start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)])
                for start, end in self._unbroken_spans(_WRAP.sub("", text), found)
            )
        return spans

    def _unbroken_spans(self, text: str, found: set[str] | None) -> list[tuple[int, int]]:
        spans = []
        for index in self._indexes:
            if text and index.secrets:
                for spelling, places in index.candidates(text).items():
                    for span in spelling.spans(text, places):
                        spans.append(span)
                        if found is not None:
                            found.add(spelling.secret)
        return spans

    def mask(self, text: str, found: set[str] | None = None) -> str:
        """The text without secrets. Those that it held are added to `found`."""
        spans = self.spans(text, found)
        if not spans:
            return text
        pieces: list[str] = []
        done = 0
        # Overlapping secrets become one mask, so that no piece of either remains.
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def mask_json(self, value: Any, found: set[str] | None = None) -> Any:
        if isinstance(value, str):
            return self.mask(value, found)
        if isinstance(value, dict):
            return {self.mask(key, found): self._mask_entry(key, item, found) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask_json(item, found) for item in value]
        if value is None or isinstance(value, bool):
            return value
        masked = self.mask(str(value), found)
        return value if masked == str(value) else masked

    def _mask_entry(self, key: str, value: Any, found: set[str] | None) -> Any:
        return self.mask_json(value, found)


class _Index:
    """Finds a spelling by a few characters of one of its anchors."""

    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._lock = threading.Lock()
        self._waiting: list[str] = []
        self._by_key: dict[str, list[tuple[str, int, Spelling]]] = {}
        self._sorted: list[str] = []
        self._key_lengths: set[int] = set()
        self._without_anchor: list[Spelling] = []

    def add(self, secret: str) -> None:
        with self._lock:
            if secret not in self.secrets:
                self._waiting.append(secret)
                insort(self._sorted, secret)
                self.secrets.add(secret)

    def beginning_with(self, text: str) -> list[str]:
        """One such secret at most, which is enough to mask the text."""
        with self._lock:
            place = bisect_left(self._sorted, text)
            return [each for each in self._sorted[place : place + 1] if each.startswith(text)]

    def candidates(self, text: str) -> dict[Spelling, list[int] | None]:
        """The spellings that the text may hold, each with the places of its anchor."""
        if self._waiting:
            self._catch_up()
        places: dict[Spelling, list[int]] = defaultdict(list)
        for key, place in self._keys_in(text):
            for anchor, offset, spelling in self._by_key[key]:
                if place >= offset and text.startswith(anchor, place - offset):
                    places[spelling].append(place)
        return {**places, **dict.fromkeys(self._without_anchor)}

    def _keys_in(self, text: str) -> Iterator[tuple[str, int]]:
        keys = self._by_key
        if len(keys) <= _MOST_KEYS_SEARCHED:
            for key in [key for key in list(keys) if key in text]:
                place = -1
                while (place := text.find(key, place + 1)) >= 0:
                    yield key, place
            return
        for size in list(self._key_lengths):
            for place in [at for at in range(len(text) - size + 1) if text[at : at + size] in keys]:
                yield text[place : place + size], place

    def _catch_up(self) -> None:
        with self._lock:
            for spelling in (spelling for secret in self._waiting for spelling in spellings(secret)):
                for anchors in spelling.anchors():
                    self._file(spelling, anchors)
            self._waiting = []

    def _file(self, spelling: Spelling, anchors: list[str]) -> None:
        """Under the key that will be met least, since secrets such as `Start-0001` share most of theirs."""
        best: tuple[int, str, str, int] | None = None
        for anchor, offset in _keys_of(anchors):
            key = anchor[offset : offset + _KEY_LENGTH]
            cost = (len(self._by_key.get(key, ())) + 1) * 16 ** (_KEY_LENGTH - len(key))
            if best is None or cost < best[0]:
                best = cost, key, anchor, offset
            if cost == 1:
                break
        if best is None:
            self._without_anchor.append(spelling)
            return
        _, key, anchor, offset = best
        self._key_lengths.add(len(key))
        self._by_key.setdefault(key, []).append((anchor, offset, spelling))


def _keys_of(anchors: list[str]) -> Iterator[tuple[str, int]]:
    for anchor in sorted(anchors, key=len, reverse=True):
        for offset in range(max(len(anchor) - _KEY_LENGTH, 0), -1, -1):
            yield anchor, offset
