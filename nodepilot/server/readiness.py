"""Whether the database answers, found out in a bounded time even if it hangs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from django.contrib.auth import get_user_model
from django.db import Error, close_old_connections


def database_answers() -> bool:
    try:
        close_old_connections()
        # A real table, so that a database that was never migrated does not pass.
        get_user_model().objects.exists()
    except Error:
        return False
    return True


class Readiness:
    """It has a thread of its own, since a database that hangs soon holds all the others."""

    def __init__(self, check: Callable[[], bool] = database_answers, seconds: float = 2) -> None:
        self._check, self._seconds = check, seconds
        self._thread = ThreadPoolExecutor(1, "readiness")
        self._checking: asyncio.Future[bool] | None = None

    async def is_ready(self) -> bool:
        """Probes that come during a check share it, so none queues behind another."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.get_running_loop().run_in_executor(self._thread, self._check)
        done, _ = await asyncio.wait([self._checking], timeout=self._seconds)
        return any(check.result() for check in done)
