"""What the two agent steps have in common."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from executions.activities.contract import Activity, Outcome, StepContext
from executions.activities.failures import PermanentError
from executions.agents.config import AgentConfig, AgentStepConfig, TeamConfig
from executions.agents.definitions import MACHINE_TOOLS, Member, ToolSetting
from executions.agents.llm import ACTIVE_PROFILE, ai_extra, load_libraries
from workflows.definition.catalog import Need
from workflows.definition.config import Settings, shapes_of
from workflows.definition.graph import Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import strings_in
from workflows.definition.values import Json, to_text

Written = dict[str, Json]
_LIMITING_FIELD = re.compile(
    r"config\.(agent|members)\b.*\.(targetMachineId|credentialId|allowedPaths\[\d+\]|allowedHosts)"
)


class AgentActivity(Activity):
    announces_effect = True
    outputs = {
        "agentRunId": "The id of its journal.",
        "outcome": "`completed`, `partial` or `blocked`; `unassessed` if the step failed.",
        "outcomeReason": "Why the outcome is what it is.",
        "modelCalls": "How many model calls it made.",
        "toolCalls": "How many tool calls it made, refused ones included.",
        "delegations": "How many assignments the supervisor gave.",
        "promptTokens": "The tokens sent; null if the endpoint does not say.",
        "completionTokens": "The tokens received; null if the endpoint does not say.",
    }
    output_types = dict.fromkeys(
        ("modelCalls", "toolCalls", "delegations", "promptTokens", "completionTokens"), "number"
    )

    def needs(self, node: Node) -> Iterable[Need]:
        return [*super().needs(node), ACTIVE_PROFILE]

    def reads_only(self, config: AgentStepConfig) -> bool:
        return True

    def run(self, config: AgentConfig | TeamConfig, step: StepContext) -> Outcome:
        _require_no_empty_limit(step)
        load_libraries(step)
        with ai_extra():
            from executions.agents.running import run_agents

        return run_agents(config, step)


def _require_no_empty_limit(step: StepContext) -> None:
    """`/logs/{{app}}` must not turn into all of `/logs`, a machine into the server, nor hosts into any."""
    for place, text in strings_in(dict(step.node.config), "config"):
        for found in step.placeholders(text) if _LIMITING_FIELD.fullmatch(place) else ():
            if not found.text.strip(" ./\\\r\n\t[]"):
                template = text[found.start : found.end]
                raise PermanentError(f"{place}: {template} names nothing, so the step is refused.")


# What follows reads a config as it is written, which may be invalid or hold templates.


def objects_in(value: Json) -> Iterator[tuple[int, Written]]:
    items = value if isinstance(value, list) else []
    return ((index, item) for index, item in enumerate(items) if isinstance(item, dict))


def uses_machine(agent: Json) -> bool:
    return isinstance(agent, dict) and any(
        _name(tool) in MACHINE_TOOLS for _, tool in objects_in(agent.get("tools"))
    )


def warnings_about(node: Node, agent: Json, place: str) -> Iterator[Problem]:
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
