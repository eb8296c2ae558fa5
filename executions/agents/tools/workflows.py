"""workflow_run: a listed workflow whose steps only read, as a child run."""

from dataclasses import dataclass

from pydantic import Field, ValidationError

from executions.activities.contract import Callee, ChildCall, ChildResult, StepContext, StepError
from executions.agents.config import AgentStepConfig
from executions.agents.tools.contract import Arguments, Refused, Tool, make_tool
from executions.connectors.stopping import StopToken
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig, shapes_of, without_blanks
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import InvalidInputs, Parameter, checked_inputs, declared_parameters
from workflows.definition.problems import shorten
from workflows.definition.templates import has_template
from workflows.definition.values import Json, compact
from workflows.models import WorkflowVersion


class Running(Arguments):
    """Runs a workflow that only reads, waits for it, and returns its return data."""

    workflow_id: str
    parameters: dict[str, Json] = Field(default={}, description="Only those that the workflow declares.")


@dataclass(frozen=True)
class ListedWorkflows:
    step: StepContext
    ids: list[str]

    def tool(self) -> Tool:
        return make_tool(
            "workflow_run", Running, self._start, "\n".join(["Workflows:", *map(self._describe, self.ids)])
        )

    def _describe(self, workflow_id: str) -> str:
        try:
            callee, graph = self._find(workflow_id)
        except Refused as refusal:
            return f"{workflow_id}: cannot be run now. {refusal}"
        parameters = [
            f"{each.name} ({_kind_of(each)}) {each.description}".strip()
            for each in declared_parameters(graph)
        ]
        return f"{workflow_id}: {callee.name}. Parameters: {'; '.join(parameters) or 'none'}"

    def _start(self, given: Running, stop: StopToken) -> ChildCall:
        if (workflow_id := given.workflow_id.strip().lower()) not in self.ids:
            raise Refused(f"'{shorten(given.workflow_id)}' is not among this tool's workflowIds.")
        callee, graph = self._find(workflow_id)
        declared = [each.name for each in declared_parameters(graph) if not each.name.startswith("__")]
        if unknown := [name for name in given.parameters if name not in declared]:
            raise Refused(
                f"'{shorten(unknown[0])}' is not among its parameters: {', '.join(declared) or 'none'}."
            )
        try:
            return ChildCall(callee, checked_inputs(declared_parameters(graph), given.parameters))
        except InvalidInputs as error:
            raise Refused(str(error)) from None

    def _find(self, workflow_id: str) -> tuple[Callee, Graph]:
        """The version that is judged here is the one that will run."""
        try:
            callee = self.step.find_workflow(workflow_id)
        except StepError as error:
            raise Refused(str(error)) from None
        if callee.workflow_id != workflow_id:  # Another one has taken the id as its name.
            raise Refused(f"There is no workflow with the id {workflow_id}.")
        version = self.step.query(
            WorkflowVersion.objects.select_related("workflow").filter(pk=callee.version_id).first
        )
        if version is None or version.workflow.checked_out_by_id:
            raise Refused(f"The workflow '{callee.name}' is locked for editing.")
        graph = version.graph
        if node := first_writing_step(graph):
            raise Refused(
                f"The step '{shorten(node.id)}' ({node.type}) of the workflow '{callee.name}' is not sure "
                "to only read."
            )
        return callee, graph


def _kind_of(parameter: Parameter) -> str:
    kind = f"one of {compact(list(parameter.choices))}" if parameter.choices else parameter.type
    return f"{kind}, required" if parameter.required else kind


def first_writing_step(graph: Graph) -> Node | None:
    for each in graph.with_bodies():
        for node in each.nodes:
            # A loop with a body of its own does nothing but run that, and the body has its turn here.
            if not (node.disabled or node.index in each.bodies or _only_reads(node)):
                return node
    return None


def _only_reads(node: Node) -> bool:
    """Whatever its templates turn out to be, since the model chooses the parameters."""
    node_type = catalog.get(node.type)
    # Another agent would have budgets of its own.
    if node_type is None or issubclass(node_type.Config, AgentStepConfig):
        return False
    written, shapes = without_blanks(node_type.Config, node.config), shapes_of(node_type.Config)
    if any(has_template(value) and shapes[key].choices for key, value in written.items()):
        return False
    config = _as_config(node_type.Config, written)
    return config is not None and node_type.reads_only(config)


def _as_config(model: type[NodeConfig], written: dict[str, Json]) -> NodeConfig | None:
    try:
        return model.model_validate(written)
    except ValidationError as failure:
        # No number decides whether a step writes, so any will do for a template.
        numbers = {
            str(error["loc"][0]): 1
            for error in failure.errors()
            if error["type"] in ("int_parsing", "float_parsing") and len(error["loc"]) == 1
        }
        return _as_config(model, written | numbers) if written | numbers != written else None


def tell_result(child: ChildResult) -> str:
    told = {"executionId": child.execution_id, "status": child.status, "returnData": child.return_data}
    return compact(told | ({"error": child.error} if child.error else {}))
