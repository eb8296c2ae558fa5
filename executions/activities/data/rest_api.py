from collections.abc import Iterator, Mapping
from functools import partial

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext, StepError
from executions.activities.data.rest.call import Call
from executions.activities.data.rest.checks import problems_of
from executions.activities.data.rest.config import RestConfig, content_type_in
from executions.activities.failures import outcome_of
from executions.connectors.http.messages import READING_METHODS
from workflows.definition.catalog import catalog
from workflows.definition.escaping.messages import in_body, in_headers
from workflows.definition.escaping.urls import in_url
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Problem
from workflows.definition.templates import Escaper
from workflows.definition.values import WITHHELD_OUTPUT, Json, to_text
from workflows.definition.web import MediaType


@catalog.register
class RestApi(Activity):
    """Calls an HTTP API from the server. Its `json` is the answer's body, or the items of all pages."""

    name = "restApi"
    icon = "globe"
    announces_effect = True
    outputs = {
        "statusCode": "The answer's status, also when it fails the step.",
        "responseHeaders": "The answer's headers by name, as in `param.responseHeaders.location`.",
        "pages": "With pagination, the number of pages that were read.",
    }
    output_types = {"statusCode": "number", "responseHeaders": "object", "pages": "number"}

    Config = RestConfig

    def reads_only(self, config: RestConfig) -> bool:
        return config.method in READING_METHODS

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        declared = MediaType.of(content_type_in(config.get("headers")))
        return {"url": in_url, "headers": in_headers, "body": partial(in_body, declared)}

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        return problems_of(node, graph)

    def finds(self, config: RestConfig, outcome: Done | Failed) -> bool | None:
        status = to_text(outcome.params.get("statusCode"))
        if (verdict := super().finds(config, outcome)) is False or isinstance(outcome, Failed):
            return verdict
        # `acceptStatus` may let an error page through, and the answer to a HEAD has no body to judge by.
        if not status.startswith("2"):
            raise StepError(f"HTTP {status} does not say whether the object is there.")
        if config.method == "HEAD":
            return True
        if why := outcome.withheld.get(WITHHELD_OUTPUT):
            raise StepError(f"It proves nothing, since {why}.", Failure.PERMANENT)
        return None

    def rehearsed(self, config: RestConfig, result: Done) -> Done | Failed:
        """A scenario's 404 must fail a step that forgot `acceptStatus`, as the real one would."""
        status = to_text(result.params.get("statusCode"))
        if status.isascii() and status.isdigit() and len(status) == 3 and not config.accepts(int(status)):
            return Failed(f"HTTP {status}", output=result.output, params=result.params, data=result.data)
        return result

    def run(self, config: RestConfig, step: StepContext) -> Outcome:
        call = Call(config, step)
        return outcome_of(call.outcome, step, call.subject)
