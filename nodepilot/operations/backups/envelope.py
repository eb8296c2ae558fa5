"""A stream of lines, compressed, and encrypted with a passphrase. Every release must read format 1.

    header  magic, format, scrypt's cost, salt, and a value that tells a wrong passphrase from damage
    chunks  length (4 bytes), whether it is the last (1 byte), AES-256-GCM

Each file has a key of its own. A chunk's nonce is its number and its last-flag, so none can be dropped,
repeated or moved, and the file cannot be cut off unnoticed.
"""

import hmac
import os
import struct
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from itertools import count
from typing import BinaryIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from nodepilot.core.errors import Refusal

FORMAT = 1
COST = 17
"""scrypt's N as a power of two. It takes 128 MiB."""

_MOST_COST = 20
_MAGIC = b"NodePilot backup\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}sHB16s16s")
_CHUNK_HEAD = struct.Struct(">I?")
_CHUNK_BYTES = 256 * 1024
_TAG_BYTES = 16


def write(file: BinaryIO, passphrase: str, lines: Iterable[bytes]) -> None:
    salt = os.urandom(16)
    cipher, proof = _derive(passphrase, salt, COST)
    header = _HEADER.pack(_MAGIC, FORMAT, COST, salt, proof)
    file.write(header)
    for number, (chunk, is_last) in enumerate(_compressed_chunks(lines)):
        sealed = cipher.encrypt(_nonce(number, is_last), chunk, header)
        file.write(_CHUNK_HEAD.pack(len(sealed), is_last) + sealed)


def read(file: BinaryIO, passphrase: str) -> Iterator[bytes]:
    """Yields only what is authentic. Whether it was everything is known when the iterator ends."""
    inflater, pending = zlib.decompressobj(), bytearray()
    for chunk in _decrypted_chunks(file, passphrase):
        while text := inflater.decompress(chunk, _CHUNK_BYTES):
            chunk = inflater.unconsumed_tail
            *ends, rest = text.split(b"\n")
            for end in ends:
                yield bytes(pending + end)
                pending.clear()
            pending += rest


def _compressed_chunks(lines: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    deflater, pending = zlib.compressobj(3), bytearray()
    for line in lines:
        pending += deflater.compress(line + b"\n")
        while len(pending) >= _CHUNK_BYTES:
            yield bytes(pending[:_CHUNK_BYTES]), False
            del pending[:_CHUNK_BYTES]
    pending += deflater.flush()
    for start in range(0, len(pending), _CHUNK_BYTES):
        yield bytes(pending[start : start + _CHUNK_BYTES]), start + _CHUNK_BYTES >= len(pending)


def _decrypted_chunks(file: BinaryIO, passphrase: str) -> Iterator[bytes]:
    if file.read(len(_MAGIC)) != _MAGIC:
        raise Refusal("The file is not a NodePilot backup. For an export, use `nodepilot import`.")
    header = _MAGIC + _take(file, _HEADER.size - len(_MAGIC))
    _, version, cost, salt, proof = _HEADER.unpack(header)
    if version > FORMAT:
        raise Refusal(f"The backup has format {version}, which needs a newer release of NodePilot.")
    if not 1 <= cost <= _MOST_COST:
        raise _damaged(0)
    cipher, expected = _derive(passphrase, salt, cost)
    if not hmac.compare_digest(proof, expected):
        raise Refusal("The passphrase is wrong.")
    place = len(header)
    for number in count():
        size, is_last = _CHUNK_HEAD.unpack(_take(file, _CHUNK_HEAD.size))
        if size > _CHUNK_BYTES + _TAG_BYTES:
            raise _damaged(place)
        try:
            yield cipher.decrypt(_nonce(number, is_last), _take(file, size), header)
        except InvalidTag:
            raise _damaged(place) from None
        place += _CHUNK_HEAD.size + size
        if is_last:
            break
    if file.read(1):
        raise _damaged(place)


def _derive(passphrase: str, salt: bytes, cost: int) -> tuple[AESGCM, bytes]:
    # The same letters may be typed as different code points on another system.
    typed = unicodedata.normalize("NFC", passphrase).encode(errors="surrogatepass")
    derived = Scrypt(salt, length=48, n=2**cost, r=8, p=1).derive(typed)
    return AESGCM(derived[:32]), derived[32:]


def _nonce(number: int, is_last: bool) -> bytes:
    return number.to_bytes(11) + bytes([is_last])


def _take(file: BinaryIO, size: int) -> bytes:
    if len(found := file.read(size)) < size:
        raise Refusal("The backup is cut off. Copy it again, or use another one.")
    return found


def _damaged(place: int) -> Refusal:
    return Refusal(f"The backup is damaged after byte {place:,}. Copy it again, or use another one.")
