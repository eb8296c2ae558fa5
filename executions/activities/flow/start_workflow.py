from typing import Annotated

from pydantic import Field

from executions.activities.contract import Activity, ChildCall, Done, Failed, Outcome, StepContext, Wait
from executions.activities.flow.calls import Inputs, inputs_for, parameters_of_callee
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Node
from workflows.definition.hints import Pick
from workflows.definition.values import compact


@catalog.register
class StartWorkflow(Activity):
    """Runs another workflow. When it waits, the child's return data become its params."""

    name = "startWorkflow"
    icon = "workflow"
    category = "controlFlow"
    workflow_key = "workflowNameOrId"
    announces_effect = True
    may_fail_halfway = True
    has_open_outputs = True
    outputs = {
        "__executionId": "The child run's id.",
        "__status": "The child run's status.",
        "__workflowId": "The child workflow's id; `workflowId` when not waiting.",
        "__workflowName": "The child workflow's name; `workflowName` when not waiting.",
    }

    class Config(NodeConfig):
        workflow_name_or_id: Annotated[str, Pick("workflow")] = Field(
            min_length=1, description="An enabled workflow other than this one."
        )
        parameters: Inputs = Field(default={}, description="The child's inputs.")
        wait_for_completion: bool = Field(default=True, description="Wait, and fail if the child does.")
        timeout_seconds: float = Field(
            default=3600, description="How long to wait; then the child is cancelled."
        )

    def passed_inputs(self, node: Node) -> list[str]:
        passed = node.config.get("parameters")
        return list(passed) if isinstance(passed, dict) else []

    def run(self, config: Config, step: StepContext) -> Outcome:
        if step.state is None:
            return self._start(config, step)
        child = step.ended_children[0]
        params = {
            **(child.return_data or {}),
            "__executionId": child.execution_id,
            "__status": child.status,
            "__workflowId": step.state["id"],
            "__workflowName": step.state["name"],
        }
        summary = f"Child execution {child.execution_id} completed with status {child.status}"
        output = summary if child.return_data is None else compact(child.return_data)
        if child.succeeded:
            return Done(output, params, partial=child.partial)
        error = f"The child workflow '{step.state['name']}' ended as {child.status}: {child.error}"
        return Failed(error, child.failure, output, params)

    def _start(self, config: Config, step: StepContext) -> Outcome:
        callee = step.find_workflow(config.workflow_name_or_id)
        refused = f"The workflow '{callee.name}' was not started."
        declared = parameters_of_callee(callee, config.parameters, step)
        call = ChildCall(callee, inputs_for(declared, config.parameters, refused, step))
        if config.wait_for_completion:
            state = {"id": callee.workflow_id, "name": callee.name}
            return Wait(f"Waiting for '{callee.name}'.", state, start=[call])
        return Done(
            f"Fire-and-forget invoked '{callee.name}' (id={callee.workflow_id})",
            {"workflowId": callee.workflow_id, "workflowName": callee.name, "waited": False},
            detach=[call],
        )
