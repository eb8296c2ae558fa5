"""Runs the async client libraries on a step's thread."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from executions.connectors.stopping import Stopped, StopToken

T = TypeVar("T")


def run_until_stopped(work: Callable[[], Awaitable[T]], stop: StopToken) -> T:
    """Await `work()` in an event loop of its own. A stop cancels it, lets it clean up, and raises Stopped."""
    import anyio

    async def cancellable() -> T:
        loop = asyncio.get_running_loop()
        # A cancel scope, since Task.cancel() would also cut short the clean-up that ends an MCP server.
        with anyio.CancelScope() as scope, stop.calling(lambda: loop.call_soon_threadsafe(scope.cancel)):
            return await work()
        raise Stopped

    stop.check()
    return asyncio.run(cancellable())
