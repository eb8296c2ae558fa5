"""One PowerShell process on this server, which runs one script at a time."""

import os
import re
import secrets
import signal
import sys
import threading
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from executions.connectors.powershell.errors import CapExceeded, HostFailed, HostLost
from executions.connectors.powershell.reply import FrameReader, Reply
from executions.connectors.powershell.request import OPTIONAL_PARTS, SCRIPTS, Request, code_in, wrapper_source
from executions.connectors.sharing import Owner
from executions.connectors.stopping import StopToken

if sys.platform == "win32":
    from executions.connectors.powershell.tree_windows import ProcessTree
else:
    from executions.connectors.powershell.tree_posix import ProcessTree

START_SECONDS = 120
END_SECONDS = 5
SAMPLE_SECONDS = 0.05
MEBIBYTE = 1024 * 1024

_PARTS_OF_PROGRAMS = (".dll", ".mui", ".nlp", ".nls")
_ANSI_CODE = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Caps:
    """Limits on a host and all that it starts. Zero means none."""

    memory_mb: int = 0
    processes: int = 0


NO_CAPS = Caps()


class Host:
    def __init__(self, executable: str) -> None:
        """Starts the process, without waiting for it."""
        self.executable = executable
        self.owner: Owner = None
        self.has_started = False
        self.scripts_run = 0
        self._tag = f"np{secrets.token_hex(8)}"
        self._changed = threading.Condition()
        self._reply: Reply | None = None
        self._ready = self._tainted = self._failed = self._exiting = self._ending = self._gone = False
        self._exit_code: int | None = None
        self._own_processes = 0
        self._has_more_handles = False
        self._stderr = b""

        request_read, request_write = os.pipe()
        reply_read, reply_write = os.pipe()
        command = [executable, "-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
        command += ["-Command", _loader(), self._tag]
        try:
            self._tree = ProcessTree(command, (request_read, reply_write), _environment(executable))
        except OSError as error:
            for pipe in (request_write, reply_read, reply_write):
                os.close(pipe)
            raise HostFailed(f"PowerShell ({executable}) could not be started: {error}") from error
        finally:
            os.close(request_read)
        self._requests = open(request_write, "wb", buffering=0)  # noqa: SIM115 - lives as long as the host
        self._sending = threading.Lock()
        self._stderr_reader = _start(self._read_stderr)
        _start(lambda: self._read_frames(reply_read))
        _start(lambda: self._await_exit(reply_write))
        _start(lambda: self._send(_host_code()))

    @property
    def alive(self) -> bool:
        return not (self._gone or self._ending)

    @property
    def clean(self) -> bool:
        """Whether the next script would find nothing of the last, and stopping it would hurt no other."""
        if not self.alive or self._tainted or self._failed or self._tree.size() > self._own_processes:
            return False
        # Listing the files is slow on Windows.
        return not (self._has_more_handles and self._holds_a_file())

    def serves(self, owner: Owner) -> bool:
        """A script can leave data and settings in its process, which no other workflow may find."""
        return owner == self.owner

    def note_failure(self) -> None:
        """Its script failed, and so may not have reached the lines that clean up."""
        self._failed = True

    def memory(self) -> int:
        """The resident bytes of the host and all that it started."""
        total = 0
        for process in self._tree.members():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def await_ready(self, stop: StopToken) -> None:
        """Wait until a fresh runspace is open."""
        with stop.calling(self._wake), self._changed:
            self._changed.wait_for(lambda: self._ready or self._gone or stop.requested, START_SECONDS)
        stop.check()
        if self._gone:
            raise HostFailed(f"PowerShell ({self.executable}) ended as it started.{self._last_words()}")
        if not self._ready:
            raise HostFailed(f"PowerShell ({self.executable}) did not start within {START_SECONDS} seconds.")
        self._own_processes = self._own_processes or self._tree.size()

    def run(self, request: Request, reply: Reply, stop: StopToken, caps: Caps = NO_CAPS) -> None:
        """Send a request to a ready host, and fill `reply`.

        Raises Stopped, CapExceeded or HostLost; `reply` then holds what came before. Unless the script
        ran to its end, the host and every process under it are dead when this returns.
        """
        line = request.encoded + b"\n"
        with self._changed:
            self._reply, self._ready, self._stderr = reply, False, b""
            self._has_more_handles = False
            self._tainted |= request.sets_statics
        self.scripts_run += 1
        try:
            # Killing also frees a write that the host has stopped reading.
            with stop.calling(self.abort):
                self._send(line)
                self._await_reply(reply, caps)
        finally:
            if not reply.done:
                self.kill()
            with self._changed:
                self._reply = None
        if reply.failed and not reply.refused:
            self.note_failure()
        if reply.done or reply.overflow:
            return
        stop.check()
        # Older versions of .NET answer SIGTERM with an orderly exit.
        if not self._exiting or self._exit_code in (None, 128 + signal.SIGTERM):
            raise HostLost(f"PowerShell crashed or was killed while it ran the script.{self._last_words()}")
        reply.exit_code = self._exit_code or 0

    def abort(self) -> None:
        """End the host and every process under it, without waiting."""
        self._ending = True
        self._tree.kill()
        self._wake()

    def kill(self) -> None:
        self.abort()
        self.join()

    def retire(self) -> None:
        """End the host without waiting. Programs that its scripts left running go on."""
        self._ending = True
        self._tree.release()

    def join(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._gone, END_SECONDS)

    def disown(self) -> None:
        """In a forked child: let go of the parent's host, without ending it."""
        self._tree.disown()
        self._requests.close()

    def _holds_a_file(self) -> bool:
        try:
            paths = [file.path for process in self._tree.members() for file in process.open_files()]
        except (psutil.Error, OSError):
            return True
        return any(not path.lower().endswith(_PARTS_OF_PROGRAMS) for path in paths)

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _send(self, line: bytes) -> None:
        rest = memoryview(line)
        with self._sending, suppress(OSError, ValueError):  # A dead host is reported by the reader.
            while rest:
                rest = rest[self._requests.write(rest) :]

    def _await_reply(self, reply: Reply, caps: Caps) -> None:
        interval = None if caps == NO_CAPS else SAMPLE_SECONDS
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: reply.done or reply.overflow or not self.alive, interval):
                    return
            if caps.processes and self._tree.size() - self._own_processes + 1 > caps.processes:
                raise CapExceeded(f"The script ran more than {caps.processes} process(es) (maxProcesses).")
            if caps.memory_mb and self.memory() > caps.memory_mb * MEBIBYTE:
                raise CapExceeded(f"The script used more than {caps.memory_mb} MB of memory (memoryLimitMb).")

    def _read_frames(self, pipe: int) -> None:
        reader = FrameReader(self._tag)
        with open(pipe, "rb", buffering=0) as stream:
            while not self._gone and (chunk := stream.read(65536)):
                with self._changed:
                    for kind, text in reader.feed(chunk):
                        self._take(kind, text)
                    self._changed.notify_all()
        with self._sending:
            self._requests.close()

    def _take(self, kind: str, text: str) -> None:
        match kind:
            case "Ready":
                self._ready = self.has_started = True
            case "Tainted":
                self._tainted = True
            case "MoreHandles":
                self._has_more_handles = True
            case "Exiting":
                self._exiting = True
            case "Gone":
                self._gone = True
            case _ if self._reply:
                self._reply.take(kind, text)

    def _await_exit(self, reply_pipe: int) -> None:
        self._exit_code = self._tree.wait()
        # The pipe does not end while a program that inherited it lives, so the end is a frame as well.
        with suppress(OSError), open(reply_pipe, "wb", buffering=0) as stream:
            stream.write(f"\n{self._tag} Gone \n".encode())

    def _read_stderr(self) -> None:
        assert self._tree.process.stderr
        with self._tree.process.stderr as stream:
            while chunk := stream.read(65536):
                self._stderr = (self._stderr + chunk)[-1000:]

    def _last_words(self) -> str:
        self._stderr_reader.join(1)
        words = _ANSI_CODE.sub("", self._stderr.decode(errors="replace")).strip()
        return f' It said: "{words}"' if words else ""


@cache
def _loader() -> str:
    """One line, since PowerShell appends the arguments that follow it."""
    return f". {{ {'; '.join(code_in(SCRIPTS / 'local_loader.ps1').splitlines())} }}"


@cache
def _host_code() -> bytes:
    code = f"{wrapper_source((*OPTIONAL_PARTS, 'backlog'))}\n{code_in(SCRIPTS / 'local_host.ps1')}"
    return b64encode(code.encode("ascii")) + b"\n"


def _environment(executable: str) -> dict[str, str]:
    # Our own variables hold the encryption keys and the database's password.
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("NODEPILOT_")}
    if Path(executable).name.lower() == "powershell.exe":
        # Under PowerShell 7 it leads to modules that 5.1 cannot load. Without it, 5.1 reads the registry's.
        kept = {name: value for name, value in kept.items() if name.upper() != "PSMODULEPATH"}
    return {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", **kept}


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="powershell-host", daemon=True)
    thread.start()
    return thread
