"""`config.sensitive`: the parts of a step's result that nobody may see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from workflows.definition.graph import Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import Path, read_path
from workflows.definition.values import to_text

if TYPE_CHECKING:
    from workflows.definition.catalog import NodeType

Sensitive = bool | list[str]

_FIELDS = ("output", "error", "json", "items")


def sensitive_of(node: Node) -> Sensitive:
    """By what is written, so that it also holds for a step whose other settings are invalid."""
    written = node.config.get("sensitive")
    if isinstance(written, list):
        return [to_text(entry) for entry in written]
    return bool(written) and to_text(written).lower() not in ("false", "0", "no", "off", "n", "f")


def paths_of(entry: str) -> list[Path]:
    """Each begins with a field of the step. `items` means the field and also a param of that name."""
    text = entry.strip()
    # A key is looked for in every item of a list anyway.
    written = text.replace("[*]", "").removeprefix("$")
    written = written if written.startswith("[") else f".{written}"
    path, end = read_path(written)
    if end < len(written) or not path:
        return [("param", text)]
    head = str(path[0]).lower()
    own = [(head, *path[1:])] if head in (*_FIELDS, "param") else []
    return [*own, ("param", *path), *([("param", text)] if path != (text,) else [])]


def check_sensitive(node: Node, node_type: "NodeType") -> Iterator[Problem]:
    """An entry that names nothing would leave the value in plain sight."""
    entries = sensitive_of(node)
    for entry in entries if isinstance(entries, list) else ():
        field, *rest = paths_of(entry)[0]
        name = str(rest[0]) if rest else ""
        if field != "param" or not rest:
            continue
        if any(mark in name for mark in "[]{}*") or name.lower().startswith(("json.", "items.")) or not name:
            why = "is no param or path; write pin or json.user['any key']"
        elif node_type.has_open_outputs or name.casefold() in map(str.casefold, node_type.outputs):
            continue
        else:
            why = f"is no param of {node_type.name}; a path into its data begins with json."
        message = f"'{shorten(entry)}' {why}"
        yield Problem(Level.ERROR, "invalid-sensitive", message, node.id, field="config.sensitive")
