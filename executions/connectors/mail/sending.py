"""Sending email through the server in the NODEPILOT_SMTP_* settings: `send_mail(Mail(["a@b"], …))`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.conf import settings

from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.mail.addresses import LINE_BREAK, read_addresses
from executions.connectors.stopping import StopToken
from workflows.definition.escaping.pieces import cannot_carry

if TYPE_CHECKING:
    from email.headerregistry import Address
    from email.message import EmailMessage


@dataclass(frozen=True)
class Mail:
    """Each recipient entry is `a@b` or `Name <a@b>`, or several of them with commas or semicolons."""

    to: Sequence[str]
    subject: str
    body: str
    is_html: bool = False
    cc: Sequence[str] = ()
    bcc: Sequence[str] = ()
    reply_to: Sequence[str] = ()
    headers: Mapping[str, str] = field(default_factory=dict)


def is_configured() -> bool:
    return bool(settings.NODEPILOT_SMTP_HOST and settings.NODEPILOT_SMTP_FROM)


def send_mail(
    mail: Mail,
    *,
    seconds: float | None = 30,
    stop: StopToken | None = None,
    before_sending: Callable[[], None] = lambda: None,
) -> dict[str, str]:
    """Returns the recipients that the server refused, with its reasons, if it took at least one.

    Raises OutboundError or Stopped. `before_sending` runs once the server has accepted the recipients.
    """
    from executions.connectors.mail.smtp import deliver

    if not is_configured():
        raise OutboundError(
            "Email is not set up. Set NODEPILOT_SMTP_HOST and NODEPILOT_SMTP_FROM.", "invalid"
        )
    try:
        sender = _sender()
        recipients = [each.addr_spec for each in read_addresses([*mail.to, *mail.cc, *mail.bcc])]
        if not recipients:
            raise ValueError("there is no recipient")
        message = _compose(mail, sender)
    except ValueError as error:
        raise OutboundError(f"The email cannot be sent: {error}.", "invalid") from None
    deadline = Deadline(seconds, stop)
    return deliver(message, sender.addr_spec, list(dict.fromkeys(recipients)), deadline, before_sending)


def _sender() -> "Address":
    try:
        (sender,) = read_addresses([settings.NODEPILOT_SMTP_FROM])
    except ValueError:
        raise ValueError("NODEPILOT_SMTP_FROM must be one address") from None
    return sender


def _compose(mail: Mail, sender: "Address") -> "EmailMessage":
    from email import policy, utils
    from email.header import Header
    from email.message import EmailMessage

    if LINE_BREAK.search(mail.subject.strip()):
        raise ValueError("the subject must not hold a line break")
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit", refold_source="none"))
    message["From"] = sender
    for name, texts in (("To", mail.to), ("Cc", mail.cc), ("Reply-To", mail.reply_to)):
        if addresses := read_addresses(texts):
            message[name] = addresses
    subject = _encodable(mail.subject.strip(), "subject")
    if "=?" in subject:
        # The package would decode =?…?= in it, which could bring a line break back in.
        message.set_raw("Subject", Header(subject, "utf-8", header_name="Subject").encode())
    else:
        message["Subject"] = subject
    standard = {
        "Date": utils.formatdate(localtime=True),
        "Message-ID": utils.make_msgid(domain=sender.domain),
        "Auto-Submitted": "auto-generated",
    }
    for name, value in {**standard, **mail.headers}.items():
        message[name] = value
    message.set_content(_encodable(mail.body, "body"), subtype="html" if mail.is_html else "plain")
    return message


def _encodable(text: str, part: str) -> str:
    if half := re.search(r"[\ud800-\udfff]", text):
        raise ValueError(f"the {part} {cannot_carry(half[0], 'UTF-8')}")
    return text
