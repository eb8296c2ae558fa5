"""Every shipped .ps1 file must suit Windows PowerShell 5.1, which cannot run here.

The data file lists cmdlets and functions. It does not cover the programs sc.exe and shutdown.exe, .NET
members, enum values, splatted parameters, or those that a provider adds, such as Get-ChildItem's -File.
"""

import re
from pathlib import Path

import pytest

import executions
import triggers
from tests.support.windows_powershell import calls_in, lacking_in_5_1, needs_command_data, newer_syntax

FILES = sorted(file for each in (executions, triggers) for file in Path(each.__file__).parent.rglob("*.ps1"))


@pytest.fixture(scope="module")
def calls():
    return calls_in(*(path.read_text("ascii") for path in FILES))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_uses_no_newer_syntax(path):
    # 5.1 reads a file without a byte order mark in the ANSI code page, so only ASCII is safe.
    assert newer_syntax(path.read_text("ascii")) == []


@needs_command_data
def test_every_command_and_parameter_exists_in_5_1(calls):
    assert calls
    assert lacking_in_5_1(calls) == []


def test_no_command_gets_past_a_stand_in_by_naming_its_module(calls):
    assert [name for name, *_ in calls if "\\" in name] == []


def test_no_file_names_what_would_shut_down_the_machine_that_runs_the_tests():
    real = re.compile(r"(Restart|Stop)-Computer|\bshutdown\b(?!\.exe)", re.IGNORECASE)

    assert [path.name for path in FILES if real.search(path.read_text("ascii"))] == []
