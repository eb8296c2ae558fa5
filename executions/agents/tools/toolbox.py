"""The tools that one agent has. A call of any other is refused."""

from dataclasses import dataclass, field

from executions.activities.contract import StepContext
from executions.agents.definitions import FILE_TOOLS, MACHINE_TOOLS, SHELL_TOOLS, AgentDefinition, ToolSetting
from executions.agents.tools.contract import Refused, Tool
from executions.agents.tools.files import Files
from executions.agents.tools.logs import Logs
from executions.agents.tools.mcp import mcp_name, mcp_tool
from executions.agents.tools.shells import Shell
from executions.agents.tools.skills import LoadedSkill, Skills, load_skill
from executions.agents.tools.web import http_tool
from executions.agents.tools.workflows import ListedWorkflows
from executions.agents.tools.workplace import Workplace
from workflows.definition.problems import shorten

_NEVER = {
    "files_write": "agents only read.",
    "cmd": "cmd.exe lines cannot be checked, so no agent has 'cmd'.",
}


@dataclass
class Toolbox:
    skills: list[LoadedSkill]
    tools: dict[str, Tool] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)
    """Why an MCP tool that the config lists is not on offer, by name."""

    def find(self, name: str) -> Tool:
        if name in self.tools:
            return self.tools[name]
        unknown = f"'{shorten(name)}' is not among your tools: {', '.join(self.tools) or 'none'}."
        raise Refused(self.withheld.get(name) or _NEVER.get(name) or unknown)


def equip(agent: AgentDefinition, step: StepContext, logs: Logs) -> Toolbox:
    """Fails the step if a skill, an MCP server, the machine or the right to work there is missing."""
    workplace = Workplace(step, agent)
    if any(setting.name in MACHINE_TOOLS for setting in agent.tools):
        workplace.check()
    toolbox = Toolbox([load_skill(step, skill_id) for skill_id in dict.fromkeys(agent.skill_ids)])
    shells: dict[str, Shell] = {
        each.name: Shell(each.name, workplace, each.allowed_paths)
        for each in agent.tools
        if each.name in SHELL_TOOLS
    }
    tools = [shell.tool() for shell in shells.values()]
    tools += filter(None, (_plain_tool(setting, workplace, logs) for setting in agent.tools))
    tools += Skills(toolbox.skills, shells, step.mask).tools()
    toolbox.tools = {tool.name: tool for tool in tools}
    for setting in agent.tools:
        if setting.name == "mcp":
            name = mcp_name(setting, taken={*toolbox.tools, *toolbox.withheld})
            try:
                toolbox.tools[name] = mcp_tool(name, setting, step)
            except Refused as refusal:
                toolbox.withheld[name] = str(refusal)
    return toolbox


def _plain_tool(setting: ToolSetting, workplace: Workplace, logs: Logs) -> Tool | None:
    files = Files(workplace, setting.allowed_paths)
    match setting.name:
        case "logs_collect":
            return logs.collect_tool(files)
        case "logs_search":
            return logs.search_tool()
        case "http_request":
            return http_tool(setting.allowed_hosts)
        case "workflow_run":
            return ListedWorkflows(workplace.step, setting.workflow_ids).tool()
    return files.tool(setting.name) if setting.name in FILE_TOOLS else None
