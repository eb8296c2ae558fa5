"""Reads a workflow file: an export envelope, a bare definition, or workflows as the API returns them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nodepilot.core.errors import Refusal
from workflows.definition.problems import BrokenDefinition, shorten
from workflows.definition.reading import MIB, read_json
from workflows.definition.values import Json, to_text
from workflows.verbs.editing import Draft, parse_definition

MOST_FILE_BYTES = 40 * MIB
MOST_WORKFLOWS = 500


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True, eq=False)
class Item:
    """One workflow in a file, not yet checked."""

    index: int
    raw: dict[str, Json]

    @property
    def name(self) -> str:
        return to_text(self.raw.get("name")).strip()

    @property
    def source_id(self) -> str:
        return to_text(self.raw.get("sourceId") or self.raw.get("id")).lower()

    @property
    def place(self) -> str:
        return f"workflows[{self.index}] ({shorten(self.name)})"

    def draft(self) -> Draft:
        """Refuses if this workflow cannot be saved."""
        definition = self.raw.get("definition", self.raw.get("definitionJson"))
        if definition is None:
            raise Refusal("It has no definition.")
        if isinstance(definition, str):
            definition = parse_definition(definition)
        return Draft(self.name, definition, to_text(self.raw.get("description")), note="Imported")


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
    try:
        entries = list(_entries(read_json(content), fallback_name))
    except BrokenDefinition as error:
        raise Refusal(str(error), error.problem.code) from None
    if not entries:
        raise Refusal("The file holds no workflow.")
    if len(entries) > MOST_WORKFLOWS:
        raise Refusal(f"The file holds {len(entries):,} workflows; the limit is {MOST_WORKFLOWS}.")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict):
            raise Refusal(f"workflows[{index}] must be an object.")
    return [Item(index, entry) for index, entry in enumerate(entries)]


def _entries(content: Json, fallback_name: str) -> Iterable[Json]:
    if isinstance(content, list):
        return content
    keys = content.keys() if isinstance(content, dict) else set()
    if keys & {"workflow", "workflows", "exportVersion"}:
        version = content.get("exportVersion")
        if type(version) is not int or version != 1:
            given = "missing" if version is None else shorten(to_text(version))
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
