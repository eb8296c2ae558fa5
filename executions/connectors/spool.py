"""Holds a large answer on disk while it arrives and waits for its turn."""

import secrets
import tempfile
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.conf import settings

from executions.connectors.errors import OutboundError

_MOST_IN_MEMORY = 256 * 1024


class Spool:
    """The file has no name. It may hold secrets, so it is encrypted with a key that is never stored."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: list[bytes] = []
        self._file: _File | None = None

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._chunks.append(chunk)
        if self.size > _MOST_IN_MEMORY:
            try:
                self._file = self._file or _File()
                self._file.write(b"".join(self._chunks))
            except OSError as error:
                message = f"The answer cannot be kept in NODEPILOT_HOME ({error.strerror})."
                raise OutboundError(message, "rejected", was_sent=True) from None
            self._chunks.clear()

    def read(self) -> bytes:
        return self._file.read() if self._file else b"".join(self._chunks)

    def close(self) -> None:
        if self._file:
            self._file.close()


class _File:
    def __init__(self) -> None:
        self._cipher = Cipher(algorithms.AES(secrets.token_bytes(32)), modes.CTR(bytes(16)))
        self._encryptor = self._cipher.encryptor()
        self._file = tempfile.TemporaryFile(dir=settings.NODEPILOT_HOME)  # noqa: SIM115

    def write(self, content: bytes) -> None:
        self._file.write(self._encryptor.update(content))
        self._file.flush()

    def read(self) -> bytes:
        self._file.seek(0)
        return self._cipher.decryptor().update(self._file.read())

    def close(self) -> None:
        # On a full disk, closing tries the failed write once more.
        with suppress(OSError):
            self._file.close()
