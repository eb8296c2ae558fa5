"""Holds a large answer on disk while it arrives and waits for its turn."""

import secrets
import tempfile
import threading
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.conf import settings

from executions.connectors.errors import OutboundError

_MOST_IN_MEMORY = 256 * 1024
_writing = threading.Lock()
"""Many answers at once queue here, where they do not compete with the driver for the interpreter's lock."""


class Spool:
    """The file has no name. It may hold secrets, so it is encrypted with a key that is never stored."""

    def __init__(self) -> None:
        self.size = 0
        self._unwritten = bytearray()
        self._file: _File | None = None

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._unwritten += chunk
        if len(self._unwritten) > _MOST_IN_MEMORY:
            try:
                with _writing:
                    self._file = self._file or _File()
                    self._file.write(self._unwritten)
            except OSError as error:
                message = f"The answer cannot be kept in NODEPILOT_HOME ({error.strerror})."
                raise OutboundError(message, "rejected", was_sent=True) from None
            self._unwritten = bytearray()

    def read(self) -> bytes:
        return (self._file.read() if self._file else b"") + self._unwritten

    def close(self) -> None:
        if self._file:
            self._file.close()


class _File:
    def __init__(self) -> None:
        self._cipher = Cipher(algorithms.AES(secrets.token_bytes(32)), modes.CTR(bytes(16)))
        self._encryptor = self._cipher.encryptor()
        self._file = tempfile.TemporaryFile(dir=settings.NODEPILOT_HOME)  # noqa: SIM115

    def write(self, content: bytearray) -> None:
        self._file.write(self._encryptor.update(content))
        self._file.flush()

    def read(self) -> bytes:
        self._file.seek(0)
        return self._cipher.decryptor().update(self._file.read())

    def close(self) -> None:
        # On a full disk, closing tries the failed write once more.
        with suppress(OSError):
            self._file.close()
