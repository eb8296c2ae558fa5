"""A script's variables and items: which to ask the wrapper for, and how to read what it sends."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from executions.connectors.powershell.clixml import MOST_LEVELS
from workflows.definition.problems import shorten
from workflows.definition.secret_names import is_secret_name
from workflows.definition.values import MISSING, WITHHELD_ITEMS, Json, parse_or_missing, to_text

MOST_VALUES = 1_000_000
# PowerShell takes microseconds over each value, and no script is to wait for a variable that nobody reads.
MOST_UNREAD_VALUES = 1_000
MOST_UNREAD_CHARACTERS = 100_000
_ROOM_FOR_THE_EXIT_CODE = 20

_CONTROL = re.compile(r"[\x00-\x1f]")
_STRING = r'"(?>[^"\\]+|\\.)*+"'
_STRING_OR_PAIR = re.compile(rf"({_STRING})(?::({_STRING}))?")
_REASONS = {
    "deep": f"is nested deeper than the limit of {MOST_LEVELS} levels, or contains itself",
    "unread": "was not kept, because it is large and nothing in that version of the workflow reads it",
    "secret": "holds a SecureString or a credential, which is never published",
    "keys": "has two keys with the same text",
    "number": "holds {}, which is no JSON number",
    "type": "holds a {}, which is not data; pick its properties with Select-Object",
    "unreadable": "could not be read",
}


@dataclass(frozen=True)
class Capture:
    """What to capture. Names are in lower case."""

    read: Collection[str] | None = None
    """The variables that something may read, if that is known."""
    items: bool = False
    secrets: Collection[str] = ()
    """The variables whose every value is to be masked."""

    def limits(self, result_limit: int) -> dict[str, Json]:
        return {
            "Read": None if self.read is None else sorted({*self.read, *self.secrets}),
            "Items": self.items,
            "Levels": MOST_LEVELS,
            "Large": {"Values": MOST_VALUES, "Characters": result_limit, "Left": 2 * result_limit},
            "Small": {
                "Values": MOST_UNREAD_VALUES,
                "Characters": MOST_UNREAD_CHARACTERS,
                "Left": result_limit // 16,
            },
        }


@dataclass
class Captured:
    """The wrapper counts characters, which is quick and bounds its memory. The limit is in bytes."""

    limit: int
    variables: dict[str, Json] = field(default_factory=dict)
    items: Json = MISSING
    withheld: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    is_complete: bool = False

    def take_variable(self, frame: str) -> None:
        name, form, text = frame.split("\n", 2)
        value = text if form == "text" else self._read(form, text)
        if value is MISSING:
            self._withhold(name, form)
        else:
            self.variables[name] = value

    def take_items(self, frame: str) -> None:
        form, _, text = frame.partition("\n")
        self.items = self._read(form, text)
        if self.items is not MISSING and _size_of(self.items) > self.limit:
            self.items, form = MISSING, "large"
        if self.items is MISSING:
            self._withhold(WITHHELD_ITEMS, form)

    def finish(self) -> None:
        """The largest variables give way, until the rest fits."""
        sizes = {name: len(name.encode()) + _size_of(value) for name, value in self.variables.items()}
        room = self.limit - _ROOM_FOR_THE_EXIT_CODE
        for name in sorted(sizes, key=sizes.__getitem__):
            if (room := room - sizes[name]) < 0:
                del self.variables[name]
                self._withhold(name, "large")
        self.is_complete = True

    def _read(self, form: str, text: str) -> Json:
        text = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        self.secrets.update(_secrets_in(text))
        return parse_or_missing(text) if form == "json" else MISSING

    def _withhold(self, name: str, form: str) -> None:
        kind, _, detail = form.partition(" ")
        reason = _REASONS.get(kind, _REASONS["unreadable"]).format(shorten(detail, 200))
        if kind == "large":
            reason = (
                f"did not fit into the limit of {self.limit / 2**20:g} MiB (NODEPILOT_RESULT_LIMIT_MIB) "
                f"and {MOST_VALUES:,} values"
            )
        subject = "the list of items" if name == WITHHELD_ITEMS else f"${shorten(name)}"
        self.withheld[name] = f"{subject} {reason}"


def _size_of(value: Json) -> int:
    return len(to_text(value).encode())


def _secrets_in(text: str) -> Iterator[str]:
    """The texts under keys named like a secret, in JSON that may break off between two values."""
    for found in _STRING_OR_PAIR.finditer(text):
        if found[2] and is_secret_name(found[1]) and isinstance(secret := parse_or_missing(found[2]), str):
            yield secret
