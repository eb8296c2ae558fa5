import re
from collections.abc import Iterator, Mapping
from functools import partial

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext, StepError
from executions.activities.data.rest.bodies import mismatch
from executions.activities.data.rest.call import Call
from executions.activities.data.rest.config import RestConfig, content_type_in, not_with
from executions.activities.failures import outcome_of
from executions.connectors.http.messages import READING_METHODS
from workflows.definition.catalog import catalog
from workflows.definition.escaping.messages import form_of, in_body, in_headers
from workflows.definition.escaping.twice import escaped_twice
from workflows.definition.escaping.urls import in_url
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import Escaper, has_template, references
from workflows.definition.values import WITHHELD_OUTPUT, Json, to_text
from workflows.definition.web import MediaType

_NAMES_A_PATH = re.compile(r"(?:path|route|endpoint|ur[il])\}\}\Z", re.IGNORECASE)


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
        if isinstance(headers := node.config.get("headers"), list) and headers:
            yield _ignored(
                node, "config.headers", "is a list, which is ignored. Write an object, or Name: value lines"
            )
        if node.credential_id and not node.config.get("credentialId"):
            message = "is for Windows targets and is not sent. For Basic or Bearer, set config.credentialId"
            yield _ignored(node, "data.credentialId", message)
        yield from escaped_twice(node, graph, "url", "url", in_url)
        yield from _several_parts_of_a_url(node, graph)
        yield from _body(node, graph)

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


def _several_parts_of_a_url(node: Node, graph: Graph) -> Iterator[Problem]:
    """As in `{{base}}{{rest}}`, `{{base}}/{{path}}` or `…?{{query}}`."""
    url = to_text(node.config.get("url")).strip()
    found = list(references(url, graph))
    for template, reference in found:
        if template.is_raw or not template.start:
            continue
        before, after = url[: template.start], url[template.end :]
        is_in_path = "?" not in before
        follows_the_base = before == found[0][0].written and is_in_path
        is_whole_pair = not is_in_path and before.endswith(("?", "&")) and after[:1] in ("", "&")
        if follows_the_base or is_whole_pair or (is_in_path and _NAMES_A_PATH.search(str(reference))):
            message = (
                f"{shorten(template.written)} is escaped as one value, with any / ? & or = in it. "
                "If it brings several parts of the URL, add | raw before the closing braces"
            )
            yield Problem(Level.WARNING, "escaped-url-part", message, node.id, field="config.url")


def _body(node: Node, graph: Graph) -> Iterator[Problem]:
    body, content_type = node.config.get("body"), content_type_in(node.config.get("headers"))
    if body is None or body == "" or has_template(content_type):
        return
    declared = MediaType.of(content_type)
    if (method := to_text(node.config.get("method")).strip().upper() or "GET") in READING_METHODS:
        if body != {}:
            yield Problem(Level.ERROR, "invalid-config", not_with(method), node.id, field="config.body")
    elif why := mismatch(body, declared):
        yield Problem(Level.ERROR, "invalid-config", why, node.id, field="config.body")
    elif isinstance(body, str):
        first = next((template.start for template, _ in references(body, graph)), None)
        form = form_of(declared, body[:first])
        yield from escaped_twice(node, graph, "body", form, partial(in_body, declared))


def _ignored(node: Node, field: str, message: str) -> Problem:
    return Problem(Level.WARNING, "ignored-setting", message, node.id, field=field)
