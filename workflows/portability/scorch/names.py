"""SCOrch names may hold anything. Those that a template reads are letters, digits and `_`."""

import re
import unicodedata
from collections.abc import Iterable

_LONGEST = 80


def plain_name(name: str, fallback: str = "value") -> str:
    """Caller and callee both use this, so they agree even if they come from different files."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", letters)).strip("_")[:_LONGEST] or fallback


class Names:
    """Hands out each name once, whatever its case."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._last = dict.fromkeys(reserved, 1)

    def take(self, wanted: str) -> str:
        name = wanted
        while name.casefold() in self._last:
            self._last[wanted.casefold()] += 1
            name = f"{wanted}_{self._last[wanted.casefold()]}"
        self._last[name.casefold()] = 1
        return name
