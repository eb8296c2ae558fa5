import re

import pytest

from executions.activities.windows.script.variables import EarlierStep, Unreadable, declared_inputs, injected
from workflows.definition.values import StepResult


def step(*names, output="", republishes=False, **params):
    return EarlierStep(names, StepResult(True, output, params=params), republishes)


def test_inputs_globals_and_params_get_short_names():
    params, variables = injected("$A + $b + $c", {"a": "1"}, {"B": "2"}, [step("s", c="3")])

    assert params == {"a": "1", "B": "2", "c": "3"}
    assert sorted(variables) == ["B", "a", "c"]


def test_a_name_with_two_sources_is_bound_to_neither():
    assert injected("$name = 2; $name", {"Name": "1"}, {}, [step("s", name="1")]) == ({}, [])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("$name", "$name, but that name is ambiguous. Write {{manual.Name}} or {{s.param.name}}"),
        ("$Params['name']", "ambiguous"),
        ("$name = $name -eq 'true'", "ambiguous"),
        ("if (-not $name) { $name = 'x' }", "ambiguous"),
        ("$password", "no short name. Write {{manual.password}}"),
        ("$site", "the global of that name is gone"),
        ("$huge", f"the number {2**100}"),
        ("$process", "is not data"),
        ('$Params["w.param.process"]', "is not data"),
    ],
)
def test_reading_a_name_that_cannot_be_given_fails(script, message):
    withholding = EarlierStep(("w",), StepResult(True, withheld={"process": "it is not data"}), False)
    given = {"Name": "1", "password": "p", "huge": 2**100}, {}, [step("s", name="1"), withholding]

    with pytest.raises(Unreadable, match=re.escape(message)):
        injected(script, *given, lambda: ["site"])
    assert injected(f"$unknown # {script}", *given, lambda: ["site"]) == ({}, [])


def test_only_the_param_block_that_begins_a_script_takes_inputs():
    inputs = {"dryRun": True, "blank": None, "other": 1}

    assert declared_inputs("[CmdletBinding()]\nParam([switch]$DryRun, $Blank = 2)", inputs) == {
        "dryRun": True
    }
    assert declared_inputs("function f($other) { }; & { param($dryRun) }", inputs) == {}


def test_triggers_and_junctions_are_no_second_source():
    steps = [
        step("t", republishes=True, a="1", blank=""),
        step("s", b="2"),
        step("j", republishes=True, b="2"),
    ]

    assert injected("$a $b $blank", {"a": "1"}, {}, steps)[0] == {"a": "1", "b": "2", "blank": ""}


def test_a_credential_is_reached_only_by_its_full_name():
    script = "$Params['login.param.Token']"

    found = injected(script, {"password": "p"}, {}, [step("s1", "login", Token="t")])

    assert found == ({"login.param.Token": "t"}, [])


@pytest.mark.parametrize(
    "script",
    [
        "$wanted",
        "$Params['wanted']",
        "$Params.wanted",
        "$Params.ContainsKey('wanted')",
        "$params = @{ Path = $wanted }\nGet-Item @params",
    ],
)
def test_what_the_script_does_not_name_stays_behind(script):
    steps = [step("s", output="large", wanted="1", other="2")]

    assert injected(script, {}, {"key": "secret"}, steps)[0] == {"wanted": "1"}


@pytest.mark.parametrize("script", ["$Params[$key]", '$Params["s.$field"]', "$Params.Keys", "Show $Params"])
def test_a_computed_key_finds_everything(script):
    params, _ = injected(script, {"not-a-name": "0"}, {}, [step("s", output="o", a="1")])

    assert params == {"a": "1", "s.output": "o", "s.param.a": "1"}


@pytest.mark.parametrize("script", ["Get-Variable $which", ". ./library.ps1"])
def test_code_that_cannot_be_seen_gets_every_short_name(script):
    assert injected(script, {}, {}, [step("s", output="large", a="1")]) == ({"a": "1"}, ["a"])
