import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal
from urllib.parse import quote
from uuid import UUID

from pydantic import Field, ValidationError, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.data.query_steps import MOST_EXPRESSION_CHARACTERS
from executions.connectors import signing
from triggers.types.contract import HowToCall, Trigger
from triggers.types.webhook import samples
from workflows.definition.catalog import catalog
from workflows.definition.config import Settings, TriggerConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When, Widget
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import Reference, has_template, references, strings_in
from workflows.definition.values import to_text

HMAC_V2 = "nodepilot-hmac-v2"
GITHUB = "github"
WEAK_SECRET = "weak_webhook_hmac_secret"
_RETIRED_MODE = "hmac"
_SHORTEST_MASKED_SECRET = 6


class FieldMapping(Settings):
    name: str = Field(default="", max_length=200, description="Steps read it as `{{manual.NAME}}`.")
    path: str = Field(
        default="", max_length=MOST_EXPRESSION_CHARACTERS, description="A JSONPath, such as `$.ticket.id`."
    )

    @field_validator("path")
    @classmethod
    def _parses(cls, path: str) -> str:
        if path.strip():
            from executions.connectors.queries import jsonpath_syntax

            jsonpath_syntax.parse(path)
        return path

    @property
    def is_used(self) -> bool:
        return bool(self.name.strip() and self.path.strip()) and not self.name.strip().startswith("__")


@catalog.register
class WebhookTrigger(Trigger):
    """Starts a run when another system calls `/api/webhooks/{workflow name or id}/{path}` with the secret."""

    name = "webhookTrigger"
    icon = "webhook"
    chores = (
        "triggers.types.webhook.endpoints.check_health",
        "triggers.types.webhook.receiving.forget_old_deliveries",
    )
    outputs = {
        "webhookBody": "The request's body, as text.",
        "webhookMethod": "The request's method.",
        "webhookPath": "The part of the address after the workflow.",
    }

    class Config(TriggerConfig):
        path: Annotated[str, Verbatim] = Field(
            default="", description="What follows the workflow in the address; case matters. Empty takes any."
        )
        method: Annotated[Literal["POST", "GET", "PUT", "DELETE"], Verbatim] = Field(
            default="POST", description="The one method that is accepted."
        )
        secret: Annotated[str, Verbatim, Widget("secret")] = Field(
            default="",
            description="Keep it in a secret global, and write `{{globals.NAME}}` here. "
            "To check signatures, it needs 32 bytes or more.",
        )
        signature_mode: Annotated[Literal["header", "nodepilot-hmac-v2", "github"], Verbatim] = Field(
            default="header",
            description="The caller sends the secret as `X-Webhook-Secret`, signs the whole request, "
            "or signs the body as GitHub does.",
        )
        signature_header: Annotated[str, Verbatim, When("signatureMode", HMAC_V2)] = Field(
            default=signing.SIGNATURE_HEADER, description="The header that holds the signature."
        )
        signature_prefix: Annotated[str, Verbatim, When("signatureMode", HMAC_V2)] = Field(
            default=signing.SIGNATURE_PREFIX, description="What stands before the hex digits."
        )
        field_mappings: Annotated[list[FieldMapping], Verbatim] = Field(
            default=[], max_length=32, description="Values to pick out of a JSON or form body."
        )

        @field_validator("signature_mode", mode="before")
        @classmethod
        def _leave_retired_mode_to_check(cls, mode: Any) -> Any:
            return HMAC_V2 if to_text(mode).strip().lower() == _RETIRED_MODE else mode

        @field_validator("signature_header")
        @classmethod
        def _names_a_header(cls, header: str) -> str:
            if not re.fullmatch("[A-Za-z0-9-]*", header.strip()):
                raise ValueError("must be a header's name, made of letters, digits and '-'")
            return header.strip() or signing.SIGNATURE_HEADER

    def supplies_input(self, node: Node, name: str) -> bool:
        return (
            super().supplies_input(node, name)
            or name.casefold().startswith(("webhookquery_", "webhookheader_"))
            or any(own.casefold() == name.casefold() for own, _ in _mappings_of(node))
        )

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        def problem(level: Level, code: str, message: str, key: str) -> Problem:
            return Problem(level, code, message, node.id, field=f"config.{key}")

        secret = to_text(node.config.get("secret"))
        mode = to_text(node.config.get("signatureMode")).strip().lower()
        sources = {reference.source for _, reference in references(secret, graph)}
        if mode == _RETIRED_MODE:
            message = f"the mode '{_RETIRED_MODE}' lets a call be replayed; use '{HMAC_V2}'"
            yield problem(Level.ERROR, WEAK_SECRET, message, "signatureMode")
        elif sources - {"globals"}:
            message = "is needed before the run starts, so it can only read globals"
            yield problem(Level.ERROR, "invalid-config", message, "secret")
        elif mode in (HMAC_V2, GITHUB) and not sources and signing.is_weak(secret):
            message = f"must have {signing.SHORTEST_SECRET_BYTES} bytes or more to sign with"
            yield problem(Level.ERROR, WEAK_SECRET, message, "secret")
        elif not secret.strip():
            message = "is empty, so every call is refused unless NODEPILOT_WEBHOOK_ALLOW_NO_SECRET is set"
            yield problem(Level.WARNING, "webhook-without-secret", message, "secret")
        for key in ("path", "method", "signatureMode", "signatureHeader", "signaturePrefix", "fieldMappings"):
            if any(has_template(text) for _, text in strings_in(node.config.get(key), key)):
                yield problem(Level.ERROR, "invalid-config", "cannot hold a template", key)
        for name in _lists_pasted_into_text(node, graph):
            message = (
                f"'{shorten(name)}' is a list even if one value matches, and a step puts it into text. "
                f"For the one value, write {{{{manual.{shorten(name)}[0]}}}}"
            )
            yield problem(Level.WARNING, "mapping-is-a-list", message, "fieldMappings")
        if (first := answering_node(graph)) and first is not node:
            message = f"gets no calls, since only the first webhook counts: '{shorten(first.id)}'"
            yield Problem(Level.WARNING, "second-webhook", message, node.id)

    def how_to_call(self, node: Node, workflow_id: UUID, api_url: str) -> HowToCall | None:
        try:
            config = self.Config.from_written(node.config)
        except ValidationError:
            return None
        # By id, which neither renaming nor a namesake can break.
        path = quote(config.path.strip().strip("/"), errors="replace")
        url, method = f"{api_url}webhooks/{workflow_id}/{path}".rstrip("/"), config.method
        if config.signature_mode == HMAC_V2:
            calls = samples.signed(url, method, config.signature_header, config.signature_prefix)
        elif config.signature_mode == GITHUB:
            calls = samples.as_github(url, method)
        else:
            calls = samples.with_secret(url, method)
        return HowToCall(method, url, calls)

    def run(self, config: Config, step: StepContext) -> Outcome:
        if len(config.secret) >= _SHORTEST_MASKED_SECRET and not has_template(config.secret):
            step.hide(config.secret)
        return Done(params=step.inputs)


def _mappings_of(node: Node) -> list[tuple[str, str]]:
    """Their names and paths, as written in a config that may be invalid."""
    written = node.config.get("fieldMappings")
    entries = [each for each in written if isinstance(each, dict)] if isinstance(written, list) else []
    return [(to_text(each.get("name")).strip(), to_text(each.get("path"))) for each in entries]


def _lists_pasted_into_text(node: Node, graph: Graph) -> Iterator[str]:
    """Mappings that are written to pick one value with a filter, as in `$.tags[?(@.key == 'a')].value`."""
    for name, path in _mappings_of(node):
        if re.search(r"\[\s*\?|\.\.", path):
            readings = (Reference("manual", name), Reference("step", node.id, "param", (name,)))
            texts = (text for other in graph.nodes for _, text in strings_in(dict(other.config), ""))
            if any(
                found in readings and template.written != text
                for text in texts
                for template, found in references(text, graph)
            ):
                yield name


def answering_node(graph: Graph) -> Node | None:
    return next(
        (node for node in graph.nodes if node.type == WebhookTrigger.name and not node.disabled), None
    )
