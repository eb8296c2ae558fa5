"""Reads agents from a config as it is written, which may be invalid or hold templates."""

from collections.abc import Iterator
from difflib import get_close_matches

from executions.agents.definitions import MACHINE_TOOLS, Member, ToolSetting
from workflows.definition.config import Settings, shapes_of
from workflows.definition.graph import Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.values import Json, to_text

Written = dict[str, Json]


def objects_in(value: Json) -> Iterator[tuple[int, Written]]:
    items = value if isinstance(value, list) else []
    return ((index, item) for index, item in enumerate(items) if isinstance(item, dict))


def uses_machine(agent: Json) -> bool:
    return isinstance(agent, dict) and any(
        _name(tool) in MACHINE_TOOLS for _, tool in objects_in(agent.get("tools"))
    )


def doubts(node: Node, agent: Json, place: str) -> Iterator[Problem]:
    """Warnings about one agent."""
    if not isinstance(agent, dict):
        return
    yield from _unknown_keys(node, Member, agent, place)
    if agent.get("credentialId") and not agent.get("targetMachineId") and uses_machine(agent):
        message = "is not used without a machine: the tools work on the server, as the worker's account"
        yield Problem(Level.WARNING, "unused-credential", message, node.id, field=f"{place}.credentialId")
    for index, tool in objects_in(agent.get("tools")):
        field = f"{place}.tools[{index}]"
        yield from _unknown_keys(node, ToolSetting, tool, field)
        if _name(tool) == "files_write":
            message = "agents only read, so every call of files_write is refused"
            yield Problem(Level.WARNING, "useless-tool", message, node.id, field=field)


def _name(tool: Written) -> str:
    return to_text(tool.get("name")).strip().lower()


def _unknown_keys(node: Node, model: type[Settings], given: Written, place: str) -> Iterator[Problem]:
    known = shapes_of(model)
    for key in given:
        if key not in known and not key.startswith("_"):
            close = get_close_matches(shorten(key), list(known), n=1, cutoff=0.75)
            message = "unknown key, which is ignored" + (f"; did you mean '{close[0]}'?" if close else "")
            yield Problem(Level.WARNING, "unknown-key", message, node.id, field=f"{place}.{shorten(key)}")
