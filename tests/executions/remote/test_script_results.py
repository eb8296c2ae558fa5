"""A script's values and verdict are the same on the server and on a machine."""

import pytest

from executions.connectors.powershell.pool import close_pool
from tests.support.definitions import chain, graph, node
from tests.support.engine import run
from tests.support.machines import on_target, register


@pytest.fixture(params=["here", "winrm"])
def script(request, transactional_db):
    if request.param == "winrm":
        register(request.getfixturevalue("server"))
        return lambda id, text, **config: on_target(id, "runScript", {"script": text, **config})
    return lambda id, text, **config: node(id, "runScript", {"script": text, **config})


@pytest.fixture(scope="module", autouse=True)
def _close_hosts():
    yield
    close_pool()


def test_typed_values_go_in_and_out_and_secrets_are_masked(script):
    inputs = [
        {"name": "dryRun", "type": "boolean", "default": "true"},
        {"name": "really", "type": "boolean", "default": "false"},
        {"name": "n", "type": "number", "default": "9"},
    ]
    text = """
        if ({{manual.really}} -or $dryRun -eq 'false') { 'deleted' } else { 'kept' }; {{manual.n}} -gt 10
        # {{removed.output}}
        $names = 'PC one', 'PC two'; $one = @(1790000000000000002); $process = Get-Process -Id $PID
        $due = [datetime]::new(2026, 3, 4, 5, 6, 7, [DateTimeKind]::Utc)
        $password = 'Gen-' + 4711; Write-Warning "careful: $password"; $password = $null
    """
    data = {name: f"{{{{s.param.{name}}}}}" for name in ("names", "one", "due")} | {"items": "{{s.items}}"}

    finished = run(
        graph(
            [
                node("start", "manualTrigger", {"parameters": inputs}),
                script("s", text),
                node("result", "returnData", {"data": data}),
                node("reader", "log", {"message": "{{s.param.process}}"}),
                script("misspelt", "if ({{s.param.nmes}}) { 'taken' }"),
            ],
            *("start>s", "s>result", "result>reader", "result>misspelt"),
        )
    )

    assert finished["result"].params == {
        "names": ["PC one", "PC two"],
        "one": [1790000000000000002],
        "due": "2026-03-04T05:06:07+00:00",
        "items": ["kept", False],
    }
    assert (finished["s"].status, finished["s"].warnings) == ("Succeeded", ["careful: ***"])
    assert "$process holds a System.Diagnostics.Process" in finished["reader"].error
    assert (finished["misspelt"].status, finished["misspelt"].output) == ("Failed", "")
    assert "{{s.param.nmes}}" in finished["misspelt"].error


def test_exit_codes_decide_the_verdict(script):
    cases = {
        "exits": ("$ExitCode = 9; exit 1", "", "The exit code is 1.", None),
        "goes-on": (
            "\nsh -c 'echo boom >&2; exit 2'\nsh -c :",
            "",
            "boom\nA program ended with exit code 2.",
            2,
        ),
        "looks": ("sh -c 'exit 2'; $LASTEXITCODE", "", "", None),
        "listed": (
            "sh -c 'exit 3'; exit 5",
            "0,3",
            "The exit code is 5, but successExitCodes is 0, 3.",
            None,
        ),
        "any": ("sh -c 'exit 3'; exit 5", "*", "", None),
    }
    steps = [
        script(id, text, successExitCodes=codes, onError="tolerate")
        for id, (text, codes, *_) in cases.items()
    ]

    finished = run(chain(*steps))

    for id, (_, _, error, line) in cases.items():
        step = finished[id]
        assert (step.status, step.error, step.error_line) == ("Failed" if error else "Succeeded", error, line)
    assert finished["exits"].params == {"exitCode": 1}
