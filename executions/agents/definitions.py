"""How a step's config describes one agent and its tools."""

import re
from collections import Counter
from typing import Annotated, Any, Literal
from uuid import UUID

from django.conf import settings
from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from executions.connectors.paths import plain_path
from workflows.definition.config import Settings
from workflows.definition.hints import Code, Pick, When

ToolName = Literal[
    "files_list",
    "files_read",
    "files_search",
    "files_write",
    "logs_collect",
    "logs_search",
    "http_request",
    "powershell",
    "cmd",
    "bash",
    "workflow_run",
    "mcp",
]
FILE_TOOLS = ("files_list", "files_read", "files_search", "logs_collect")
SHELL_TOOLS = ("powershell", "bash")
MACHINE_TOOLS = (*FILE_TOOLS, *SHELL_TOOLS)
"""These work on the agent's machine, or on the server if it has none."""


def is_absolute(path: str) -> bool:
    """On Windows or elsewhere: which of them the machine runs is not known here."""
    return re.match(r"/|[A-Za-z]:[\\/]", path) is not None


def _absolute(path: str) -> str:
    if not is_absolute(path := plain_path(path, allow_share=False)):
        raise ValueError("must be an absolute path")
    return path


def _absolute_or_empty(path: str) -> str:
    return _absolute(path) if path.strip() else ""


def _id(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise ValueError("must be an id (a GUID)") from None


def _host(text: str) -> str:
    host = text.strip().lower().removesuffix(".")
    if not re.fullmatch(r"[\w.-]+|\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]?", host):
        raise ValueError("must be a host name or an address, without scheme, port or wildcard")
    return host.strip("[]")


def _member_id(text: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", text):
        raise ValueError("must be 1 to 64 letters, digits, '_' or '-'")
    return text


Id = Annotated[str, AfterValidator(_id)]


class ToolSetting(Settings):
    """A tool that an agent may use, and how far it reaches."""

    name: ToolName = Field(description="The tool. All of them only read.")
    allowed_paths: Annotated[
        list[Annotated[str, AfterValidator(_absolute)]], When("name", *MACHINE_TOOLS)
    ] = Field(
        default=[],
        description="Absolute files and folders that it may read. Without any, a shell reads no files.",
    )
    allowed_hosts: Annotated[list[Annotated[str, AfterValidator(_host)]], When("name", "http_request")] = (
        Field(
            default=[], description="The hosts that it may ask. Without any, all that the server may reach."
        )
    )
    workflow_ids: Annotated[list[Id], Pick("workflow"), When("name", "workflow_run")] = Field(
        default=[], description="The workflows that it may run. They must only read."
    )
    mcp_server_id: Annotated[str, Pick("mcpServer"), When("name", "mcp")] = Field(
        default="", description="The MCP server."
    )
    mcp_tool_name: Annotated[str, When("name", "mcp")] = Field(
        default="", description="One of that server's approved tools."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_empty_lists(cls, given: Any) -> Any:
        """So that a list which was left out is checked too, under its JSON name."""
        if not isinstance(given, dict):
            return given
        return given | {key: given.get(key) or [] for key in ("allowedPaths", "allowedHosts", "workflowIds")}

    @field_validator("name")
    @classmethod
    def _can_be_checked(cls, name: str) -> str:
        if name == "cmd":
            raise ValueError(
                "the tool 'cmd' is refused, because no parser can tell that a cmd.exe line only reads; "
                "use 'powershell'"
            )
        return name

    @field_validator("allowed_paths", "workflow_ids")
    @classmethod
    def _listed_where_needed(cls, listed: list[str], info: ValidationInfo) -> list[str]:
        needing = FILE_TOOLS if info.field_name == "allowed_paths" else ("workflow_run",)
        if not listed and info.data.get("name") in needing:
            raise ValueError(f"must not be empty for the tool '{info.data['name']}'")
        return listed

    @field_validator("mcp_server_id")
    @classmethod
    def _server_id(cls, text: str) -> str:
        return _id(text) if text.strip() else ""

    @property
    def label(self) -> str:
        return f"mcp '{self.mcp_tool_name}'" if self.name == "mcp" else self.name


def _complete(tool: ToolSetting) -> ToolSetting:
    if tool.name == "mcp" and not (tool.mcp_server_id and tool.mcp_tool_name.strip()):
        raise ValueError("the tool 'mcp' needs mcpServerId and mcpToolName")
    return tool


class AgentDefinition(Settings):
    """One agent: what it is told, and what it may use."""

    id: Annotated[str, AfterValidator(_member_id)] = Field(
        default="agent", description="Its name in the journal and in a team."
    )
    role: str = Field(default="Assistant", max_length=128, description="What it is, in a few words.")
    instructions: Annotated[str, Code("text")] = Field(
        default="", max_length=32_000, description="How it should work. They cannot widen what it may do."
    )
    model: str = Field(default="", description="Another model of the active profile's endpoint.")
    tools: list[Annotated[ToolSetting, AfterValidator(_complete)]] = Field(
        default=[], max_length=64, description="The tools that it may call."
    )
    skill_ids: Annotated[list[Id], Pick("skill")] = Field(
        default=[], max_length=20, description="Skills whose instructions and files it gets."
    )
    working_directory: Annotated[str, AfterValidator(_absolute_or_empty)] = Field(
        default="", description="Where relative paths start. Without it, paths must be absolute."
    )
    bash_path: Annotated[str, AfterValidator(_absolute_or_empty)] = Field(
        default="", description="Where bash is on its machine, if not in the usual place."
    )
    use_service_identity: bool = Field(
        default=False,
        description="Log on to a Kerberos machine as the worker itself. An admin must allow that.",
    )

    @field_validator("tools")
    @classmethod
    def _each_once(cls, tools: list[ToolSetting]) -> list[ToolSetting]:
        counts = Counter((tool.label, tool.mcp_server_id if tool.name == "mcp" else "") for tool in tools)
        if twice := [label for (label, _), count in counts.items() if count > 1]:
            raise ValueError(f"the tool {twice[0]} is listed twice")
        return tools

    @field_validator("bash_path")
    @classmethod
    def _is_bash(cls, path: str) -> str:
        if path and not re.search(r"[\\/]bash(\.exe)?\Z", path, re.IGNORECASE):
            raise ValueError("must end in bash or bash.exe")
        return path

    @field_validator("use_service_identity")
    @classmethod
    def _admin_allows_it(cls, wanted: bool) -> bool:
        if wanted and not settings.NODEPILOT_AGENT_SERVICE_IDENTITY:
            raise ValueError("is refused until an admin sets NODEPILOT_AGENT_SERVICE_IDENTITY")
        return wanted


class Member(AgentDefinition):
    """An agent in a team."""

    is_supervisor: bool = Field(
        default=False, description="It delegates and reports. A team has exactly one."
    )
    is_reviewer: Annotated[bool, When("isSupervisor", False)] = Field(
        default=False, description="The outcome is `completed` only with its approval."
    )
    target_machine_id: Annotated[str, Pick("machine")] = Field(
        default="", description="Where its file and shell tools work. Without one, on the server."
    )
    credential_id: Annotated[str, Pick("credential")] = Field(
        default="", description="The account to log on with, if not the machine's default."
    )

    @field_validator("is_reviewer")
    @classmethod
    def _not_its_own_reviewer(cls, is_reviewer: bool, info: ValidationInfo) -> bool:
        if is_reviewer and info.data.get("is_supervisor"):
            raise ValueError("the supervisor cannot be a reviewer")
        return is_reviewer
