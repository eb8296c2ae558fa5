from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError, ValidationInfo, field_validator, model_validator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from executions.activities.failures import outcome_of
from executions.connectors.mail import LINE_BREAK, Mail, describe_refused, read_addresses, send_mail
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.markup import in_html, markup_text
from workflows.definition.escaping.messages import in_addresses
from workflows.definition.escaping.twice import escaped_twice
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code
from workflows.definition.problems import Problem
from workflows.definition.templates import Escaper, has_template, pieces, strings_in
from workflows.definition.values import Json

Recipients = str | list[str]

_ADDRESS_KEYS = ("to", "cc", "bcc", "replyTo")
_BOOLEAN = TypeAdapter(bool)


@catalog.register
class EmailNotification(Activity):
    """Sends an email through the server in the settings. Some refused recipients make it partial."""

    name = "emailNotification"
    icon = "mail"
    announces_effect = True

    class Config(NodeConfig):
        to: Recipients = Field(description="`a@b` or `Name <a@b>`; several with commas, or as a list.")
        cc: Recipients = Field(default="", description="Who gets a copy.")
        bcc: Recipients = Field(default="", description="Who gets a copy that the others do not see.")
        reply_to: Recipients = Field(default="", description="Where answers go, if not to the sender.")
        subject: str = Field(default="", description="One line.")
        body: Annotated[str, Code("text")] = Field(default="", description="The message.")
        is_html: bool = Field(
            default=False, description="The body is HTML. Values in it are escaped, unless they are `| raw`."
        )
        timeout_seconds: float = Field(
            default=30, description="Time limit for one attempt; 0 or less means none."
        )

        @model_validator(mode="before")
        @classmethod
        def _join_lines(cls, given: dict[str, Json]) -> dict[str, Json]:
            return given | {"body": markup_text(given.get("body"))}

        @field_validator("to", "cc", "bcc", "reply_to")
        @classmethod
        def _are_addresses(cls, given: Recipients, info: ValidationInfo) -> Recipients:
            written_out = [text for text in _listed(given) if not has_template(text)]
            if not read_addresses(written_out) and written_out == _listed(given) and info.field_name == "to":
                raise ValueError("must not be empty")
            return given

        @field_validator("subject")
        @classmethod
        def _is_one_line(cls, subject: str) -> str:
            if LINE_BREAK.search(subject.strip()):
                raise ValueError("must not hold a line break")
            return subject

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        escapers: dict[str, Escaper] = dict.fromkeys(_ADDRESS_KEYS, in_addresses)
        return escapers | {"body": in_html} if _may_be_html(config) else escapers

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        if _may_be_html(node.config):
            yield from escaped_twice(node, graph, "body", "html", in_html)

    def run(self, config: Config, step: StepContext) -> Outcome:
        # The engine escapes a text, but not the texts of a list.
        for _, text in strings_in([step.node.config.get(key) for key in _ADDRESS_KEYS], ""):
            in_addresses(pieces(text, step.placeholders(text)))
        return outcome_of(lambda: _send(config, step), step)


def _may_be_html(config: Mapping[str, Json]) -> bool:
    try:
        return _BOOLEAN.validate_python(config.get("isHtml") or False)
    except ValidationError:
        return True  # A template, which only a run can judge.


def _send(config: EmailNotification.Config, step: StepContext) -> Done:
    to, cc, bcc, reply_to = map(_listed, (config.to, config.cc, config.bcc, config.reply_to))
    mail = Mail(to, config.subject, config.body, config.is_html, cc, bcc, reply_to)
    refused = send_mail(
        mail, seconds=None if config.time_limit else 300, stop=step.stop, before_sending=step.before_effect
    )
    if not refused:
        return Done(f"Email sent to {', '.join(text.strip() for text in to)}")
    reached = [each.addr_spec for each in read_addresses([*to, *cc, *bcc]) if each.addr_spec not in refused]
    return Done(f"Email sent to {', '.join(reached)}", error=describe_refused(refused), partial=True)


def _listed(recipients: Recipients) -> list[str]:
    return [recipients] if isinstance(recipients, str) else recipients
