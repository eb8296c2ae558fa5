from collections.abc import Iterable

from executions.activities.ai.agent_steps import AgentActivity, uses_machine, warnings_about
from executions.agents.config import AgentConfig
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Problem


@catalog.register
class AiAgent(AgentActivity):
    """Lets a model work on a task with tools that only read, within budgets. Its output is the report."""

    name = "aiAgent"
    icon = "bot"
    scope = "hybrid"
    Config = AgentConfig

    def touches_target(self, node: Node) -> bool:
        return uses_machine(node.config.get("agent"))

    def check(self, node: Node, graph: Graph) -> Iterable[Problem]:
        return warnings_about(node, node.config.get("agent"), "config.agent")
