"""What travels to the machine: a fixed command line, and all else on standard input."""

import hashlib
from base64 import b64encode
from functools import cache
from pathlib import Path

from executions.connectors.powershell.request import Request, code_in, wrapper_source

SCRIPTS = Path(__file__).with_name("scripts")
# In Base64 and with its envelope, this stays below the 150 KB that older hosts allow.
CHUNK_BYTES = 96_000

# The loader's exit codes.
DAMAGED = 90
RESTRICTED = 91


@cache
def loader_command() -> tuple[str, ...]:
    code = code_in(SCRIPTS / "loader.ps1")
    options = ("-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass")
    return ("powershell.exe", *options, "-EncodedCommand", b64encode(code.encode("utf-16-le")).decode())


def chunks_for(request: Request, tag: str) -> list[bytes]:
    """Four lines: code, tag, request and their checksum. Nothing runs without the last chunk."""
    lines = [_encoded_code(request.parts), tag.encode(), request.encoded]
    checksum = b64encode(hashlib.sha256(b" ".join(lines)).digest())
    payload = b"\r\n".join([*lines, checksum, b""])
    # Cut from the end, so that the last chunk holds the whole checksum and not just a line break.
    ends = range(len(payload), 0, -CHUNK_BYTES)
    return [payload[max(0, end - CHUNK_BYTES) : end] for end in reversed(ends)]


@cache
def _encoded_code(parts: tuple[str, ...]) -> bytes:
    host = code_in(SCRIPTS / "remote_host.ps1")
    return b64encode(f"{wrapper_source(parts=parts)}\n{host}".encode("ascii"))
