"""What the two agent steps have in common."""

import re

from executions.activities.contract import Activity, Outcome, StepContext
from executions.activities.failures import PermanentError
from executions.agents.config import AgentConfig, AgentStepConfig, TeamConfig
from executions.agents.llm import ai_extra, load_libraries
from workflows.definition.templates import strings_in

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
