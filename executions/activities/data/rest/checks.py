"""What is checked of a restApi step, beyond its config model."""

import re
from collections.abc import Iterator
from functools import partial

from executions.activities.contract import StepContext
from executions.activities.data.rest.bodies import mismatch
from executions.activities.data.rest.config import RestConfig, content_type_in, not_with
from executions.activities.failures import PermanentError
from executions.connectors.http.messages import READING_METHODS
from workflows.definition.escaping.messages import form_of, in_body
from workflows.definition.escaping.twice import escaped_twice
from workflows.definition.escaping.urls import in_url
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import has_template, references, strings_in
from workflows.definition.values import Json, to_text
from workflows.definition.web import MediaType

_NAMES_A_PATH = re.compile(r"(?:path|route|endpoint|ur[il])\}\}\Z", re.IGNORECASE)


def problems_of(node: Node, graph: Graph) -> Iterator[Problem]:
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


def require_no_lost_field(config: RestConfig, step: StepContext) -> None:
    """A query or form cannot say null or `[]`, and a request that lacks a filter may hit everything."""
    is_form = MediaType.of(content_type_in(config.headers)).form in ("form", "multipart")
    for key in ("query", "body") if is_form else ("query",):
        written = step.node.config.get(key)
        for field, text in strings_in(written, f"config.{key}"):
            for each in step.placeholders(text):
                holds_fields = text is written and isinstance(each.value, dict)
                values = each.value.values() if holds_fields else [each.value]
                if each.written == text and "??" not in text and any(map(_is_left_out, values)):
                    raise PermanentError(
                        f"{field}: {shorten(text)} gives null or an empty list, so the request would lack "
                        "a field. Add ?? null if it is to be sent without it."
                    )


def _is_left_out(value: Json) -> bool:
    return value is None or (isinstance(value, list) and all(item is None for item in value))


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
