"""The listener's half of NTLM and Kerberos: one connection's logon, and the encryption of its messages."""

import os
import re
import struct
import threading
from contextlib import contextmanager

import spnego
from spnego._ntlm_raw.crypto import ntowfv1
from spnego.exceptions import SpnegoError

_BOUNDARY = b"--Encrypted Boundary"
_DATA_PART = b"Content-Type: application/octet-stream\r\n"
_END = _BOUNDARY + b"--\r\n"
_environment_lock = threading.Lock()


class Logon:
    def __init__(self, accounts_file, bindings):
        self._file = accounts_file
        self._bindings = bindings
        self._context = None
        self._protocol = "application/HTTP-SPNEGO-session-encrypted"
        self.user = None

    @property
    def content_type(self):
        return f'multipart/encrypted;protocol="{self._protocol}";boundary="Encrypted Boundary"'

    @property
    def identity(self):
        return self._context.negotiated_protocol, self._context.client_principal

    def accept_ticket(self, token, scheme):
        """The token that answers it, or None. The listener's key is in the keytab that KRB5_KTNAME names."""
        self.user = None
        self._context = spnego.server(protocol="kerberos", channel_bindings=self._bindings)
        try:
            answer = self._context.step(token)
        except (SpnegoError, AttributeError):  # pyspnego trips over a refusal that comes with a token.
            return None
        if scheme == "Kerberos":
            self._protocol = "application/HTTP-Kerberos-session-encrypted"
        self.user = self._context.client_principal.partition("@")[0].lower()
        return answer

    def challenge(self, token):
        self.user = None
        with self._accounts({}):
            self._context = spnego.server(
                protocol="ntlm", channel_bindings=self._bindings, options=spnego.NegotiateOptions.use_ntlm
            )
            return self._context.step(token)

    def accept(self, token, passwords):
        """Whether the token proves one of `passwords`, which are by user name."""
        if self._context is None or self._context.complete:
            return False
        try:
            with self._accounts(passwords):
                self._context.step(token)
        except SpnegoError:
            self._context = None
            return False
        self.user = re.sub(r".*\\|@.*", "", self._context.client_principal).lower()
        return True

    def decrypt(self, body):
        sealed = body.partition(_DATA_PART)[2].removesuffix(_END)
        (size,) = struct.unpack_from("<i", sealed)
        return self._context.unwrap_winrm(sealed[4 : 4 + size], sealed[4 + size :])

    def encrypt(self, message):
        signature, data, _ = self._context.wrap_winrm(message)
        description = (
            f"\r\n\tContent-Type: {self._protocol}\r\n"
            f"\tOriginalContent: type=application/soap+xml;charset=UTF-8;Length={len(message)}\r\n"
        )
        head = _BOUNDARY + description.encode() + _BOUNDARY + b"\r\n\t" + _DATA_PART
        return head + struct.pack("<i", len(signature)) + signature + data + _END

    @contextmanager
    def _accounts(self, passwords):
        # pyspnego finds its accounts through one variable, which all listeners in the process share.
        # Hashes, because its format for passwords cannot hold a colon.
        lines = [f"{user}:0:{'0' * 32}:{ntowfv1(word).hex()}:[U]:LCT-0" for user, word in passwords.items()]
        with _environment_lock:
            self._file.write_text("\n".join(lines), encoding="utf-8")
            os.environ["NTLM_USER_FILE"] = str(self._file)
            try:
                yield
            finally:
                del os.environ["NTLM_USER_FILE"]
