"""The first pass over an export: what one runbook needs to know of the others, and of the variables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from nodepilot.core.errors import Refusal
from workflows.portability.scorch.elements import Element, Part, Unreadable
from workflows.portability.scorch.markers import ENCRYPTED, MARKER

MOST_RUNBOOKS = 10_000
MOST_VARIABLES = 20_000

START, RETURN, CALL, LINK = "Custom Start", "Publish Policy Data", "Trigger Policy", "Link"
_BY_LABEL = {"Initialize Data": START, "Return Data": RETURN, "Invoke Runbook": CALL}
_ROOTS = ("Policies", "Runbooks")
_COMPUTED_AT_RUN_TIME = re.compile(r"\bNOW\(\)|%[A-Za-z_][\w()]{2,}%")
_LONGEST_NAME = 80


def plain_name(name: str, fallback: str = "value") -> str:
    """SCOrch names may hold anything. Those that a template reads are letters, digits and `_`.

    Caller and callee both use this, so they agree even if they come from different files.
    """
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", letters)).strip("_")[:_LONGEST_NAME] or fallback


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


@dataclass(frozen=True)
class Input:
    id: str
    written: str
    name: str
    is_number: bool


@dataclass(frozen=True)
class Signature:
    id: str
    name: str
    inputs: tuple[Input, ...]
    outputs: dict[str, str]
    """The name here by the name in SCOrch."""
    ends_with_return: bool
    """Every branch does. Otherwise a caller may get nothing back."""


@dataclass
class Variable:
    name: str
    written: str
    value: str = ""
    description: str = ""
    is_secret: bool = False
    is_computed: bool = False
    """SCOrch works its value out anew in each run."""


@dataclass
class Contents:
    by_id: dict[str, Signature] = field(default_factory=dict)
    by_path: dict[str, Signature] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """How many objects each section has that nothing here stands for."""
    runbooks: int = 0
    _names: Names = field(default_factory=Names)

    def add_variable(self, key: str, written: str, description: str) -> Variable:
        name = plain_name(plain_name(written).encode("ascii", "ignore").decode(), "variable")
        self.variables[key] = Variable(self._names.take(name), written, description=description)
        return self.variables[key]

    def at_path(self, path: str) -> Signature | None:
        return self.by_path.get(_path_key(path.split("\\")))


def read_contents(parts: Iterable[Part]) -> Contents:
    contents = Contents()
    for part in parts:
        element = part.element
        if element.flag("Deleted"):
            continue
        if element.tag == "Policy":
            contents.runbooks += 1
            signature = signature_of(element)
            contents.by_id.setdefault(signature.id, signature)
            contents.by_path.setdefault(_path_key([*part.folders, signature.name]), signature)
        elif part.section != "Variables":
            contents.left_out[part.section] += 1
        elif (key := element.guid("UniqueID") or element.text("Name")) not in contents.variables:
            variable = contents.add_variable(key, element.text("Name"), element.text("Description"))
            variable.value = element.raw("Value")
        if contents.runbooks > MOST_RUNBOOKS or len(contents.variables) > MOST_VARIABLES:
            limits = f"{MOST_RUNBOOKS:,} runbooks or {MOST_VARIABLES:,} variables"
            raise Refusal(f"The file is over the limit of {limits}. Export it folder by folder.")
    for variable in contents.variables.values():
        kinds = {found["kind"] for found in MARKER.finditer(variable.value)}
        variable.is_secret = bool(kinds.intersection(ENCRYPTED))
        variable.value = "" if variable.is_secret else variable.value
        variable.is_computed = bool(
            MARKER.search(variable.value) or _COMPUTED_AT_RUN_TIME.search(variable.value)
        )
    return contents


def own_folders(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Without SCOrch's root, which the folder that is imported into stands for."""
    named = tuple(filter(None, folders))
    return named[1:] if named and named[0] in _ROOTS else named


def kind_of(element: Element) -> str:
    written = " ".join(element.text("ObjectTypeName").split())
    return _BY_LABEL.get(written, written) or element.text("ObjectType") or "Unknown"


def objects_of(policy: Element) -> list[Element]:
    return [each for each in policy.below("Object") if not each.flag("Deleted")]


def inputs_of(start: Element) -> tuple[Input, ...]:
    names = Names()
    entries = [(each, each.text("Value")) for each in start.all("CUSTOM_START_PARAMETERS/Entry")]
    entries = entries or [(each, each.text("Name")) for each in published_by(start)]
    return tuple(
        Input(each.guid("UniqueID"), written, names.take(plain_name(written)), each.text("Type") == "Integer")
        for each, written in entries
    )


def published_by(element: Element) -> list[Element]:
    return element.nested("PublishedData").all("ItemRoot/Entry")


def signature_of(policy: Element) -> Signature:
    objects = [each for each in objects_of(policy) if each.flag("Enabled", True)]
    inputs: tuple[Input, ...] = ()
    keys = []
    # What cannot be read is reported when its activity is translated.
    with suppress(Unreadable):
        keys += [each.text("Name") for each in policy.nested("ReturnDataDefinition").all("Data/Entry")]
    for each in objects:
        with suppress(Unreadable):
            if kind_of(each) == START:
                inputs = inputs or inputs_of(each)
            elif kind_of(each) == RETURN:
                keys += [entry.text("Key") for entry in each.all("PUBLISH_POLICY_DATA/Entry")]
                keys += [entry.text("Name") for entry in published_by(each)]
    names, sources = Names(), {each.guid("SourceObject") for each in objects}
    last = [
        kind_of(each) for each in objects if kind_of(each) != LINK and each.guid("UniqueID") not in sources
    ]
    return Signature(
        policy.guid("UniqueID"),
        policy.text("Name"),
        inputs,
        {key: names.take(plain_name(key)) for key in dict.fromkeys(keys) if key},
        set(last) == {RETURN},
    )


def _path_key(parts: list[str]) -> str:
    return "\\".join(own_folders(tuple(part.strip() for part in parts))).casefold()
