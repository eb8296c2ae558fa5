"""What the two agent steps have in common."""

from executions.activities.contract import Activity
from executions.agents.config import AgentStepConfig


class AgentActivity(Activity):
    announces_effect = True
    outputs = {
        "agentRunId": "The id of its journal.",
        "outcome": "`completed`, `partial` or `blocked`; `unassessed` if the step failed.",
        "outcomeReason": "Why the outcome is what it is.",
        "modelCalls": "How many model calls it made.",
        "toolCalls": "How many tool calls it made, refused ones included.",
        "delegations": "How many assignments the supervisor gave.",
        "promptTokens": "The tokens sent; empty if the endpoint does not say.",
        "completionTokens": "The tokens received; empty if the endpoint does not say.",
    }

    def reads_only(self, config: AgentStepConfig) -> bool:
        return True
