"""Reads a workflow file: an export envelope, a bare definition, or workflows as the API returns them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Protocol

from nodepilot.core.errors import Refusal
from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.problems import BrokenDefinition, shorten
from workflows.definition.reading import MIB, read_json
from workflows.definition.slots import as_guid
from workflows.definition.values import Json, compact, to_text
from workflows.verbs.editing import IMPORTED, Draft, parse_definition

MOST_FILE_BYTES = 40 * MIB
MOST_WORKFLOWS = 500
MOST_DEPENDENCIES = 20_000

_IS_SCORCH = (
    " This is a SCOrch export. Import it in the admin, by command or at /api/workflows/import-scorch."
)
_ITEM_KEYS = {"name", "description", "definition", "maxConcurrentExecutions", "onLimit"}
# They describe the workflow where it came from, so nothing is lost without them.
_SOURCE_KEYS = {"id", "sourceId", "dependencies", "masked", "isEnabled"}


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True, eq=False)
class Item:
    """One workflow in a file, not yet checked."""

    index: int
    raw: dict[str, Json]
    origin: str = ""
    """Tells the files of one import apart."""
    refusal: str = ""
    """Why the reader knows that it must be skipped."""
    folders: Sequence[str] = ()
    """The way to its folder, from the one that is imported into."""
    warnings: Sequence[str] = ()
    is_translated: bool = False
    """It comes from another product."""

    @property
    def name(self) -> str:
        return to_text(self.raw.get("name")).strip()

    @property
    def source_id(self) -> str:
        given = to_text(self.raw.get("sourceId") or self.raw.get("id"))
        return as_guid(given) or given.lower()

    @property
    def limit(self) -> tuple[Json, Json]:
        return _whole_number(self.raw.get("maxConcurrentExecutions")), self.raw.get("onLimit")

    @property
    def unknown_keys(self) -> list[str]:
        # A workflow as the API returns it is full of statistics and of the other instance's state.
        keys = () if "definitionJson" in self.raw else self.raw
        return [key for key in keys if key not in _ITEM_KEYS | _SOURCE_KEYS]

    @property
    def place(self) -> str:
        return f"workflows[{self.index}] ({shorten(self.name)})"

    def draft(self) -> Draft:
        """Refuses if this workflow cannot be saved."""
        if self.refusal:
            raise Refusal(self.refusal)
        definition = self.raw.get("definition", self.raw.get("definitionJson"))
        if definition is None:
            raise Refusal("It has no definition.")
        if isinstance(definition, str):
            definition = parse_definition(definition)
        return Draft(self.name, definition, to_text(self.raw.get("description")), note=IMPORTED)


@dataclass(frozen=True)
class Global:
    name: str
    written: str
    """Its name where it came from."""
    value: str = ""
    description: str = ""
    is_secret: bool = False


@dataclass(frozen=True)
class Bundle:
    """All that one import brings. Each reader makes one, and a preview keeps it as JSON."""

    items: Sequence[Item]
    source: str = ""
    """For the report. Without it, none is stored."""
    notes: Sequence[str] = ()
    """What the reader has to say about the whole."""
    globals: Sequence[Global] = ()

    def as_json(self) -> dict[str, Json]:
        return vars(self) | {"items": list(map(vars, self.items)), "globals": list(map(vars, self.globals))}

    @classmethod
    def from_json(cls, stored: dict[str, Json]) -> "Bundle":
        items = [Item(**item) for item in stored["items"]]
        variables = [Global(**each) for each in stored.get("globals", ())]
        return cls(items, stored["source"], stored["notes"], variables)


def read_file(path: Path) -> list[Item]:
    try:
        with path.open("rb") as file:
            return read_bundle(file, path.stem)
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}.") from None
    except Refusal as error:
        raise Refusal(f"{path}: {error}", error.code) from None


def read_bundle(file: Readable, fallback_name: str = "Imported workflow") -> list[Item]:
    """`fallback_name` names a bare definition, which has no name of its own."""
    content = file.read(MOST_FILE_BYTES + 1)
    if len(content) > MOST_FILE_BYTES:
        raise Refusal(f"The file is over the limit of {MOST_FILE_BYTES // MIB} MiB.")
    if content.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise Refusal("This is a compressed archive. Unpack it, and import the JSON files in it.")
    try:
        entries = list(_entries(read_json(content), fallback_name))
    except BrokenDefinition as error:
        is_scorch = b"<ExportData" in content[:1000].replace(b"\0", b"")
        raise Refusal(f"{error}{_IS_SCORCH * is_scorch}", error.problem.code) from None
    if not entries:
        raise Refusal("The file holds no workflow.")
    if len(entries) > MOST_WORKFLOWS:
        raise Refusal(f"The file holds {len(entries):,} workflows; the limit is {MOST_WORKFLOWS}.")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict):
            raise Refusal(f"workflows[{index}] must be an object.")
    items = [Item(index, entry, fallback_name) for index, entry in enumerate(entries)]
    _require_sound_metadata(items)
    return items


def _require_sound_metadata(items: Iterable[Item]) -> None:
    """References between the workflows would be a guess otherwise."""
    owners: dict[str, Item] = {}
    for item in items:
        declared = item.raw.get("dependencies")
        if isinstance(declared, list) and len(declared) > MOST_DEPENDENCIES:
            raise Refusal(
                f"{item.place} has {len(declared):,} dependencies; the limit is {MOST_DEPENDENCIES:,}."
            )
        if not item.raw.get("sourceId"):
            continue
        if item.source_id == PLACEHOLDER:
            raise Refusal(f"{item.place}: sourceId must not be all zeros.")
        if (owner := owners.setdefault(item.source_id, item)) is not item:
            raise Refusal(f"{item.place} has the same sourceId as {owner.place}. Change or remove one.")


def _whole_number(value: Json) -> Json:
    """Some tools write 2 as 2.0 or "2". Anything else stays as it is, to be refused."""
    match = re.fullmatch(r"([0-9]{1,9})(?:\.0*)?", str(value)) if isinstance(value, str | Decimal) else None
    return int(match[1]) if match else value


def _entries(content: Json, fallback_name: str) -> Iterable[Json]:
    if isinstance(content, list):
        return content
    keys = content.keys() if isinstance(content, dict) else set()
    if "items" in keys and to_text(content.get("schema")).startswith("nodepilot-customactivity"):
        raise Refusal("This is an export of custom activities, which cannot be imported yet.")
    if keys & {"workflow", "workflows", "exportVersion"}:
        version = _whole_number(content.get("exportVersion"))
        if type(version) is not int or version != 1:
            given = "missing" if version is None else shorten(compact(version))
            raise Refusal(f"exportVersion must be 1, but is {given}.")
        single, several = content.get("workflow"), content.get("workflows")
        if not isinstance(several, list | None):
            raise Refusal("workflows must be an array.")
        return ([] if single is None else [single]) + (several or [])
    if keys & {"definition", "definitionJson"}:
        return [content]
    if "connections" in keys and "edges" not in keys:
        raise Refusal("This looks like an n8n workflow, which NodePilot cannot read.")
    if keys & {"nodes", "edges"}:
        return [{"name": content.get("name") or fallback_name, "definition": content}]
    raise Refusal("This is not a workflow file: it has neither 'workflows' nor 'nodes'.")
