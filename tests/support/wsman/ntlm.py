"""The listener's half of NTLM: the logon of one connection, and the encryption of its messages."""

import os
import re
import struct
import threading
from contextlib import contextmanager

import spnego
from spnego._ntlm_raw.crypto import ntowfv1
from spnego.exceptions import SpnegoError

PROTOCOL = "application/HTTP-SPNEGO-session-encrypted"
ENCRYPTED = f'multipart/encrypted;protocol="{PROTOCOL}";boundary="Encrypted Boundary"'

_BOUNDARY = b"--Encrypted Boundary"
_DATA_PART = b"Content-Type: application/octet-stream\r\n"
_END = _BOUNDARY + b"--\r\n"
_environment_lock = threading.Lock()


class Logon:
    def __init__(self, accounts_file, bindings):
        self._file = accounts_file
        self._bindings = bindings
        self._context = None
        self.user = None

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
            f"\r\n\tContent-Type: {PROTOCOL}\r\n"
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
