"""The six shell operations, with their quotas."""

import shlex
import threading
from base64 import b64decode
from dataclasses import dataclass, field

from tests.support.wsman import soap

# The limits of cmd.exe and of CreateProcess.
_MOST_CHARACTERS = {False: 8191, True: 32767}
_ENVELOPE_OVERHEAD = 3000


@dataclass
class Shell:
    host: str
    user: str
    commands: dict = field(default_factory=dict)


class Shells:
    def __init__(self, server, machine):
        self._server = server
        self._machine = machine
        self._lock = threading.Lock()
        self.open = {}
        self.most_open = 0

    def perform(self, message, host, user):
        """The body of the answer. Raises Fault."""
        if message.action == "Create":
            return self._create(host, user)
        shell = self.open.get(message.shell_id)
        if shell is None or (shell.host, shell.user) != (host, user):
            raise soap.Fault(soap.UNKNOWN_SELECTOR, "There is no such shell.")
        operations = {
            "Command": self._command,
            "Send": self._send,
            "Receive": self._receive,
            "Signal": self._signal,
            "Delete": self._delete,
        }
        if message.action not in operations:
            raise soap.Fault(soap.INVALID_PARAMETER, f"There is no action {message.action}.")
        return operations[message.action](shell, message)

    def _create(self, host, user):
        shell_id = soap.new_id()
        with self._lock:
            owners = [shell.user for shell in self.open.values() if shell.host == host]
            if owners.count(user) >= self._server.max_shells:
                raise soap.Fault(soap.TOO_MANY_SHELLS, f"A user may have {self._server.max_shells} shells.")
            self.open[shell_id] = Shell(host, user)
            self.most_open = max(self.most_open, len(self.open))
        return soap.created(shell_id, self._server.url(host), user)

    def _command(self, shell, message):
        server = self._server
        line = f"{message.text('rsp:Command')} {message.text('rsp:Arguments')}".strip()
        if len(line) > _MOST_CHARACTERS[message.option("WINRS_SKIP_CMD_SHELL")]:
            raise soap.Fault(soap.LINE_TOO_LONG, "The command line is too long.")
        program, *arguments = shlex.split(line)
        command_id = soap.new_id()
        shell.commands[command_id] = self._machine.start(
            program, arguments, server.environment, server.profile
        )
        server.command_lines.append(line)
        return soap.started(command_id)

    def _send(self, shell, message):
        for stream in message.all("rsp:Stream"):
            process = _process_of(shell, stream)
            if process.exit_code is not None:
                raise soap.Fault(soap.PIPE_CLOSED, "The command takes no more input.")
            process.send(b64decode(stream.text or ""), stream.get("End", "").lower() == "true")
        return "<rsp:SendResponse/>"

    def _receive(self, shell, message):
        (wanted,) = message.all("rsp:DesiredStream")
        room = (min(message.most_answer_bytes, self._server.max_envelope_bytes) - _ENVELOPE_OVERHEAD) * 3 // 4
        result = _process_of(shell, wanted).receive(message.seconds, room)
        if result is None:
            raise soap.Fault(soap.TIMED_OUT, "Nothing happened within the operation timeout.")
        return soap.received(wanted.get("CommandId"), *result)

    def _signal(self, shell, message):
        (signal,) = message.all("rsp:Signal")
        process = _process_of(shell, signal)
        if message.text("rsp:Code").lower().endswith("/terminate"):
            shell.commands.pop(signal.get("CommandId"), None)
            process.terminate()
        else:
            process.interrupt()
        return "<rsp:SignalResponse/>"

    def _delete(self, shell, message):
        for process in list(shell.commands.values()):
            process.terminate()
        with self._lock:
            self.open.pop(message.shell_id, None)
        return ""


def _process_of(shell, element):
    if element.get("CommandId") is None:
        raise soap.Fault(soap.INVALID_PARAMETER, "The request names no command.")
    if process := shell.commands.get(element.get("CommandId")):
        return process
    raise soap.Fault(soap.UNKNOWN_SELECTOR, "There is no such command.")
