"""A shell on a machine, from the logon to the clean-up."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import Stopped, StopToken
from executions.connectors.transport import (
    HostFault,
    LogonDenied,
    OutcomeUnknown,
    QuotaExceeded,
    StopNotConfirmed,
    TransportError,
)
from executions.connectors.winrm.command import REFUSALS, Command
from executions.connectors.winrm.connection import Connection, Patience
from executions.connectors.winrm.endpoint import Account, Endpoint
from executions.connectors.winrm.payload import DAMAGED, RESTRICTED, chunks_for, loader_command

LOGON_SECONDS = 20.0
"""Twice that if this process is short of CPU, which must still be less than a turn in the lockout guard."""
ANSWER_SECONDS = 60.0
# After a stop, these two and the grace for the request under way add up to less than 15 seconds.
HALT_SECONDS = 7.0
CLOSE_SECONDS = 10.0
"""For the whole clean-up, halting included."""

logger = logging.getLogger(__name__)


class Session:
    """For one thread. It logs on once, and once more only to clean up after a lost connection."""

    def __init__(self, endpoint: Endpoint, account: Account | None, stop: StopToken) -> None:
        self._endpoint = endpoint
        self._account = account
        self._stop = stop
        self._connection: Connection | None = None
        self._shell: str | None = None
        self._command: Command | None = None
        self._denial: LogonDenied | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def logon_denied(self) -> bool:
        """Whether the host refused the account, be it only for the clean-up after a finished script."""
        return self._denial is not None

    def log_on(self) -> None:
        """Authenticates and opens the shell. After QuotaExceeded it may be called again."""
        if self._denial:
            raise self._denial
        self._stop.check()
        if self._shell is None:
            try:
                connection = self._connected()
                self._shell = connection.open_shell(Patience.of(LOGON_SECONDS, self._stop, LOGON_SECONDS))
            except LogonDenied as denial:
                self._denial = denial
                raise

    def run(self, request: Request, reply: Reply, before_send: Callable[[], None]) -> None:
        """Runs a request after `log_on`, and fills `reply`. `before_send` is the last chance to back out.

        Raises Stopped or TransportError; `reply` then holds what came before. Unless the script ran to its
        end, the shell is closed when this returns.
        """
        connection, shell = self._connection, self._shell
        if connection is None or shell is None:
            raise RuntimeError("The session has no shell. Call log_on first.")
        command = None
        try:
            self._stop.check()
            if previous := self._command:
                self._command = None
                connection.terminate(shell, previous.id, self._patience())
            command_id = connection.start(shell, loader_command(), self._patience())
            command = self._command = Command(shell, command_id, reply)
            self._send(connection, shell, command, request, before_send)
            self._follow(connection, command, reply)
        except Stopped:
            self._close_and_confirm(command, "The step was asked to stop")
            raise
        except TransportError as error:
            self.close()
            if command and command.released:
                raise self._outcome_unknown(command, str(error)) from error
            if self._denial:
                raise self._denial from error
            raise
        if reply.overflow:
            self._close_and_confirm(command, "The script's result passed the size limit")
        elif not reply.done:
            self.close()
            raise self._ended_early(command)

    def close(self) -> None:
        """Halts a script that still runs and closes the shell, as far as the host allows. Never raises."""
        try:
            if self._shell is not None:
                self._clean_up(self._shell)
        except TransportError as error:
            if isinstance(error, LogonDenied):
                self._denial = error
            logger.warning("A shell may stay open on %s until it expires: %s", self._endpoint.hostname, error)
        finally:
            if self._connection:
                self._connection.close()
            self._connection = self._shell = self._command = None

    def _patience(self) -> Patience:
        return Patience.of(ANSWER_SECONDS, self._stop)

    def _connected(self) -> Connection:
        if not (self._connection and self._connection.usable):
            self._connection = Connection(self._endpoint, self._account)
        return self._connection

    def _send(
        self,
        connection: Connection,
        shell: str,
        command: Command,
        request: Request,
        before_send: Callable[[], None],
    ) -> None:
        *chunks, last = chunks_for(request, command.tag)
        try:
            for chunk in chunks:
                self._stop.check()
                connection.send(shell, command.id, chunk, self._patience(), last=False)
            self._stop.check()
            before_send()
            command.released = True
            connection.send(shell, command.id, last, self._patience(), last=True)
        except HostFault:
            # A PowerShell that ended as it started takes no input, and its own words say more.
            command.poll(connection, self._patience(), 1)
            if command.exit_code is None:
                raise

    def _follow(self, connection: Connection, command: Command, reply: Reply) -> None:
        while command.exit_code is None and not (reply.done or reply.overflow):
            self._stop.check()
            try:
                command.poll(connection, self._patience())
            except QuotaExceeded:
                # The host is busy with other requests, and keeps the output for us.
                self._stop.wait(0.5)
        if command.exit_code is None and not (reply.overflow or self._stop.requested):
            # Lets PowerShell end in order. Only briefly: a program that the script left running keeps
            # the command's output open, and the host would not report an end before that program's.
            with suppress(TransportError, Stopped):
                command.poll(connection, self._patience(), 1)

    def _clean_up(self, shell: str) -> None:
        halting, closing = Patience.of(HALT_SECONDS), Patience.of(CLOSE_SECONDS)
        if self._connection and self._connection.usable:
            try:
                self._close_shell(self._connection, shell, halting, closing)
            except TransportError:
                if self._connection.usable or closing.seconds_left < 1:
                    raise
            else:
                return
        self._close_shell(self._connected(), shell, halting, closing)

    def _close_shell(self, connection: Connection, shell: str, halting: Patience, closing: Patience) -> None:
        if command := self._command:
            with suppress(*REFUSALS):
                command.halt(connection, halting)
            with suppress(*REFUSALS):
                connection.terminate(shell, command.id, closing)
        connection.close_shell(shell, closing)

    def _close_and_confirm(self, command: Command | None, reason: str) -> None:
        self.close()
        if command and command.may_be_running:
            raise StopNotConfirmed(
                f"{reason}, but {self._endpoint.hostname} did not confirm that the script has ended. "
                f"It may still be running there.{self._denial_note()}",
                logon_denied=self.logon_denied,
            )

    def _outcome_unknown(self, command: Command, cause: str) -> OutcomeUnknown:
        state = "It may still be running." if command.may_be_running else "It is no longer running."
        return OutcomeUnknown(
            f"{cause} The script had been sent, so its outcome is unknown. {state}{self._denial_note()}",
            logon_denied=self.logon_denied,
        )

    def _denial_note(self) -> str:
        return f" Reconnecting failed: {self._denial}" if self._denial else ""

    def _ended_early(self, command: Command) -> TransportError:
        host = self._endpoint.hostname
        if command.process_id is not None:
            return self._outcome_unknown(
                command, f"PowerShell on {host} ended in mid-script with exit code {command.exit_code}."
            )
        if command.exit_code == DAMAGED:
            return TransportError(f"The script did not reach {host} whole, and was not run.", "connection")
        if command.exit_code == RESTRICTED:
            return TransportError(
                f"PowerShell on {host} is in Constrained Language Mode, in which steps cannot run.",
                "setup",
                permanent=True,
            )
        return TransportError(
            f"PowerShell on {host} ended with exit code {command.exit_code} before it ran the script. "
            f"Steps need Windows PowerShell 5.1.{command.last_words}",
            "setup",
        )
