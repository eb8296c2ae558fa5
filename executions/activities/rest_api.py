from collections.abc import Iterator

from executions.activities.contract import Activity, Outcome, StepContext
from executions.outbound.failures import outcome_of
from executions.outbound.http import READING_METHODS
from executions.outbound.rest.call import Call
from executions.outbound.rest.config import RestConfig
from executions.outbound.written_text import require_values_stay_values
from workflows.definition.catalog import Need, catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem
from workflows.definition.values import to_text


@catalog.register
class RestApi(Activity):
    """Calls an HTTP API from the server. Its `json` is the answer's body, or the items of all pages."""

    name = "restApi"
    announces_effect = True
    outputs = {
        "statusCode": "The answer's status, also when it fails the step.",
        "pages": "With pagination, the number of pages that were read.",
    }

    Config = RestConfig

    def reads_only(self, config: RestConfig) -> bool:
        return config.method in READING_METHODS

    def needs(self, node: Node) -> Iterator[Need]:
        yield Need("credential", to_text(node.config.get("credentialId")).strip())

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        if isinstance(headers := node.config.get("headers"), list) and headers:
            message = "is a list, which is ignored. Write an object, or Name: value lines"
            yield Problem(Level.WARNING, "ignored-setting", message, node.id, field="config.headers")
        if node.credential_id and not node.config.get("credentialId"):
            message = "is for Windows targets and is not sent. For Basic or Bearer, set config.credentialId"
            yield Problem(Level.WARNING, "ignored-setting", message, node.id, field="data.credentialId")

    def run(self, config: RestConfig, step: StepContext) -> Outcome:
        require_values_stay_values(step, "headers")
        return outcome_of(Call(config, step).outcome, step)
