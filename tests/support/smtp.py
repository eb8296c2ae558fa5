"""A real SMTP server on a free loopback port.

with SmtpServer() as server:
    server.use(settings)          # or pass server.variables to an Installation
    ... server.mails[0].message["Subject"], server.mails[0].recipients, server.mails[0].text
"""

import asyncio
import threading
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage

from aiosmtpd.smtp import SMTP, AuthResult

HANG_UP, HANG = "hang up", "hang"


@dataclass
class Delivered:
    sender: str
    recipients: list[str]
    message: EmailMessage
    was_encrypted: bool

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n")


class SmtpServer:
    """`tls` is a server's SSLContext, for the `security` starttls or tls. `login` is (user, password)."""

    def __init__(self, security="none", tls=None, login=None, mechanisms=("PLAIN", "LOGIN")):
        self.mails = []
        self.logons = 0
        self.unknown_recipients = set()
        self.answers = []
        """For the next messages: a reply such as "451 Later", or HANG_UP or HANG, which keep the message."""
        self._security, self._login = security, login
        self._sessions = []
        options = {
            "hostname": "localhost",
            "enable_SMTPUTF8": True,
            "tls_context": tls if security == "starttls" else None,
            "require_starttls": security == "starttls",
            "authenticator": self._authenticate,
            "auth_require_tls": False,
            "auth_exclude_mechanism": {"PLAIN", "LOGIN"} - set(mechanisms),
        }
        self._loop = loop = asyncio.new_event_loop()

        def session():
            self._sessions.append(SMTP(self, loop=loop, **options))
            return self._sessions[-1]

        listening = loop.create_server(session, "127.0.0.1", 0, ssl=tls if security == "tls" else None)
        self._thread = threading.Thread(target=loop.run_forever, daemon=True)
        self._thread.start()
        self._server = asyncio.run_coroutine_threadsafe(listening, loop).result()
        self.port = self._server.sockets[0].getsockname()[1]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def variables(self):
        """The settings that point at this server, without their NODEPILOT_ prefix."""
        username, password = self._login or ("", "")
        return {
            "SMTP_HOST": "127.0.0.1",
            "SMTP_PORT": self.port,
            "SMTP_SECURITY": self._security,
            "SMTP_FROM": "NodePilot <nodepilot@example.test>",
            "SMTP_USERNAME": username,
            "SMTP_PASSWORD": password,
        }

    def use(self, settings):
        for name, value in self.variables.items():
            setattr(settings, f"NODEPILOT_{name}", value)
        return self

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 Log on first"
        if address in self.unknown_recipients:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        answer = self.answers.pop(0) if self.answers else "250 OK"
        if answer in (HANG, HANG_UP) or answer.startswith("2"):
            message = message_from_bytes(envelope.content, policy=policy.default)
            is_encrypted = server.transport.get_extra_info("ssl_object") is not None
            self.mails.append(Delivered(envelope.mail_from, envelope.rcpt_tos, message, is_encrypted))
        if answer == HANG_UP:
            server.transport.abort()
        if answer in (HANG, HANG_UP):
            await asyncio.Event().wait()
        return answer

    def _authenticate(self, server, session, envelope, mechanism, given):
        self.logons += 1
        return AuthResult(
            success=(given.login.decode(), given.password.decode()) == self._login, handled=False
        )

    async def _end(self):
        self._server.close()
        for session in self._sessions:
            # Python 3.11.2 cannot abort a TLS transport that is closed.
            if session.transport and not session.transport.is_closing():
                session.transport.abort()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
