"""A shell on a machine, from the logon to the clean-up."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from executions.connectors.deadline import Deadline
from executions.connectors.stopping import Stopped
from executions.connectors.transport import (
    AccessDenied,
    Command,
    HostFault,
    LogonDenied,
    OutcomeUnknown,
    QuotaExceeded,
    Session,
    StopNotConfirmed,
    TransportError,
)
from executions.connectors.winrm import tickets
from executions.connectors.winrm.connection import Connection
from executions.connectors.winrm.kerberos_errors import KerberosUnusable
from executions.connectors.winrm.listener import NotOffered, host_of, reach
from executions.connectors.winrm.outages import outage_for

_REFUSALS = (HostFault, QuotaExceeded, AccessDenied)
"""The errors after which a connection still works."""

# A poll that is cut short costs the connection, so none starts with less time than this.
_ONE_POLL_SECONDS = 1.5
# In Base64 and with its envelope, this stays below the 150 KB that older hosts allow.
CHUNK_BYTES = 96_000
LOGON_SECONDS = 20.0
"""Twice that if this process is short of CPU, which must still be less than a turn in the lockout guard."""
ANSWER_SECONDS = 60.0
# After a stop, these two and the grace for the request under way add up to less than 15 seconds.
HALT_SECONDS = 7.0
CLOSE_SECONDS = 10.0
"""For the whole clean-up, halting included."""

logger = logging.getLogger(__name__)


class Process:
    """One command's process in a remote shell, and how to end it."""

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
                with suppress(*_REFUSALS):
                    self._killed = self._kill_tree(connection, deadline)
            elif not interrupted:
                interrupted = True
                with suppress(*_REFUSALS):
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


class WinRmSession(Session):
    """A remote shell. It logs on once more only to clean up after a lost connection."""

    name = "WinRM"
    reach = staticmethod(reach)

    _connection: Connection | None = None
    _shell: str | None = None
    _process: Process | None = None

    def log_on(self) -> None:
        if self._denial:
            raise self._denial
        self._stop.check()
        if self._shell is None:
            deadline = Deadline(LOGON_SECONDS, self._stop, LOGON_SECONDS)
            try:
                self._shell = (
                    self._negotiate(deadline) if self.method == "negotiate" else self._open(deadline)
                )
            except LogonDenied as denial:
                self._denial = denial
                raise

    def run(self, command: Command, before_send: Callable[[], None]) -> None:
        connection, shell = self._connection, self._shell
        if connection is None or shell is None:
            raise RuntimeError("The session has no shell. Call log_on first.")
        process = None
        try:
            self._stop.check()
            if previous := self._process:
                self._process = None
                connection.terminate(shell, previous.id, self._deadline())
            command_id = connection.start(shell, command.argv, self._deadline())
            process = self._process = Process(shell, command_id, command)
            self._send(connection, shell, process, before_send)
            self._follow(connection, process)
        except Stopped:
            self._close_and_confirm(process, "The step was asked to stop")
            raise
        except TransportError as error:
            self.close()
            if process and process.released:
                raise self._outcome_unknown(process, str(error)) from error
            if self._denial:
                raise self._denial from error
            raise
        if command.is_over_limit:
            self._close_and_confirm(process, "The script's result passed the size limit")
        elif not command.is_done:
            self.close()
            failure = command.failure(self._endpoint.hostname)
            raise failure if command.process_id is None else self._outcome_unknown(process, str(failure))

    def close(self) -> None:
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
            self._connection = self._shell = self._process = None

    def _open(self, deadline: Deadline) -> str:
        return self._connected().open_shell(deadline)

    def _negotiate(self, deadline: Deadline) -> str:
        """Kerberos comes first, because it tells a wrong password from its other failures. NTLM does not."""
        account, host = self._account, host_of(self._endpoint)
        if not (account and tickets.suits(account, host)):
            unsuited = KerberosUnusable("It needs an account with a domain, and the machine's DNS name.")
            return self._fall_back(unsuited, deadline)
        outage = outage_for(host, self._endpoint.port, account.username)
        if remembered := outage.error:
            try:
                return self._fall_back(remembered, deadline, has_worked=True)
            except TransportError:
                outage.forget()
                raise
        self.method = "kerberos"
        try:
            return self._open(deadline)
        except KerberosUnusable as error:
            unusable = error
        if account.awaits_domain and unusable.is_outage:
            raise unusable
        shell = self._fall_back(unusable, deadline)
        if not unusable.permanent:
            outage.note(unusable)
        return shell

    def _fall_back(self, unusable: KerberosUnusable, deadline: Deadline, *, has_worked: bool = False) -> str:
        self.method, self.fallback_reason = "ntlm", str(unusable)
        try:
            return self._open(deadline)
        except TransportError as error:
            if not (error.logon_denied or isinstance(error, NotOffered)):
                raise
            if error.logon_denied and not unusable.is_proven:
                raise LogonDenied(
                    f"{error} That was NTLM, which a domain may have turned off. "
                    f"Kerberos could not be used: {unusable}",
                    is_doubtful=unusable.is_outage and not has_worked,
                ) from error
            message = f"{self._endpoint.hostname} does not take NTLM, and Kerberos failed: {unusable}"
            raise TransportError(message, unusable.stage, permanent=unusable.permanent) from error

    def _deadline(self) -> Deadline:
        return Deadline(ANSWER_SECONDS, self._stop)

    def _connected(self) -> Connection:
        if not (self._connection and self._connection.usable):
            self._connection = Connection(replace(self._endpoint, auth=self.method), self._account)
        return self._connection

    def _send(
        self, connection: Connection, shell: str, process: Process, before_send: Callable[[], None]
    ) -> None:
        # Cut from the end, so that the last chunk is a full one, and not just a line break.
        stdin = process.command.stdin
        ends = range(len(stdin) or 1, 0, -CHUNK_BYTES)
        *chunks, last = [stdin[max(0, end - CHUNK_BYTES) : end] for end in reversed(ends)]
        try:
            for chunk in chunks:
                self._stop.check()
                connection.send(shell, process.id, chunk, self._deadline(), last=False)
            self._stop.check()
            before_send()
            process.released = True
            connection.send(shell, process.id, last, self._deadline(), last=True)
        except HostFault:
            # A program that ended as it started takes no input, and its own words say more.
            process.poll(connection, self._deadline(), 1)
            if process.exit_code is None:
                raise

    def _follow(self, connection: Connection, process: Process) -> None:
        command = process.command
        while process.exit_code is None and not (command.is_done or command.is_over_limit):
            self._stop.check()
            try:
                process.poll(connection, self._deadline())
            except QuotaExceeded:
                # The host is busy with other requests, and keeps the output for us.
                self._stop.wait(0.5)
        if process.exit_code is None and not (command.is_over_limit or self._stop.requested):
            # Lets the process end in order. Only briefly: a program that the script left running keeps
            # the command's output open, and the host would not report an end before that program's.
            with suppress(TransportError, Stopped):
                process.poll(connection, self._deadline(), 1)

    def _clean_up(self, shell: str) -> None:
        halting, closing = Deadline(HALT_SECONDS), Deadline(CLOSE_SECONDS)
        if self._connection and self._connection.usable:
            try:
                self._close_shell(self._connection, shell, halting, closing)
            except TransportError:
                if self._connection.usable or closing.seconds_left < 1:
                    raise
            else:
                return
        self._close_shell(self._connected(), shell, halting, closing)

    def _close_shell(self, connection: Connection, shell: str, halting: Deadline, closing: Deadline) -> None:
        if process := self._process:
            with suppress(*_REFUSALS):
                process.halt(connection, halting)
            with suppress(*_REFUSALS):
                connection.terminate(shell, process.id, closing)
        connection.close_shell(shell, closing)

    def _close_and_confirm(self, process: Process | None, reason: str) -> None:
        self.close()
        if process and process.may_be_running:
            raise StopNotConfirmed(
                f"{reason}, but {self._endpoint.hostname} did not confirm that the script has ended. "
                f"It may still be running there.{self._denial_note()}",
                logon_denied=self.logon_denied,
            )

    def _outcome_unknown(self, process: Process, cause: str) -> OutcomeUnknown:
        state = "It may still be running." if process.may_be_running else "It is no longer running."
        return OutcomeUnknown(
            f"{cause} The script had been sent, so its outcome is unknown. {state}{self._denial_note()}",
            logon_denied=self.logon_denied,
        )

    def _denial_note(self) -> str:
        return f" Reconnecting failed: {self._denial}" if self._denial else ""
