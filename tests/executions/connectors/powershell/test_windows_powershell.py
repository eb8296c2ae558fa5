"""The check for Windows PowerShell 5.1 must find what it looks for."""

import pytest

from tests.support.windows_powershell import calls_in, lacking_in_5_1, needs_command_data, newer_syntax


@pytest.mark.parametrize(
    "code", ["$a ? 1 : 2", "$a ??= 1", "${a}?.b", "a && b", "a &", '"$($a ?? 1)"', '"`e"', "1u", "$IsLinux"]
)
def test_the_check_sees_newer_syntax(code):
    assert newer_syntax(code)


@needs_command_data
@pytest.mark.parametrize(
    "code", ["Remove-Service -Name a", "ConvertFrom-Json -AsHashtable", "Get-Item -Path a -LiteralPath b"]
)
def test_the_check_sees_commands_and_parameters_that_5_1_lacks(code):
    assert lacking_in_5_1(calls_in(code))
