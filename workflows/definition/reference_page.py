"""The node types' reference page, made from the catalog."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from inspect import cleandoc
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from workflows.definition.catalog import NodeType
from workflows.definition.config import NodeConfig, Settings
from workflows.definition.values import compact

_GROUPS = {"trigger": "Triggers", "controlFlow": "Control flow", "logic": "Logic", "action": "Actions"}
_SCOPES = {
    "local": "Runs on the server.",
    "remote": "Needs a target machine.",
    "hybrid": "Runs on its target machine, or else on the server.",
}
_KINDS = {str: "text", int: "integer", float: "number", Decimal: "number", bool: "boolean", Any: "any JSON"}
_PARAM_TYPES = {"string": "text", "list": "array", "any": "any JSON"}
_PARAM_TYPES |= {name: name for name in ("number", "boolean", "object")}
_INTRODUCTION = """# Node types

<!-- Made by `nodepilot reference > docs/reference/node-types.md`. Edit the types, not this page. -->

A type's *keys* are its settings, and stand in the node's `data.config`. Choices ignore case, and `"3"` is 3.
Its *params* are typed results, which later steps read as `{{step.param.NAME}}`. Every step also has `output`,
`error` and `success`; see [Templates](workflows.md#templates).

*The server* is the host of the worker that runs the step. A *target machine* is
[named in `data.targetMachineId`](../guides/winrm.md#setting-up), where `localhost` means the server.
"""


def reference_page(types: Mapping[str, NodeType]) -> str:
    groups = {
        title: sorted(name for name, node_type in types.items() if node_type.category == category)
        for category, title in _GROUPS.items()
    }
    index = [[title, ", ".join(map(_link, names))] for title, names in groups.items()]
    lines = [_INTRODUCTION, *_table(["Group", "Types"], index), "## Keys of every type\n"]
    described: dict[type[Settings], str] = {}
    lines += _keys(NodeConfig.model_fields, "Keys of every type", described)
    for title, names in groups.items():
        lines.append(f"## {title}\n")
        for name in names:
            lines += _section(types[name], described)
    return "\n".join(lines).rstrip() + "\n"


def _link(heading: str) -> str:
    return f"[{heading}](#{heading.lower().replace(' ', '-')})"


def _section(node_type: NodeType, described: dict[type[Settings], str]) -> Iterator[str]:
    yield f"### {node_type.name}\n"
    # A trigger without a target watches or is called, so "runs on the server" would say nothing.
    is_placeless = node_type.category == "trigger" and node_type.scope == "local"
    yield cleandoc(node_type.__doc__ or "") + ("\n" if is_placeless else f" {_SCOPES[node_type.scope]}\n")
    common = NodeConfig.model_fields
    own = {
        name: info
        for name, info in node_type.Config.model_fields.items()
        if name not in common
        or (info.description, info.default) != (common[name].description, common[name].default)
    }
    # Those of `common` have their parts described above.
    yield from _keys(own, node_type.name, described, without_parts=common.keys())
    if node_type.outputs:
        rows = [
            [f"`{name}`", _PARAM_TYPES[node_type.output_types.get(name, "string")], text]
            for name, text in node_type.outputs.items()
        ]
        yield from _table(["Param", "Type", "Holds"], rows)


def _keys(
    fields: Mapping[str, FieldInfo],
    heading: str,
    described: dict[type[Settings], str],
    path: str = "",
    without_parts: Collection[str] = (),
) -> Iterator[str]:
    """A table, and one for each object in it. `described` notes under which heading those stand."""
    rows = [
        [f"`{info.alias}`", _kind(info.annotation) + _bounds(info), _default(info), info.description or ""]
        for info in fields.values()
    ]
    yield from _table(["Key", "Takes", "Default", "Meaning"], rows)
    for name, info in fields.items():
        for part in () if name in without_parts else _parts(info.annotation):
            key = f"{path}{info.alias}"
            subject = f"Each of `{key}`" if get_origin(info.annotation) is list else f"`{key}`"
            if part in described:
                yield f"{subject} has the same keys as in {_link(described[part])}.\n"
            else:
                described[part] = heading
                yield f"{subject} has these keys:\n"
                yield from _keys(part.model_fields, heading, described, f"{key}.")


def _parts(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for each in get_args(annotation):
        yield from _parts(each)


def _table(headings: list[str], rows: list[list[str]]) -> Iterator[str]:
    if rows:
        for row in (headings, ["---"] * len(headings), *rows):
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        yield ""


def _kind(annotation: Any) -> str:
    origin = get_origin(annotation)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(annotation))
    if origin in (Union, UnionType):
        return " or ".join(_kind(each) for each in get_args(annotation) if each is not NoneType)
    if hasattr(annotation, "__metadata__"):
        return _kind(annotation.__origin__)
    if origin in (list, tuple) or annotation in (list, tuple):
        choices = _kind(get_args(annotation)[0]) if origin else ""
        return f"array of {choices}" if choices.startswith("`") else "array"
    return _KINDS.get(origin or annotation, "object")


def _bounds(info: FieldInfo) -> str:
    least, most = (next((getattr(m, n) for m in info.metadata if hasattr(m, n)), None) for n in ("ge", "le"))
    if most is not None:
        return f", up to {most:,}" if least is None else f", {least:,} to {most:,}"
    return f", from {least:,}" if least else ""


def _default(info: FieldInfo) -> str:
    if info.is_required():
        return "required"
    default = info.get_default(call_default_factory=True)
    if isinstance(default, Settings) or default in (None, "", [], (), {}):
        return ""
    return f"`{default if isinstance(default, str) else compact(default)}`"
