"""The conversation with the mail server."""

import base64
import smtplib
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from email.message import EmailMessage

from django.conf import settings

from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.mail.addresses import describe_refused
from executions.connectors.policy import is_this_server
from executions.connectors.sockets import CancellableSocket, describe, resolve, tls_context

_SECONDS_TO_SAY_GOODBYE = 2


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


def deliver(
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
            refused = _address(client, sender, recipients, needs_utf8)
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


def _address(client: _Client, sender: str, recipients: Sequence[str], needs_utf8: bool) -> dict[str, str]:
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
