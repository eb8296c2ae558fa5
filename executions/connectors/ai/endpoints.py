"""Where a model or an MCP server is, and what the latter offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelEndpoint:
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    max_tokens: int | None = None
    temperature: float | None = None
    timeout_seconds: float = field(kw_only=True)
    """For one request; a retry gets as long again."""
    is_trusted: bool = True
    """An admin has set it up, so the address policy does not apply."""


@dataclass(frozen=True)
class McpEndpoint:
    name: str
    url: str
    command: Sequence[str]
    """A program and its arguments. If it is empty, the server is at `url`."""
    secrets: Mapping[str, str] = field(repr=False)
    """Headers for the URL, or the program's environment variables."""

    @property
    def secret_values(self) -> list[str]:
        """With the token of "Bearer token" by itself, since that is what a server would repeat."""
        logins = (value for name, value in self.secrets.items() if name.lower() == "authorization")
        return [*self.secrets.values(), *(login.partition(" ")[2] for login in logins)]


@dataclass(frozen=True)
class McpTool:
    name: str
    description: str
    schema: Mapping[str, Any] = field(repr=False)
    """The JSON Schema of its arguments."""
    read_only: bool
    """It declares itself read-only, and not destructive."""
    contract_sha256: str
    """Covers its name, title, description, both schemas and its annotations."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool
    """The tool ran and reported a failure."""
