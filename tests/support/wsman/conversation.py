"""One HTTP connection to the listener. A logon authenticates the connection, not the request."""

import struct
from base64 import b64decode, b64encode
from http.server import BaseHTTPRequestHandler

from spnego.exceptions import SpnegoError

from tests.support.wsman import soap

_CLEAR = "application/soap+xml;charset=UTF-8"
_NTLM = b"NTLMSSP\0"
_NTLM_NEGOTIATE = _NTLM + b"\1"


class Conversation(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.host = self.connection.getsockname()[0]
        self.logon = self.server.new_logon()
        self.proof = []

    def log_message(self, *args):
        """Tests read the server's counters instead."""

    def version_string(self):
        return "Microsoft-HTTPAPI/2.0"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.overhear(body)
        is_encrypted = self.headers.get("Content-Type", "").startswith("multipart/encrypted")
        if self.path.partition("?")[0] != "/wsman":
            self._answer(404)
        elif is_encrypted and not (
            self.logon.user and self.headers["Content-Type"] == self.logon.content_type
        ):
            self._answer(400)
        elif not self._authenticate():
            return
        elif not body:
            self._answer(200)
        elif not (is_encrypted or self.server.tls):
            self._demand_logon()
        else:
            self._serve(body, is_encrypted)

    def _authenticate(self):
        scheme, _, encoded = self.headers.get("Authorization", "").partition(" ")
        if scheme in ("Negotiate", "Kerberos") and scheme in self.server.schemes:
            token = b64decode(encoded)
            if token.startswith(_NTLM_NEGOTIATE):
                challenge = b64encode(self.logon.challenge(token)).decode()
                self._answer(401, headers=[("WWW-Authenticate", f"Negotiate {challenge}")])
                return False
            if token.startswith(_NTLM):
                self.logon.accept(token, self.server.passwords())
            elif self.server.ticket_refusal:
                status, reason = self.server.ticket_refusal
                offer = f"{scheme} {b64encode(reason).decode()}"
                self._answer(status, headers=[("WWW-Authenticate", offer)] if reason else [])
                return False
            elif (proof := self.logon.accept_ticket(token, scheme)) and self.server.proves_itself:
                self.proof = [("WWW-Authenticate", f"{scheme} {b64encode(proof).decode()}")]
            self.server.count_logon(self.logon)
        if not self.logon.user:
            self._demand_logon()
        return bool(self.logon.user)

    def _demand_logon(self):
        offers = [("WWW-Authenticate", scheme) for scheme in self.server.schemes]
        self._answer(401, headers=[*offers, ("Connection", "close")])

    def _serve(self, body, is_encrypted):
        try:
            data = self.logon.decrypt(body) if is_encrypted else body
        except (SpnegoError, struct.error):
            self._answer(400)
            return
        if len(data) > self.server.max_envelope_bytes:
            self._answer(413)
            return
        message = soap.Message(data)
        try:
            status, answer = 200, message.answer(self.server.perform(message, self.host, self.logon.user))
        except soap.Fault as fault:
            status, answer = 500, message.refuse(fault, self.host)
        if is_encrypted and self.server.encrypts_answers:
            self._answer(status, self.logon.encrypt(answer), [("Content-Type", self.logon.content_type)])
        else:
            self._answer(status, answer, [("Content-Type", _CLEAR)])

    def _answer(self, status, body=b"", headers=()):
        self.server.overhear(body)
        self.send_response(status)
        for name, value in [*headers, *self.proof, ("Content-Length", str(len(body)))]:
            self.send_header(name, value)
        self.proof = []
        self.end_headers()
        self.wfile.write(body)
