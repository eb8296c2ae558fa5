"""The tools `powershell` and `bash`."""

from dataclasses import dataclass

from pydantic import Field

from executions.agents.tools import bash_policy, powershell_policy
from executions.agents.tools.contract import (
    MARGIN,
    MOST_OUTPUT_CHARACTERS,
    Arguments,
    Refused,
    Tool,
    make_tool,
)
from executions.agents.tools.workplace import Workplace
from executions.connectors.stopping import StopToken

MOST_COMMAND_CHARACTERS = 8000
_MOST_ITEMS = 20_000
_NO_OUTPUT = "(no output)"


class CommandLine(Arguments):
    """Runs read-only commands with literal arguments, joined by | or ;. No variables, script blocks,
    wildcards in paths or redirection."""

    command: str = Field(max_length=MOST_COMMAND_CHARACTERS)


@dataclass(frozen=True)
class Shell:
    name: str
    workplace: Workplace
    allowed: list[str]

    def tool(self) -> Tool:
        if self.name == "bash":
            commands = f"Commands: {', '.join(bash_policy.PROGRAMS)}."
        else:
            sources, filters = ", ".join(powershell_policy.SOURCES), ", ".join(powershell_policy.FILTERS)
            commands = f"Commands: {sources}. After a |: {filters} (as in Where-Object Status -eq Running)."
        paths = f"Allowed paths: {', '.join(self.allowed)}" if self.allowed else "It may read no files."
        return make_tool(
            self.name, CommandLine, lambda given, stop: self.run(given.command, stop), f"{commands} {paths}"
        )

    def run(self, text: str, stop: StopToken) -> str:
        if len(text) > MOST_COMMAND_CHARACTERS:
            raise Refused(f"it is over the limit of {MOST_COMMAND_CHARACTERS:,} characters.")
        return self._bash(text, stop) if self.name == "bash" else self._powershell(text, stop)

    def _powershell(self, text: str, stop: StopToken) -> str:
        powershell_policy.check_before_parsing(text)
        parsed = self.workplace.run("agent_powershell_parse.ps1", {"Text": text}, [], stop)
        arguments = {
            "Pipelines": powershell_policy.plan(parsed["Pipelines"], self.workplace.path),
            "MostItems": _MOST_ITEMS,
            "MostCharacters": MOST_OUTPUT_CHARACTERS + MARGIN,
        }
        ran = self.workplace.run("agent_powershell_run.ps1", arguments, self.allowed, stop)
        return str(ran["Text"]) or _NO_OUTPUT

    def _bash(self, text: str, stop: StopToken) -> str:
        arguments = {
            "Pipelines": bash_policy.plan(text, self.workplace.path),
            "Bash": self.workplace.agent.bash_path,
            # It counts bytes, of which a character has up to four.
            "MostCharacters": 4 * (MOST_OUTPUT_CHARACTERS + MARGIN),
        }
        ran = self.workplace.run("agent_bash.ps1", arguments, self.allowed, stop)
        output = str(ran["Text"]).rstrip("\n") or _NO_OUTPUT
        return f"{output}\nExit code {ran['ExitCode']}" if ran["ExitCode"] else output
