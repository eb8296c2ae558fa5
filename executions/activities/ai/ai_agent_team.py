from collections.abc import Iterable

from executions.activities.ai.agent_steps import (
    AgentActivity,
    objects_in,
    uses_machine,
    warnings_about,
)
from executions.agents.config import TeamConfig
from workflows.definition.catalog import Need, catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Problem
from workflows.definition.values import to_text


@catalog.register
class AiAgentTeam(AgentActivity):
    """Lets a supervisor delegate a task to agents, each with its own tools, machine and credential."""

    name = "aiAgentTeam"
    icon = "users"
    Config = TeamConfig

    def needs(self, node: Node) -> Iterable[Need]:
        for _, member in objects_in(node.config.get("members")):
            if uses_machine(member):
                target, credential = (to_text(member.get(key)) for key in ("targetMachineId", "credentialId"))
                yield Need("target", target.strip(), credential.strip())
        # A member without tools for a machine uses neither its machine nor its credential.
        yield from (need for need in super().needs(node) if need.kind not in ("machine", "credential"))

    def check(self, node: Node, graph: Graph) -> Iterable[Problem]:
        for index, member in objects_in(node.config.get("members")):
            yield from warnings_about(node, member, f"config.members[{index}]")
