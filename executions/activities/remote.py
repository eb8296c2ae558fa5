"""The base of the activities that always need a target machine."""

from collections.abc import Iterable
from typing import Any

from executions.activities.contract import Activity, Failed, Failure, Outcome, StepContext
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem


class RemoteActivity(Activity):
    scope = "remote"
    announces_effect = True

    def check(self, node: Node, graph: Graph) -> Iterable[Problem]:
        if not node.target:
            message = "is empty, so the step will fail; name a machine, or 'localhost' for the server"
            yield Problem(Level.WARNING, "no-target", message, node.id, field="data.targetMachineId")

    def run(self, config: Any, step: StepContext) -> Outcome:
        if not step.target:
            return Failed("No target machine specified", Failure.PERMANENT)
        return self.run_on_target(config, step)

    def run_on_target(self, config: Any, step: StepContext) -> Outcome:
        return super().run(config, step)
