"""One command's process in a remote shell, and how to end it."""

from contextlib import suppress

from executions.connectors.deadline import Deadline
from executions.connectors.transport import AccessDenied, Command, HostFault, QuotaExceeded
from executions.connectors.winrm.connection import Connection

REFUSALS = (HostFault, QuotaExceeded, AccessDenied)
"""The errors after which a connection still works."""

# A poll that is cut short costs the connection, so none starts with less time than this.
_ONE_POLL_SECONDS = 1.5


class Process:
    def __init__(self, shell: str, command_id: str, command: Command) -> None:
        self.id, self.command = command_id, command
        self.released = False
        """The last of its input is on its way, so the command may start."""
        self.exit_code: int | None = None
        self._shell, self._killed = shell, False

    @property
    def may_be_running(self) -> bool:
        """Whether the command could be at work, for all that the host has told us."""
        finished = self.command.is_done and not self.command.is_over_limit
        return self.released and not (finished or self._killed or self.exit_code is not None)

    def poll(self, connection: Connection, deadline: Deadline, seconds: int = 0) -> None:
        output = connection.receive(self._shell, self.id, deadline, seconds)
        self.exit_code = output.exit_code
        self.command.take(output)

    def halt(self, connection: Connection, deadline: Deadline) -> None:
        """Ends the command and the processes under it. It worked if `may_be_running` is then false."""
        tried_kill = interrupted = False
        while self.may_be_running and deadline.seconds_left > 0:
            # Ctrl+C comes second: once the process is gone, nothing leads to its children.
            if self.command.process_id and not tried_kill:
                tried_kill = True
                with suppress(*REFUSALS):
                    self._killed = self._kill_tree(connection, deadline)
            elif not interrupted:
                interrupted = True
                with suppress(*REFUSALS):
                    connection.interrupt(self._shell, self.id, deadline)
            elif deadline.seconds_left > _ONE_POLL_SECONDS:
                self.poll(connection, deadline, 1)
            else:
                return

    def _kill_tree(self, connection: Connection, deadline: Deadline) -> bool:
        """Signals do not promise to reach a blocked script or its children. This does, and says so."""
        # The id cannot have gone to another process: WinRM holds this one until the command is terminated.
        killer = connection.start(
            self._shell, ("taskkill.exe", "/F", "/T", "/PID", str(self.command.process_id)), deadline
        )
        while deadline.seconds_left > _ONE_POLL_SECONDS:
            exit_code = connection.receive(self._shell, killer, deadline, 1).exit_code
            if exit_code is not None:
                return exit_code == 0
        return False
