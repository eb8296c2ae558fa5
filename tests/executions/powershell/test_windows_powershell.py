"""The shipped .ps1 files must suit Windows PowerShell 5.1, which cannot run here."""

import json
from pathlib import Path

import pytest

from executions.powershell.request import SCRIPTS

FILES = sorted(SCRIPTS.glob("*.ps1"))
COMMANDS = Path(__file__).parents[4] / "shared/samples/windows/desktop-5.1.14393.206-windows.json"

FIND_NEWER_SYNTAX = """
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

LIST_COMMANDS = """
    $ast = [Management.Automation.Language.Parser]::ParseInput({{code}}, [ref]$null, [ref]$null)
    $own = $ast.FindAll({ $args[0] -is [Management.Automation.Language.FunctionDefinitionAst] }, $true).Name
    foreach ($command in $ast.FindAll({ $args[0] -is [Management.Automation.Language.CommandAst] }, $true)) {
        $name = $command.GetCommandName()
        if ($name -and $name -notin $own -and $name -notlike '__np*') {
            "$name $($command.CommandElements.ParameterName)"
        }
    }
"""


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_uses_no_newer_syntax(run, path):
    # 5.1 reads a file without a byte order mark in the ANSI code page, so only ASCII is safe.
    reply = run(FIND_NEWER_SYNTAX, {"code": path.read_text("ascii")})

    assert (reply.output, reply.error) == ("", "")


@pytest.mark.parametrize(
    "code", ["$a ? 1 : 2", "$a ??= 1", "${a}?.b", "a && b", "a &", '"$($a ?? 1)"', '"`e"', "1u", "$IsLinux"]
)
def test_the_check_sees_newer_syntax(run, code):
    assert run(FIND_NEWER_SYNTAX, {"code": code}).output


@pytest.mark.skipif(not COMMANDS.exists(), reason="../shared/samples is absent")
def test_every_command_and_parameter_exists_in_5_1(run):
    modules = json.loads(COMMANDS.read_bytes())["Modules"]
    exported = (module["ExportedCommands"] for module in modules)
    known = {
        each["Name"]: each["ParameterSets"] for some in exported if isinstance(some, list) for each in some
    }

    used = run(LIST_COMMANDS, {"code": "\n".join(path.read_text() for path in FILES)}).output.splitlines()

    assert used
    for name, *parameters in map(str.split, used):
        assert name in known
        assert [parameter for parameter in parameters if f"-{parameter}" not in known[name]] == []
