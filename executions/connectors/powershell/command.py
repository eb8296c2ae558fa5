"""A request as a command for any transport: a fixed command line, and all else on standard input."""

import hashlib
import html
import re
import secrets
from base64 import b64encode
from collections.abc import Sequence
from functools import cache

from executions.connectors.powershell.reply import FrameReader, Reply
from executions.connectors.powershell.request import SCRIPTS, Request, code_in, wrapper_source
from executions.connectors.transport import Output, TransportError
from workflows.definition.text import NotText, decode

# The loader's exit codes.
_DAMAGED = 90
_RESTRICTED = 91

_MOST_STDERR_BYTES = 8192
_OEM_CODE_PAGES = ("cp850", "cp866", "cp932")
_CLIXML_ERROR = re.compile(r'<S S="Error">(.*?)</S>', re.DOTALL)
_CLIXML_ESCAPE = re.compile(r"_x([0-9A-F]{4})_")
_ANSI_CODE = re.compile(r"\x1b\[[0-9;]*m")


class PowerShellCommand:
    """Runs the request in Windows PowerShell, and fills the reply."""

    def __init__(self, request: Request, reply: Reply) -> None:
        tag = f"np{secrets.token_hex(8)}"
        self.argv: Sequence[str] = loader_command()
        self.stdin = payload_for(request, tag)
        self.process_id: int | None = None
        self._reply, self._frames = reply, FrameReader(tag)
        self._exit_code: int | None = None
        self._stderr, self._exiting = b"", False

    @property
    def is_done(self) -> bool:
        return self._reply.done

    @property
    def is_over_limit(self) -> bool:
        return bool(self._reply.overflow)

    def take(self, output: Output) -> None:
        self._exit_code = output.exit_code
        self._stderr = (self._stderr + output.stderr)[:_MOST_STDERR_BYTES]
        for kind, text in self._frames.feed(output.stdout):
            if kind == "Started" and text.isdecimal():
                self.process_id = int(text)
            elif kind == "Exiting":
                self._exiting = True
            else:
                self._reply.take(kind, text)
        if self._exiting and self._exit_code is not None and not self._reply.done:
            self._reply.exit_code, self._reply.done = self._exit_code, True

    def failure(self, hostname: str) -> TransportError:
        subject, code = f"PowerShell on {hostname}", self._exit_code
        if self.process_id is not None:
            return TransportError(f"{subject} ended in mid-script with exit code {code}.", "connection")
        if code == _DAMAGED:
            return TransportError(
                f"The script did not reach {hostname} whole, and was not run.", "connection"
            )
        if code == _RESTRICTED:
            message = f"{subject} is in Constrained Language Mode, in which steps cannot run."
            return TransportError(message, "setup", permanent=True)
        return TransportError(
            f"{subject} ended with exit code {code} before it ran the script. "
            f"Steps need Windows PowerShell 5.1.{self._last_words()}",
            "setup",
        )

    def _last_words(self) -> str:
        """What PowerShell itself complained of, as a sentence to append."""
        try:
            text = decode(self._stderr, candidates=_OEM_CODE_PAGES)
        except NotText:
            return ""
        if text.startswith("#< CLIXML"):
            errors = html.unescape("".join(_CLIXML_ERROR.findall(text)))
            text = _CLIXML_ESCAPE.sub(lambda match: chr(int(match[1], 16)), errors)
        words = " ".join(_ANSI_CODE.sub("", text).encode(errors="replace").decode().split())[:500]
        return f' It said: "{words}"' if words else ""


@cache
def loader_command() -> tuple[str, ...]:
    code = code_in(SCRIPTS / "loader.ps1")
    options = ("-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass")
    return ("powershell.exe", *options, "-EncodedCommand", b64encode(code.encode("utf-16-le")).decode())


def payload_for(request: Request, tag: str) -> bytes:
    """Four lines: code, tag, request and their checksum. Nothing runs without the last."""
    lines = [_encoded_code(request.parts), tag.encode(), request.encoded]
    checksum = b64encode(hashlib.sha256(b" ".join(lines)).digest())
    return b"\r\n".join([*lines, checksum, b""])


@cache
def _encoded_code(parts: tuple[str, ...]) -> bytes:
    host = code_in(SCRIPTS / "remote_host.ps1")
    return b64encode(f"{wrapper_source(parts=parts)}\n{host}".encode("ascii"))
