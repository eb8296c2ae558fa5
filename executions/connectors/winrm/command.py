"""One PowerShell process in a remote shell: what it has said, and how to end it."""

import html
import re
import secrets
from contextlib import suppress

from executions.connectors.powershell.reply import FrameReader, Reply
from executions.connectors.transport import AccessDenied, HostFault, QuotaExceeded
from executions.connectors.winrm.connection import Connection, Patience
from workflows.definition.text import NotText, decode

REFUSALS = (HostFault, QuotaExceeded, AccessDenied)
"""The errors after which a connection still works."""

# A poll that is cut short costs the connection, so none starts with less time than this.
_ONE_POLL_SECONDS = 1.5
_MOST_STDERR_BYTES = 8192
_OEM_CODE_PAGES = ("cp850", "cp866", "cp932")
_CLIXML_ERROR = re.compile(r'<S S="Error">(.*?)</S>', re.DOTALL)
_CLIXML_ESCAPE = re.compile(r"_x([0-9A-F]{4})_")
_ANSI_CODE = re.compile(r"\x1b\[[0-9;]*m")


class Command:
    def __init__(self, shell: str, command_id: str, reply: Reply) -> None:
        self.id = command_id
        self.tag = f"np{secrets.token_hex(8)}"
        self.released = False
        """The last of the payload is on its way, so the script may start."""
        self.process_id: int | None = None
        """Known from the moment at which the script starts."""
        self.exit_code: int | None = None
        self._shell = shell
        self._reply = reply
        self._frames = FrameReader(self.tag)
        self._stderr = b""
        self._killed = self._exiting = False

    @property
    def may_be_running(self) -> bool:
        """Whether the script could be at work, for all that the host has told us."""
        finished = self._reply.done and not self._reply.overflow
        return self.released and not (finished or self._killed or self.exit_code is not None)

    @property
    def last_words(self) -> str:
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

    def poll(self, connection: Connection, patience: Patience, seconds: int = 0) -> None:
        output = connection.receive(self._shell, self.id, patience, seconds)
        self.exit_code = output.exit_code
        self._stderr = (self._stderr + output.stderr)[:_MOST_STDERR_BYTES]
        for kind, text in self._frames.feed(output.stdout):
            if kind == "Started" and text.isdecimal():
                self.process_id = int(text)
            elif kind == "Exiting":
                self._exiting = True
            else:
                self._reply.take(kind, text)
        if self._exiting and self.exit_code is not None and not self._reply.done:
            self._reply.exit_code, self._reply.done = self.exit_code, True

    def halt(self, connection: Connection, patience: Patience) -> None:
        """Ends the script and the processes under it. It worked if `may_be_running` is then false."""
        tried_kill = interrupted = False
        while self.may_be_running and patience.seconds_left > 0:
            # Ctrl+C comes second: once PowerShell is gone, nothing leads to its children.
            if self.process_id and not tried_kill:
                tried_kill = True
                with suppress(*REFUSALS):
                    self._killed = self._kill_tree(connection, patience)
            elif not interrupted:
                interrupted = True
                with suppress(*REFUSALS):
                    connection.interrupt(self._shell, self.id, patience)
            elif patience.seconds_left > _ONE_POLL_SECONDS:
                self.poll(connection, patience, 1)
            else:
                return

    def _kill_tree(self, connection: Connection, patience: Patience) -> bool:
        """Signals do not promise to reach a blocked script or its children. This does, and says so."""
        # The id cannot have gone to another process: WinRM holds this one until the command is terminated.
        killer = connection.start(
            self._shell, ("taskkill.exe", "/F", "/T", "/PID", str(self.process_id)), patience
        )
        while patience.seconds_left > _ONE_POLL_SECONDS:
            exit_code = connection.receive(self._shell, killer, patience, 1).exit_code
            if exit_code is not None:
                return exit_code == 0
        return False
