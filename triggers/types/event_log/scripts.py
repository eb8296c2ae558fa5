"""Runs one of our PowerShell scripts for a source, again and again: on a machine, or else on the server."""

import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from django.db import Error, connection

from executions.connectors.powershell.command import PowerShellCommand
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import Stopped, StopToken
from executions.connectors.transport import Session, TransportError
from executions.remote.scripting import run_locally, shipped_request, shipped_result
from executions.remote.sessions import explain, logged_on
from executions.remote.targets import Target, find_target
from triggers.watching.source import Published, SourceError
from workflows.definition.values import Json
from workflows.uses import Use

T = TypeVar("T")

TIME_LIMIT_SECONDS = 120
_MOST_REPLY_BYTES = 64 * 1024 * 1024
_SESSION_SECONDS = 240
"""A session serves many polls, which spares the machine's Security log. Changes apply with the next one."""
_LONGEST_IDLE_SECONDS = 60
"""Windows closes an idle connection after two minutes."""


class ScriptRunner:
    """Runs scripts for one thread. It stands in for a step's context, so logons pass the lockout guard."""

    def __init__(self, published: Published, stopping: StopToken) -> None:
        self.published = published
        self.stop = StopToken()
        self._stopping = stopping
        self._open = ExitStack()
        self._target: Target | None = None
        self._session: Session | None = None
        self._opened_at = self._used_at = -float("inf")

    def run(self, scripts: tuple[Path, ...], arguments: Mapping[str, Json]) -> Json:
        timer = threading.Timer(TIME_LIMIT_SECONDS, lambda: self.stop.request())
        timer.daemon = True
        timer.start()
        try:
            return shipped_result(self._send(*shipped_request(scripts, arguments, _MOST_REPLY_BYTES)))
        except Stopped:
            self.close()
            self._stopping.check()
            raise SourceError(f"There was no answer within {TIME_LIMIT_SECONDS} seconds.") from None
        except TransportError as error:
            self.close()
            assert self._target
            raise SourceError(explain(error, self._target)) from None
        except Error:
            self.close()
            raise SourceError("It cannot log on while NodePilot's database is unavailable.") from None
        finally:
            timer.cancel()

    def close(self) -> None:
        with suppress(Error, Stopped):
            self._open.close()
        self._session, self._opened_at = None, -float("inf")

    def query(self, function: Callable[[], T]) -> T:
        try:
            return function()
        finally:
            # Hundreds of sources must not hold a connection each.
            connection.close()

    def queued(self, reason: str, scarce: object = None) -> AbstractContextManager[None]:
        return nullcontext()

    def hide(self, secret: str) -> None:
        """What a source reports is masked with every stored password anyway."""

    def _send(self, request: Request, reply: Reply) -> Reply:
        now = time.monotonic()
        if now - self._opened_at > _SESSION_SECONDS or now - self._used_at > _LONGEST_IDLE_SECONDS:
            self._reopen()
        if self._session:
            self._session.run(PowerShellCommand(request, reply), self.stop.check)
        else:
            run_locally(request, reply, self, self.stop.check)
        self._used_at = time.monotonic()
        if reply.overflow:
            self.close()
        return reply

    def _reopen(self) -> None:
        self.close()
        self.stop = StopToken()
        self._open.enter_context(self._stopping.calling(self.stop.request))
        self._target = self.query(self._allowed_target)
        if self._target:
            self._session = self._open.enter_context(logged_on(self._target, self))
        elif sys.platform != "win32":
            raise SourceError(
                "This trigger needs Windows, and this server does not run Windows. "
                "Give it a Windows machine as its target."
            )
        self._opened_at = time.monotonic()

    def _allowed_target(self) -> Target | None:
        written, credential_id = self.published.target, self.published.credential_id
        authority = self.published.authority
        target = find_target(written, credential_id) if written else None
        if target is None:
            authority.require(Use(None))
            return None
        if target.is_registered:
            authority.require(Use(target.machine), written)
        if target.credential:
            authority.require(Use(target.credential), credential_id)
        return target
