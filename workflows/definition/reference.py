"""The node types' reference page, made from the catalog."""

from collections.abc import Iterator, Mapping
from inspect import cleandoc
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from workflows.definition.catalog import NodeType
from workflows.definition.config import NodeConfig, RetryPolicy, Settings
from workflows.definition.values import compact

_GROUPS = {"trigger": "Triggers", "controlFlow": "Control flow", "logic": "Logic", "action": "Actions"}
_SCOPES = {
    "local": "Runs in the worker.",
    "remote": "Needs a target machine.",
    "hybrid": "Runs on its target machine, or else on the server.",
}
_KINDS = {str: "text", int: "integer", float: "number", bool: "boolean", list: "array"}
_INTRODUCTION = """# Node types

<!-- Made by `nodepilot reference > docs/node-types.md`. Edit the types, not this page. -->

Keys stand in a node's `data.config`. Choices ignore case, and `"3"` is 3. Besides its params, every step
has `output`, `error` and `success`.
"""


def reference_page(types: Mapping[str, NodeType]) -> str:
    lines = [_INTRODUCTION, "## Keys of every type\n", *_keys(NodeConfig.model_fields)]
    lines += ["`retry` has these keys:\n", *_keys(RetryPolicy.model_fields)]
    for category, title in _GROUPS.items():
        lines.append(f"## {title}\n")
        for name in sorted(name for name, node_type in types.items() if node_type.category == category):
            lines += _section(types[name])
    return "\n".join(lines).rstrip() + "\n"


def _section(node_type: NodeType) -> Iterator[str]:
    yield f"### {node_type.name}\n"
    yield f"{cleandoc(node_type.__doc__ or '')} {_SCOPES[node_type.scope]}\n"
    common = NodeConfig.model_fields
    yield from _keys(
        {
            name: info
            for name, info in node_type.Config.model_fields.items()
            if name not in common or info.description != common[name].description
        }
    )
    if node_type.outputs:
        yield from _table(
            ["Param", "Holds"], [[f"`{name}`", text] for name, text in node_type.outputs.items()]
        )


def _keys(fields: Mapping[str, FieldInfo]) -> Iterator[str]:
    rows = [
        [f"`{info.alias}`", _kind(info.annotation), _default(info), info.description or ""]
        for info in fields.values()
    ]
    return _table(["Key", "Takes", "Default", "Meaning"], rows)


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
    return _KINDS.get(origin or annotation, "array" if origin is tuple else "object")


def _default(info: FieldInfo) -> str:
    if info.is_required():
        return "required"
    default = info.get_default(call_default_factory=True)
    if isinstance(default, Settings) or default in (None, "", [], (), {}):
        return ""
    return f"`{default if isinstance(default, str) else compact(default)}`"
