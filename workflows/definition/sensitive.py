"""`config.sensitive`: the parts of a step's result that nobody may see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.secret_names import is_secret_name
from workflows.definition.templates import Path, Reference, read_path, references, strings_in
from workflows.definition.values import Json, to_text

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


def is_secret_by_place(reference: Reference, graph: Graph, *, is_text: bool = True) -> bool:
    """Whether the definition alone shows that the reference reads something masked."""
    names = [reference.name, *reference.path] if reference.source == "manual" else reference.path
    if is_text and names and is_secret_name(str(names[-1])):
        return True
    while True:
        if reference.source == "manual":
            secret = (each.name for each in declared_parameters(graph) if each.type == "secret")
            if reference.name.casefold() in map(str.casefold, secret):
                return True
        elif reference.source == "step" and (named := graph.named(reference.name)):
            return any(_hides(node, reference) for node in named)
        if not graph.around:
            return False
        graph = graph.around[0]


def is_secret_entry(name: str, written: Json, graph: Graph) -> bool:
    """The same for a named value with templates, as in return data."""
    read = (reference for _, text in strings_in(written, "") for _, reference in references(text, graph))
    is_named = is_secret_name(name) and isinstance(written, str)
    return is_named or any(is_secret_by_place(reference, graph) for reference in read)


def makes_a_password(node: Node) -> bool:
    is_password = to_text(node.config.get("mode")).strip().lower() == "password"
    names = node.id, node.alias, node.label
    return node.type == "generateText" and (is_password or any(map(is_secret_name, names)))


def _hides(node: Node, reference: Reference) -> bool:
    read, entries = _keys((reference.field, *reference.path)), sensitive_of(node)
    if makes_a_password(node) and read in (["output"], ["param", "text"]):
        return True
    if isinstance(entries, bool):
        return entries and reference.field not in ("success", "error")
    hidden = (_keys(path) for entry in entries for path in paths_of(entry))
    return any(keys == read[: len(keys)] for keys in hidden)


def _keys(path: Path) -> list[str]:
    return [part.casefold() for part in path if isinstance(part, str)]
