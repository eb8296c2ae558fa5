"""Sends email through the server in the NODEPILOT_SMTP_* settings: `send_mail(Mail(["a@b"], …))`."""

import base64
import re
import smtplib
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email import policy, utils
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage

from django.conf import settings

from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.policy import is_this_server
from executions.connectors.sockets import CancellableSocket, describe, resolve, tls_context
from executions.connectors.stopping import StopToken
from workflows.definition.escaping.pieces import cannot_carry

MOST_RECIPIENTS = 100
_MOST_ADDRESS_CHARACTERS = 500
_ENTRY = re.compile(r'(?>"(?>[^"\\]|\\.){0,200}+"|[^,;])++')
_ADDRESS = r"(?P<user>[\w!#$%&'*+/=?^`{|}~.-]+)@(?P<domain>[\w-]+(?:\.[\w-]+)*)"
_FORMS = [re.compile(_ADDRESS), re.compile(rf'(?:"(?P<quoted>[^"]*)"\s*|(?P<name>[^<>"@]*))<{_ADDRESS}>')]
# All that Python's email package takes for the end of a line.
LINE_BREAK = re.compile("[\r\n\v\f\x1c-\x1e\x85\u2028\u2029\0]")
_SECONDS_TO_SAY_GOODBYE = 2


def describe_refused(refused: Mapping[str, str]) -> str:
    return "The mail server refused " + "; ".join(f"{who} ({why})" for who, why in refused.items()) + "."


def read_addresses(texts: Iterable[str]) -> list[Address]:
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


def _address(entry: str) -> Address:

    # The email package would decode =?…?=, and what that hides has not been checked.
    for form in _FORMS if len(entry) <= _MOST_ADDRESS_CHARACTERS and "=?" not in entry else ():
        if match := form.fullmatch(entry):
            name = match.groupdict().get("quoted") or match.groupdict().get("name") or ""
            return Address(name.strip(), match["user"], match["domain"].encode("idna").decode())
    raise ValueError(f"'{entry[:80]}' is not an email address")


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
    return _deliver(message, sender.addr_spec, list(dict.fromkeys(recipients)), deadline, before_sending)


def _sender() -> Address:
    try:
        (sender,) = read_addresses([settings.NODEPILOT_SMTP_FROM])
    except ValueError:
        raise ValueError("NODEPILOT_SMTP_FROM must be one address") from None
    return sender


def _compose(mail: Mail, sender: Address) -> EmailMessage:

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


class _Client(smtplib.SMTP):
    """smtplib on a socket that has a deadline and can be cancelled."""

    def __init__(self, connection: CancellableSocket, deadline: Deadline) -> None:
        # Left to itself it asks DNS for this host's name, with no time limit.
        super().__init__(local_hostname=socket.gethostname())
        self.connection, self.deadline, self.sock = connection, deadline, connection.ready(deadline)

    def getreply(self) -> tuple[int, bytes]:
        self.connection.ready(self.deadline)
        return super().getreply()

    def secure(self, host: str) -> None:
        self.connection.start_tls(tls_context(), host, self.deadline)
        # Nothing that was heard before TLS counts.
        self.sock, self.file = self.connection.ready(self.deadline), None


def _deliver(
    message: EmailMessage,
    sender: str,
    recipients: Sequence[str],
    deadline: Deadline,
    before_sending: Callable[[], None],
) -> dict[str, str]:
    host, port = settings.NODEPILOT_SMTP_HOST, settings.NODEPILOT_SMTP_PORT
    connection = CancellableSocket()
    connection.connect(host, port, resolve(host, deadline), deadline)
    was_sent = False
    try:
        with closing(_Client(connection, deadline)) as client, deadline.stop.calling(connection.cancel):
            _greet(client, host)
            needs_utf8 = not all(address.isascii() for address in (sender, *recipients))
            refused = _name_recipients(client, sender, recipients, needs_utf8)
            content = message.as_bytes(policy=message.policy.clone(utf8=needs_utf8))  # type: ignore[call-arg]
            before_sending()
            was_sent = True
            _expect(client.data(content), "the message")
            client.deadline = Deadline(_SECONDS_TO_SAY_GOODBYE)
            with suppress(OSError):
                client.quit()
            return refused
    except smtplib.SMTPResponseException as error:
        said = _said((error.smtp_code, error.smtp_error))
        raise OutboundError(f"The mail server refused: {said}", "rejected") from None
    except OSError as error:
        deadline.stop.check()
        if deadline.is_over:
            message_text = f"The mail server {host} did not answer in time."
            raise OutboundError(message_text, "timeout", was_sent=was_sent) from None
        message_text = f"The connection to the mail server {host} was lost ({describe(error)})."
        raise OutboundError(message_text, "lost", was_sent=was_sent) from None
    finally:
        connection.close()


def _greet(client: _Client, host: str) -> None:
    security = settings.NODEPILOT_SMTP_SECURITY or ("none" if is_this_server(host) else "starttls")
    if security == "tls":
        client.secure(host)
    _expect(client.getreply(), "the connection")
    client.ehlo_or_helo_if_needed()
    if security == "starttls":
        if not client.has_extn("starttls"):
            raise OutboundError(
                f"The mail server {host} does not offer STARTTLS. "
                "To send without encryption, set NODEPILOT_SMTP_SECURITY to none.",
                "invalid",
            )
        _expect(client.docmd("STARTTLS"), "STARTTLS")
        client.secure(host)
        _expect(client.ehlo(), "the greeting")
    if settings.NODEPILOT_SMTP_USERNAME:
        _log_in(client, settings.NODEPILOT_SMTP_USERNAME, settings.NODEPILOT_SMTP_PASSWORD)


def _log_in(client: _Client, username: str, password: str) -> None:
    """One try. smtplib's own tries every mechanism, each a failed logon, and takes only ASCII."""
    offered = client.esmtp_features.get("auth", "").upper().split()
    if "PLAIN" in offered:
        reply = client.docmd("AUTH PLAIN", _base64(f"\0{username}\0{password}"))
    elif "LOGIN" in offered:
        reply = client.docmd("AUTH LOGIN")
        for answer in (username, password):
            reply = client.docmd(_base64(answer)) if reply[0] == 334 else reply
    else:
        raise OutboundError("The mail server offers neither a PLAIN nor a LOGIN logon.", "invalid")
    if reply[0] != 235:
        message = f"The mail server refused the logon of {username}: {_said(reply)}"
        raise OutboundError(message, "invalid" if reply[0] >= 500 else "rejected")


def _name_recipients(
    client: _Client, sender: str, recipients: Sequence[str], needs_utf8: bool
) -> dict[str, str]:
    if needs_utf8 and not client.has_extn("smtputf8"):
        raise OutboundError("The mail server takes only addresses in ASCII.", "invalid")
    _expect(client.mail(sender, ["SMTPUTF8"] if needs_utf8 else []), f"the sender {sender}")
    replies = {recipient: client.rcpt(recipient) for recipient in recipients}
    refused = {recipient: _said(reply) for recipient, reply in replies.items() if reply[0] // 100 != 2}
    if len(refused) == len(recipients):
        raise OutboundError(describe_refused(refused), "rejected")
    return refused


def _expect(reply: tuple[int, bytes], what: str) -> None:
    if reply[0] // 100 != 2:
        raise OutboundError(f"The mail server refused {what}: {_said(reply)}", "rejected")


def _said(reply: tuple[int, bytes | str]) -> str:
    code, text = reply
    return f"{code} {' '.join((text if isinstance(text, str) else text.decode(errors='replace')).split())}"


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
