"""Sending email through the server in the NODEPILOT_SMTP_* settings: `send_mail(Mail(["a@b"], …))`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.conf import settings

from executions.connectors.deadline import Patience
from executions.connectors.errors import OutboundError
from executions.connectors.stopping import StopToken
from workflows.definition.escaping.pieces import cannot_carry

if TYPE_CHECKING:
    from email.headerregistry import Address
    from email.message import EmailMessage

MOST_RECIPIENTS = 100
_MOST_ADDRESS_CHARACTERS = 500
_ENTRY = re.compile(r'(?>"(?>[^"\\]|\\.){0,200}+"|[^,;])++')
_ADDRESS = r"(?P<user>[\w!#$%&'*+/=?^`{|}~.-]+)@(?P<domain>[\w-]+(?:\.[\w-]+)*)"
_FORMS = [re.compile(_ADDRESS), re.compile(rf'(?:"(?P<quoted>[^"]*)"\s*|(?P<name>[^<>"@]*))<{_ADDRESS}>')]
# All that Python's email package takes for the end of a line.
LINE_BREAK = re.compile("[\r\n\v\f\x1c-\x1e\x85\u2028\u2029\0]")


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
    patience = Patience(seconds, stop)
    return deliver(message, sender.addr_spec, list(dict.fromkeys(recipients)), patience, before_sending)


def describe_refused(refused: Mapping[str, str]) -> str:
    return "The mail server refused " + "; ".join(f"{who} ({why})" for who, why in refused.items()) + "."


def read_addresses(texts: Iterable[str]) -> list["Address"]:
    """Raises ValueError. The standard parser would make something of any text, so this one is strict."""
    addresses = []
    for text in texts:
        if LINE_BREAK.search(text.strip()):
            raise ValueError("an address must not hold a line break")
        if len(text) > MOST_RECIPIENTS * _MOST_ADDRESS_CHARACTERS:
            raise ValueError(f"there may be at most {MOST_RECIPIENTS} recipients")
        addresses += [_address(entry.strip()) for entry in _ENTRY.findall(text) if entry.strip()]
        if len(addresses) > MOST_RECIPIENTS:
            raise ValueError(f"there may be at most {MOST_RECIPIENTS} recipients")
    return addresses


def _address(entry: str) -> "Address":
    from email.headerregistry import Address

    # The email package would decode =?…?=, and what that hides has not been checked.
    for form in _FORMS if len(entry) <= _MOST_ADDRESS_CHARACTERS and "=?" not in entry else ():
        if match := form.fullmatch(entry):
            name = match.groupdict().get("quoted") or match.groupdict().get("name") or ""
            return Address(name.strip(), match["user"], match["domain"].encode("idna").decode())
    raise ValueError(f"'{entry[:80]}' is not an email address")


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
