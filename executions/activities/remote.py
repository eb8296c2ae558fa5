"""The base of the activities that always need a target machine."""

from collections.abc import Iterable
from typing import Any

from executions.activities.contract import Activity, Failed, Failure, Outcome, StepContext, StepError
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import has_template
from workflows.definition.values import to_text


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


def require_no_empty_template(step: StepContext, key: str) -> None:
    """Before a whole tree is removed: `C:\\data\\{{name}}` must not turn into all of `C:\\data`."""
    written = to_text(step.node.config.get(key))
    for placeholder in step.placeholders(written) if has_template(written) else ():
        if not placeholder.text.strip(" ./\\\r\n\t"):
            template = written[placeholder.start : placeholder.end]
            raise StepError(
                f"config.{key}: {template} names nothing, so the step is refused.", Failure.PERMANENT
            )
