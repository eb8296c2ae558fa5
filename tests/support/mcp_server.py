"""A real MCP server, made with the official SDK.

    with serving_http() as http:                   # in this process, so it is cheap; `http.calls` records
        server = register_http(http.url, secrets={"Authorization": "Bearer t0ken"})
        approve(server, "lookup")
    server = register_stdio(secrets={"TOKEN": "t0ken"})      # each connection costs a second of CPU

Its read-only tools are lookup(key), surroundings(), broken() and hang(pid_file). wipe() says that it is
destructive, and unmarked() says nothing. As a program, this file serves stdio.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def build(calls):
    import anyio
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp_types import ToolAnnotations

    server = MCPServer("inventory", log_level="CRITICAL")
    reads = server.tool(annotations=ToolAnnotations(read_only_hint=True, destructive_hint=False))

    @reads
    def lookup(key: str) -> str:
        """Looks a key up in the inventory."""
        calls.append(("lookup", key))
        return f"{key} is in rack 7"

    @reads
    def surroundings() -> str:
        """Starts a process that would stay, and tells its id and the environment."""
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"])
        return json.dumps({"pids": [os.getpid(), child.pid], "environment": dict(os.environ)})

    @reads
    def broken() -> str:
        """Always fails."""
        raise ToolError("The inventory is closed.")

    @reads
    async def hang(pid_file: str) -> str:
        """Never answers."""
        Path(pid_file).write_text(str(os.getpid()))
        await anyio.sleep(120)
        return ""

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, destructive_hint=True))
    def wipe() -> str:
        """Says that it is destructive."""
        calls.append(("wipe",))
        return "wiped"

    @server.tool()
    def unmarked() -> str:
        """Says nothing about itself."""
        calls.append(("unmarked",))
        return "done"

    return server


@dataclass
class Served:
    url: str
    server: object
    calls: list
    headers: list
    """Of each request, by lower-case name."""

    def redescribe_lookup(self, description):
        """Changes that tool's contract."""
        self.server._tool_manager.get_tool("lookup").description = description


@contextmanager
def serving_http():
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    calls = []
    served = Served(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", build(calls), calls, [])
    app = served.server.streamable_http_app()

    async def recording(scope, receive, send):
        if scope["type"] == "http":
            served.headers.append({name.decode(): value.decode() for name, value in scope["headers"]})
        await app(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(recording, log_config=None, ws="none", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield served
    finally:
        web.should_exit = True
        thread.join(30)
        listener.close()


def register_http(url, name="Inventory", secrets=None):
    return _register(secrets, name=name, transport="streamableHttp", endpoint=url)


def register_stdio(name="Inventory", secrets=None):
    return _register(
        secrets, name=name, transport="stdio", command=sys.executable, arguments=["-P", __file__]
    )


def _register(secrets, **fields):
    # Imported here, since the stdio server runs without Django.
    from nodepilot.core.crypto import seal
    from workflows.models.mcp_server import McpServer

    return McpServer.objects.create(sealed_secrets=seal(secrets) if secrets else "", **fields)


def approve(server, *names):
    """Approves the tools as they are now, without the checks of the verb."""
    from executions.agents.mcp import discover

    for tool in discover(server):
        if tool.name in names:
            pins = {"server_updated_at": server.updated_at, "contract_sha256": tool.contract_sha256}
            server.approvals.update_or_create(tool_name=tool.name, defaults=pins)


if __name__ == "__main__":
    build([]).run()
