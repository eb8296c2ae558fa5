"""Judges whether code suits Windows PowerShell 5.1, which cannot run here. The code is only parsed."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from django.conf import settings

from executions.connectors.powershell.host import NO_CAPS
from executions.connectors.powershell.locate import executable_for
from executions.connectors.powershell.pool import shared_pool
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import StopToken
from workflows.definition.templates import Placeholder

_DATA_FILE = Path(__file__).parents[3] / "shared/samples/windows/desktop-5.1.14393.206-windows.json"
needs_command_data = pytest.mark.skipif(not _DATA_FILE.exists(), reason="../shared/samples is absent")

_PARAMETER = re.compile(r"(\[*)-(\w+)(\]?)(?: <([^>]+)>)?")
_COMMON = {"ErrorAction", "ErrorVariable", "WarningAction", "InformationAction", "OutVariable", "Verbose"}

_FIND_NEWER_SYNTAX = """
    $tokens = $errors = $null
    $ast = [Management.Automation.Language.Parser]::ParseInput({{code}}, [ref]$tokens, [ref]$errors)
    $errors.Message
    function Find-Token($list) {
        foreach ($token in $list) {
            if ($token.Kind -match '^(AndAnd|OrOr|Question.*|Clean)$') { $token.Text }
            if ($token.Kind -eq 'Number' -and $token.Text -match '^0b|^\\d+(u|y|s|n)') { $token.Text }
            if ($token.Kind -like '*Expandable' -and $token.Text -cmatch '`(e|u\\{)') { $token.Text }
            if ($token.Kind -eq 'Variable' -and $token.Name -match '^Is(Windows|Linux|MacOS|CoreCLR)$') {
                $token.Text
            }
            if ($token.NestedTokens) { Find-Token $token.NestedTokens }
        }
    }
    Find-Token $tokens
    $ast.FindAll({ $args[0].Background }, $true).Extent.Text
"""

_LIST_COMMANDS = """
    $ast = [Management.Automation.Language.Parser]::ParseInput({{code}}, [ref]$null, [ref]$null)
    $own = $ast.FindAll({ $args[0] -is [Management.Automation.Language.FunctionDefinitionAst] }, $true)
    foreach ($function in $own) { "function $($function.Name)" }
    foreach ($command in $ast.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)) {
        $name = $command.GetCommandName()
        if ($name -and $name -notlike '__np*') { "$name $($command.CommandElements.ParameterName)" }
    }
"""


@dataclass(frozen=True)
class Parameter:
    type: str
    is_mandatory: bool


def ask_pwsh(script, code):
    """The lines that the script writes, with `code` in the place of {{code}}."""
    start = script.index("{{code}}")
    request = Request(script, 2**24, [Placeholder(start, start + len("{{code}}"), code)])
    stop, reply = StopToken(), Reply(2**24)
    with shared_pool(settings.NODEPILOT_PWSH_HOSTS).lease(executable_for("pwsh"), stop) as host:
        host.run(request, reply, stop, NO_CAPS)
    assert not reply.error, reply.error
    return reply.output.splitlines()


def newer_syntax(code):
    return ask_pwsh(_FIND_NEWER_SYNTAX, code)


def calls_in(*scripts):
    """Each call of a command that none of the scripts defines, as [name, parameter, ...]."""
    found = [line.split() for script in scripts for line in ask_pwsh(_LIST_COMMANDS, script)]
    own = {"function", *(words[1] for words in found if words[0] == "function")}
    return [words for words in found if words[0] not in own]


def lacking_in_5_1(calls):
    """The calls of an unknown command, or with parameters that no one set of it has."""
    known = commands_of_5_1()
    return [
        " ".join([name, *parameters])
        for name, *parameters in calls
        if not any(set(parameters) - _COMMON <= each.keys() for each in known.get(name, []))
    ]


@cache
def commands_of_5_1():
    exported = (module["ExportedCommands"] for module in json.loads(_DATA_FILE.read_bytes())["Modules"])
    commands = (each for some in exported if isinstance(some, list) for each in some)
    return {
        each["Name"]: parameter_sets(each["ParameterSets"])
        for each in commands
        if isinstance(each["ParameterSets"], str)
    }


def parameter_sets(syntax):
    """Reads PowerShell's syntax lines, in which what is optional has brackets around all of it."""
    return [
        {
            name: Parameter(kind or "switch", len(opened) <= (len(closed) if kind else 0))
            for opened, name, closed, kind in _PARAMETER.findall(line)
        }
        for line in syntax.strip().removesuffix("[<CommonParameters>]").split("[<CommonParameters>]")
    ]
