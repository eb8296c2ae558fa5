"""Speaks MCP through the official SDK. Each call connects afresh, and raises OutboundError or Stopped."""

import asyncio
import hashlib
import json
import logging
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
import mcp_types
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from executions.connectors.ai.endpoints import McpEndpoint, McpTool, ToolResult
from executions.connectors.errors import OutboundError
from executions.connectors.sockets import tls_context
from executions.connectors.stopping import Stopped, StopToken
from nodepilot.core.redaction import Redactor
from workflows.definition.problems import shorten

T = TypeVar("T")

MOST_TOOLS = 1000
MOST_BYTES = 16 * 2**20
"""Of all that a server sends for one discovery or call."""
_GUARD = str(Path(__file__).with_name("mcp_guard.py"))
_CONTRACT = {"name", "title", "description", "input_schema", "output_schema", "annotations"}
_STDERR_TAIL_BYTES = 65_536

# These log what they send and receive, unmasked. We report their failures ourselves.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


@dataclass
class _Traffic:
    """What a server has sent over HTTP."""

    refusal: int = 0
    size: int = 0

    async def note(self, response: httpx2.Response) -> None:
        # The SDK's own error leaves the status out. Only the last counts, since it probes for versions.
        if response.request.method == "POST":
            self.refusal = response.status_code if response.status_code >= 300 else 0
        # We ask for no compression, and unpacking could get past the limit.
        response.headers.pop("content-encoding", None)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self)


@dataclass
class _Counted(httpx2.AsyncByteStream):
    stream: httpx2.AsyncByteStream
    traffic: _Traffic

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self.stream:
            self.traffic.size += len(piece)
            if self.traffic.size > MOST_BYTES:
                raise httpx2.ReadError("over the limit")
            yield piece

    async def aclose(self) -> None:
        await self.stream.aclose()


def list_tools(server: McpEndpoint, seconds: float, stop: StopToken) -> list[McpTool]:
    return _run(server, seconds, stop, lambda client: _tools(client, server))


def call_tool(
    server: McpEndpoint,
    seconds: float,
    stop: StopToken,
    name: str,
    arguments: Mapping[str, Any],
    objection: Callable[[list[McpTool]], str],
) -> ToolResult | str:
    """`objection` sees the tools of the very session that the call would go to.

    If it has one, that is returned and the tool is not called.
    """

    async def call(client: Client) -> ToolResult | str:
        if why := objection(await _tools(client, server)):
            return why
        result = await client.call_tool(name, dict(arguments))
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return ToolResult(text, result.is_error)

    return _run(server, seconds, stop, call)


async def _tools(client: Client, server: McpEndpoint) -> list[McpTool]:
    redactor = Redactor(server.secret_values)
    tools: list[McpTool] = []
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += (_described(tool, redactor) for tool in page.tools)
        if len(tools) > MOST_TOOLS:
            raise ValueError(f"it offers more than the limit of {MOST_TOOLS:,} tools")
        if not (cursor := page.next_cursor):
            return tools


def _described(tool: mcp_types.Tool, redactor: Redactor) -> McpTool:
    contract = tool.model_dump(mode="json", by_alias=True, exclude_none=True, include=_CONTRACT)
    hints = tool.annotations or mcp_types.ToolAnnotations()
    return McpTool(
        tool.name,
        redactor.mask(tool.description or ""),
        tool.input_schema,
        read_only=bool(hints.read_only_hint and not hints.destructive_hint),
        contract_sha256=hashlib.sha256(json.dumps(contract, sort_keys=True).encode()).hexdigest(),
    )


def _text_of(block: mcp_types.ContentBlock) -> str:
    match block:
        case mcp_types.TextContent(text=text):
            return text
        case mcp_types.EmbeddedResource(resource=mcp_types.TextResourceContents(text=text)):
            return text
        case mcp_types.ResourceLink(uri=uri):
            return f"[a link to {uri}]"
    return f"[{block.type} content, left out]"


def _run(server: McpEndpoint, seconds: float, stop: StopToken, work: Callable[[Client], Awaitable[T]]) -> T:
    async def cancellable() -> T:
        loop = asyncio.get_running_loop()
        # A cancel scope, since Task.cancel() would also cut short the clean-up that ends the server.
        with anyio.CancelScope() as scope, stop.calling(lambda: loop.call_soon_threadsafe(scope.cancel)):
            return await _in_session(server, seconds, work)
        raise Stopped

    stop.check()
    return asyncio.run(cancellable())


async def _in_session(server: McpEndpoint, seconds: float, work: Callable[[Client], Awaitable[T]]) -> T:
    traffic = _Traffic()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        try:
            with anyio.fail_after(seconds):
                async with _connected(server, stderr, traffic) as client:
                    return await work(client)
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, OutboundError):
                raise cause from None
            redactor = Redactor(server.secret_values)
            if traffic.size > MOST_BYTES:
                what = f"sent more than the limit of {MOST_BYTES / 2**20:g} MiB"
            elif isinstance(cause, TimeoutError):
                what = f"did not answer within {seconds:g} s"
            elif traffic.refusal:
                what = f"answered HTTP {traffic.refusal}"
            else:
                what = (
                    f"failed: {shorten(redactor.mask(str(cause)), 300).rstrip('.') or type(cause).__name__}"
                )
            printed = " ".join(redactor.mask(_tail(stderr)).split())[-400:]
            message = f"The MCP server '{server.name}' {what}." + (
                f" It printed: {printed}" if printed else ""
            )
            raise OutboundError(message, "lost") from None


@asynccontextmanager
async def _connected(server: McpEndpoint, stderr: TextIO, traffic: _Traffic) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if server.command:
            transport = stdio_client(_program(server), stderr)
        else:
            # With a transport of its own, the client ignores proxies in the environment.
            http = httpx2.AsyncClient(
                transport=httpx2.AsyncHTTPTransport(verify=tls_context()),
                headers={**server.secrets, "Accept-Encoding": "identity"},
                timeout=None,
                event_hooks={"response": [traffic.note]},
            )
            transport = streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        # Checking a result against its schema could fetch whatever the schema refers to.
        yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))


def _program(server: McpEndpoint) -> StdioServerParameters:
    """The SDK adds a few variables such as PATH and HOME. On Windows it also holds the tree in a job."""
    if not os.path.isfile(program := server.command[0]):
        raise FileNotFoundError(f"there is no program {program} on this host")
    guard = (
        []
        if sys.platform == "win32"
        else [sys.executable, "-I", "-S", _GUARD, str(os.getpid()), str(MOST_BYTES)]
    )
    words: list[str] = [*guard, *server.command]
    return StdioServerParameters(
        command=words[0], args=words[1:], env=dict(server.secrets), cwd=Path(program).parent
    )


def _tail(file: TextIO) -> str:
    file.seek(max(os.fstat(file.fileno()).st_size - _STDERR_TAIL_BYTES, 0))
    return file.read(_STDERR_TAIL_BYTES)
