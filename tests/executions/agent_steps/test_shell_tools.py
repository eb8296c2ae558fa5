"""The shell tools. Each refused line would be harmless if it ran: at worst it writes in the test's folder."""

import os

import pytest

from executions.activities.files import file_scripts
from executions.agents.tools.powershell_policy import FILTERS, SOURCES
from executions.remote.scripting import run_shipped
from tests.support.agents import Bench, tool
from tests.support.file_steps import make_tree, posix_only, tree_of
from tests.support.windows import LOADER, STAND_INS, Windows
from tests.support.windows_powershell import commands_of_5_1, needs_command_data

pytestmark = posix_only


@pytest.fixture
def shell(logs):
    before = tree_of(logs.parent)
    with Bench(tool("powershell", logs), tool("bash", logs), workingDirectory=logs) as bench:
        yield lambda name, command: bench(name, command=command.replace("HERE", str(logs)))
    assert tree_of(logs.parent) == before


def not_refused(shell, name, attempts):
    told = {command: shell(name, command) for command in attempts}
    return {
        each: text
        for each, text in told.items()
        if not (text.startswith("Refused") and attempts[each] in text)
    }


def test_powershell_runs_pipelines_of_read_commands(shell):
    table = shell(
        "powershell", "dir -File | where Length -eq 26 | select Name, Length | ConvertTo-Json -Compress"
    )

    assert table == '{"Name":"app.log","Length":26}'
    assert shell("powershell", "gc 'HERE/app.log' -Tail 2 | Select-String error; Test-Path x").split(
        "\n"
    ) == [
        "ERROR disk full",
        "",
        "False",
    ]
    assert "2 ERROR disk full" in shell("powershell", "# a comment\nSelect-String -Path:app.log disk")
    assert shell("powershell", "Get-Content missing.log").startswith("Failed: Cannot find path")


def test_an_event_that_cannot_be_rendered_does_not_hide_the_others(shell, tmp_path_factory, monkeypatch):
    state = tmp_path_factory.mktemp("windows") / "windows.json"
    usual = {"time": "2026-01-01T00:00:00Z", "level": 2, "message": "disk full"}
    log = [usual | {"record": number, "id": number, "broken": number > 1} for number in (1, 2, 3)]
    Windows(None, state).seed(events={"System": log, "Empty": []})
    more = {"StandIns": str(STAND_INS), "StandInState": str(state)}

    def run_with_stand_ins(step, *names, arguments, **options):
        return run_shipped(step, LOADER, *names, arguments=arguments | more, **options)

    monkeypatch.setattr(file_scripts, "run_shipped", run_with_stand_ins)

    told = shell("powershell", "Get-WinEvent System | select Message | ConvertTo-Json")

    assert (told.count("Cannot retrieve"), told.count("disk full")) == (2, 1)
    assert shell("powershell", "Get-WinEvent Empty").startswith("Failed: No events were found")


def test_powershell_refuses_all_but_its_list(shell):
    attempts = {
        "Set-Content HERE/made 1": "'Set-Content' is not among the read commands",
        "Get-Date; New-Item HERE/made": "'New-Item' is not among",
        "Get-Date | Out-File HERE/made": "may follow a '|'",
        "Get-Date > HERE/made": "redirection",
        "Get-Date && New-Item HERE/made": "is not allowed",
        "Get-Date &": "background",
        "Get-Date -OutVariable made": "-OutVariable is not allowed",
        "Get-Content (New-Item HERE/made)": "literal arguments",
        'Get-Content "$(New-Item HERE/made)"': "literal arguments",
        "Get-Content $PWD": "literal arguments",
        "dir | where { New-Item HERE/made }": "literal arguments",
        "dir | select @{e={New-Item HERE/made}}": "literal arguments",
        "dir | ForEach-Object Delete": "not among",
        "& 'New-Item' HERE/made": "operators",
        "[IO.File]::WriteAllText('HERE/made', '')": "literal arguments",
        "begin { New-Item HERE/made }": "named blocks",
        "using module HERE/missing.psm1": "'using'",
        "touch HERE/made": "not among",
        "Get-Content HERE-private/note.txt": "outside this tool's allowedPaths",
        "Get-Content app.log, link.txt": "is a link",
        "Get-Content HERE/*.txt": "wildcards",
        "Get-Content Environment::MADE_UP": "not a plain file path",
        "dir -Recurse": "-Recurse is not allowed",
        "dir | Get-Content": "may follow a '|'",
        "Get-Date | Select-String x -Path link.txt": "-Path is not allowed",
        "Get-CimInstance Win32_MadeUp": "must be one of",
        "Get-Content 'open": "not valid PowerShell",
        "": "no command",
    }

    assert not_refused(shell, "powershell", attempts) == {}


def test_powershell_passes_on_no_object_that_leads_further(shell):
    own = f"Get-Process -Id {os.getpid()}"

    assert shell("powershell", f"{own} | select -ExpandProperty Id") == str(os.getpid())
    for command in (
        f"{own} | select -ExpandProperty CommandLine",
        "gc app.log | select -ExpandProperty PSDrive",
    ):
        assert "cannot be found" in shell("powershell", command)
    assert "PRIVATE" not in shell("powershell", "dir -File | Select-String PRIVATE")
    assert shell("powershell", "Get-Content Env:MADE_UP").startswith("Failed: Cannot find")


@needs_command_data
def test_every_listed_command_and_parameter_exists_in_5_1():
    known = commands_of_5_1()
    lacking = [
        f"{name} -{parameter}"
        for name, command in [*SOURCES.items(), *FILTERS.items()]
        for parameter in [*command.parameters, *command.preset]
        if not any(parameter in each for each in known[name])
    ]

    assert lacking == []


def test_bash_runs_pipelines_of_read_commands(shell):
    assert shell("bash", 'grep -in "error\\|end" app.log | tail -1; wc -l HERE/app.log | cat').split()[
        :2
    ] == ["3:end", "3"]
    assert shell("bash", "# a comment\r\nls old\r\nhead -n1 app.log") == "start"
    assert shell("bash", "grep \"'; touch HERE/made; '\" app.log") == "(no output)\nExit code 1"
    assert shell("bash", "grep -e '$(touch HERE/made)' -c -- app.log") == "0\nExit code 1"
    assert "No such file" in shell("bash", "cat -- --help")


def test_bash_refuses_all_but_its_list(shell):
    attempts = {
        "touch HERE/made": "'touch' is not among the read commands",
        "date; touch HERE/made": "'touch' is not among",
        "date | tee HERE/made": "'tee' is not among",
        "date > HERE/made": "literal arguments",
        "> HERE/made date": "literal arguments",
        "cat < link.txt": "literal arguments",
        "date && date": "literal arguments",
        "date & date": "literal arguments",
        "cat $(touch HERE/made)": "literal arguments",
        'cat "`touch HERE/made`"': "literal arguments",
        "cat <(touch HERE/made)": "literal arguments",
        'grep "$MADE_UP" app.log': "literal arguments",
        "MADE_UP=1 date": "literal arguments",
        "cat *.txt": "literal arguments",
        "cat {link,app}.txt": "literal arguments",
        "./cat app.log": "not among",
        "sort -o HERE/made app.log": "-o is not allowed for sort",
        "sort --output=HERE/made app.log": "is not allowed for sort",
        "uniq app.log HERE/made": "takes no arguments",
        "grep -iR PRIVATE .": "-iR is not allowed",
        "grep -f link.txt app.log": "-f is not allowed",
        "tail -n -f app.log": "needs a number",
        "cat HERE-private/note.txt": "outside this tool's allowedPaths",
        "grep -e P link.txt": "is a link",
        "ls linked/": "is a link",
        "cat ../logs-private/note.txt": "'..' is not allowed",
        "cat 'open": "not valid bash",
    }

    assert not_refused(shell, "bash", attempts) == {}


def test_a_shell_without_allowed_paths_reads_no_file(logs):
    with Bench(tool("powershell"), tool("bash"), tool("files_read", logs)) as call:
        assert "outside this tool's allowedPaths" in call("powershell", command=f"cat {logs}/app.log")
        assert "outside this tool's allowedPaths" in call("bash", command=f"cat {logs}/app.log")
        assert "is not absolute" in call("bash", command="ls")


def test_a_flood_of_output_is_cut_on_the_machine(logs):
    make_tree(logs, {"big.log": "0123456789\n" * 100_000})

    with Bench(tool("bash", logs), tool("powershell", logs)) as call:
        assert 16_000 < len(call("bash", command=f"cat {logs}/big.log")) < 100_000
        assert "more than 20000 items" in call("powershell", command=f"cat {logs}/big.log")
