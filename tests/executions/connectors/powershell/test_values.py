"""Typed values into and out of a script."""

from decimal import Decimal

import pytest

from executions.connectors.powershell.captured import Capture
from workflows.definition.values import MISSING, WITHHELD_ITEMS, compact

GIVEN = {
    "$true": True,
    "$null": None,
    "'007'": "007",
    "1790000000000000002": 1790000000000000002,
    "[uint64]::MaxValue": 2**64 - 1,
    "[bigint]::Pow(10, 40) + 1": 10**40 + 1,
    "12345678901234567.89d": Decimal("12345678901234567.89"),
    "0.1": Decimal("0.1"),
    "1e-7": Decimal("0.0000001"),
    "@()": [],
    "@('one')": ["one"],
    "@($null)": [None],
    "@(, @(, 1))": [[1]],
    '\'PC one\', "a`n`0\\`""': ["PC one", 'a\n\0\\"'],
    "@{}": {},
    "@{ Keys = 1 }": {"Keys": 1},
    "@{ 5 = @() }": {"5": []},
    "[ordered]@{ 'a\"' = 1; Count = @{ Values = $false } }": {'a"': 1, "Count": {"Values": False}},
    "[pscustomobject]@{ n = 1; none = [pscustomobject]@{} }": {"n": 1, "none": {}},
    "[Pc]::new()": {"Name": "a", "Cores": 2},
    "@{ a = 1 }.GetEnumerator() | % { $_ }": {"Key": "a", "Value": 1},
    "[Collections.Generic.HashSet[int]]::new([int[]]3)": [3],
    "[datetime]::new(2026, 3, 4, 5, 6, 7, [DateTimeKind]::Utc)": "2026-03-04T05:06:07+00:00",
    "[DateTimeOffset]'2026-03-04T05:06:07.25+02:00'": "2026-03-04T05:06:07.25+02:00",
    "[datetime]::MinValue": "0001-01-01T00:00:00+00:00",
    "[DayOfWeek]::Monday": "Monday",
    "[Management.Automation.PSSerializer] | % { $_::Deserialize($_::Serialize([DayOfWeek]1)) }": "Monday",
    "[guid]::Empty": "00000000-0000-0000-0000-000000000000",
    "[version]'1.10'": "1.10",
    "[timespan]'1:02:03'": "01:02:03",
    "[uri]'http://a.test/b'": "http://a.test/b",
    "Get-Item /": "/",
    "[ipaddress]'10.0.0.1'": "10.0.0.1",
    "[char]'x'": "x",
}


def test_variables_keep_their_type_whatever_the_culture(run):
    lines = [
        "class Pc { $Name = 'a'; $Cores = 2 }",
        "Set-StrictMode -Version Latest",
        "[cultureinfo]::CurrentCulture = [cultureinfo]::InvariantCulture.Clone()",
        "[cultureinfo]::CurrentCulture.NumberFormat.NumberDecimalSeparator = ','",
        *(f"$v{at} = {code}" for at, code in enumerate(GIVEN)),
        "$t = [Data.DataTable]::new(); $null = $t.Columns.Add('c'), $t.Rows.Add([DBNull]::Value)",
    ]

    reply = run("\n".join(lines))

    assert (reply.error, reply.captured.withheld) == ("", {})
    assert reply.captured.variables.pop("t") == [{"c": None}]
    got = {code: compact(reply.captured.variables[f"v{at}"]) for at, code in enumerate(GIVEN)}
    assert got == {code: compact(value) for code, value in GIVEN.items()}


def test_values_come_back_as_they_were_sent(run):
    values = [
        *(True, False, None, 0, -1, 2**63, -(2**95), "", "2026-01-02T03:04:05Z", "$(1) '\"\\ \0 😀"),
        *map(Decimal, ("1.50", "0.00", "1234567890.123456789012", "1e-28", "1.5e300", "-1e-200")),
        *([], [[]], [None], [False], {}, {"": {"": [2]}}, {"Count": 1, "Length": None, "ToString": 0}),
    ]
    named = {f"v{at}": value for at, value in enumerate([*values, values])}
    script = "\n".join(f"$t{name} = {{{{{name}}}}}; $s{name} = ${name}" for name in named)

    reply = run(script, named, params=named, variables=list(named))

    assert reply.error == ""
    expected = {way + name: value for name, value in named.items() for way in "st"}
    assert {name: compact(value) for name, value in reply.captured.variables.items()} == {
        name: compact(value) for name, value in expected.items()
    }


@pytest.mark.parametrize("number", [2**96, Decimal("0.1234567890123456789012345678901")])
def test_a_number_that_powershell_would_round_is_refused_except_as_text(run, number):
    reply = run("'never'\n{{v}}", {"v": [number]})

    assert (reply.refused, reply.output, reply.line) == (True, "", 2)
    assert f"{{{{v}}}} holds the number {number}" in reply.error
    assert run("'{{v}}'; \"{{v}}\"", {"v": number}).output == f"{number}\n{number}"


def test_what_cannot_be_published_is_withheld_with_its_reason(run):
    reasons = {
        "$process = Get-Process -Id $PID": "System.Diagnostics.Process, which is not data",
        "$lazy = [IO.Directory]::EnumerateFiles($PSHOME)": "not data",
        "$circle = @{}; $circle.self = $circle": "contains itself",
        "$nan = 1, [double]::NaN": "NaN",
        "$twice = @{ 1 = 1 } + @{ '1' = 2 }": "two keys",
        "$secure = [securestring]::new()": "never published",
        "$login = @{ c = [pscredential]::new('a', $secure) }": "never published",
        "$long = 'x' * 2MB": "limit of 1 MiB",
        "$wide = '時' * 500000": "limit of 1 MiB",
        "$bytes = [byte[]]::new(50MB)": "1,000,000 values",
        "$unread = 1..5000": "nothing in that version",
    }
    read = ["long", "wide", "bytes", "many"]

    reply = run("\n".join([*reasons, "$many = 1..5000"]), limit=2**20, capture=Capture(read))

    assert (reply.error, reply.overflow, reply.captured.variables) == ("", "", {"many": list(range(1, 5001))})
    for code, reason in reasons.items():
        assert reason in reply.captured.withheld[code.split()[0][1:]]


@pytest.mark.parametrize(
    ("script", "items"),
    [
        ("", []),
        ("'one'", ["one"]),
        ("$h = @{ n = 1 }; $h; $h.n = 2; $h; $null; , @(1)", [{"n": 1}, {"n": 2}, None, [1]]),
    ],
)
def test_items_are_always_a_list_of_what_was_emitted(run, script, items):
    assert run(script, capture=Capture(items=True)).captured.items == items


def test_items_are_whole_or_withheld_and_captured_only_on_request(run):
    captured = run("1; Get-Process -Id $PID", capture=Capture(items=True)).captured

    assert captured.items is MISSING
    assert "Select-Object" in captured.withheld[WITHHELD_ITEMS]
    assert run("1").captured.items is MISSING


# `@` is the value. Each holds for exactly the listed ones of true, false and null.
COMPARISONS = {
    "@": "T",
    "-not @": "FN",
    "@ -eq $true": "T",
    "@ -eq $false": "F",
    "$null -eq @": "N",
    "@ -is [bool]": "TF",
    "@ -eq 'false'": "F",
    "@ -eq 'True'": "T",
    "@ -ceq 'true'": "T",
    "@ -ne 'false'": "TN",
    "@ -eq 'no'": "",
    "@ -ne ''": "TF",
    "'' -eq @": "N",
    '"false" -eq @': "F",
    "@ -eq $word": "F",
    "@ -in 'false', ''": "FN",
    "@ -notin 'true'": "FN",
    "'', 'true' -contains @": "TN",
    "@ -eq 'false' -eq $true": "F",
    "$true -eq (@ -ne\n'')": "TF",
    "\"$(@ -eq 'false')\" -eq 'true'": "F",
    "$(switch (@) { 'false' { 1 } })": "F",
    "$(switch (@) { 'true' { 1 } '' { 1 } })": "TN",
    "$(switch (@) { { $_ -eq 'false' } { 1 } })": "F",
    "$($second = @; $third = $second; $third -eq 'false')": "F",
    "$($other = @; $other -ne '')": "TF",
    "$($table = @{ key = @ }; $table.key -eq 'false')": "F",
    "$(foreach ($each in , @) { $each -eq '' })": "N",
    "$(, @ | ForEach-Object { $_ -eq 'false' })": "F",
    "$(Test-Off 1 @)": "F",
    "$(Test-Off -Flag @)": "F",
    "$(& { param($given) $given -eq 'false' } @)": "F",
    "$($block = { param($held) $held -eq 'false' }; & $block @)": "F",
    "$(function Test-Piped { param([Parameter(ValueFromPipeline)]$P) $P -eq 'false' }; @ | Test-Piped)": "F",
    "$($list = [Collections.ArrayList]::new(); $null = $list.Add(@); $list[0] -ne '')": "TF",
    "(New-Object psobject -Property @{ key = @ }).key -eq 'false'": "F",
    "(1 | ForEach-Object { @{ key = @ } }).key -ne ''": "TF",
    "@{ key = @ }.GetEnumerator() | Where-Object { $_.Value -eq 'false' }": "F",
    "@{ key = @ } | Where-Object key -eq 'false'": "F",
    "@{ key = @ } | ? -Property key -NE `\n -Value ''": "TF",
    "@{ key = @ } | where key -in false, ''": "FN",
    "@{ key = @ } | ? key -cnotin 'true'": "FN",
    "(@{ key = '', 'true' } | ? key -contains @) -ne $null": "TN",
}


@pytest.mark.parametrize("written", ["{{v}}", "$v", "$Params['v']", "{{row}}.flag"])
def test_a_passed_boolean_or_null_is_typed_and_still_compares_with_its_text(run, written):
    script = (
        "Set-StrictMode -Version 2; $word = 'false'; function Test-Off($First, $Flag) { $Flag -eq 'false' }\n"
    )
    script += "\n".join(
        f"if ({test.replace('@{', '#').replace('@', written).replace('#', '@{')}) {{ {at} }}"
        for at, test in enumerate(COMPARISONS)
    )

    for letter, value in {"T": True, "F": False, "N": None}.items():
        reply = run(script, {"v": value, "row": {"flag": value}}, params={"v": value}, variables=["v"])

        assert reply.error == ""
        held = [list(COMPARISONS)[int(at)] for at in reply.output.split()]
        assert held == [test for test, letters in COMPARISONS.items() if letter in letters], value


def test_the_scripts_own_values_and_lists_keep_powershells_rules(run):
    reply = run(
        "$flag = {{v}}; $own = $true; $own -eq 'false'; $unset -ne ''; ({{list}} -ne 1) -join '+'\n"
        "({{list}} -eq 5).Count; {{zero}} -eq ''; {{zero}} -eq '0.0'\n"
        "1 | ForEach-Object -Parallel { $using:flag -eq 'false' }\nthrow 'here'",
        {"v": True, "list": [0, 1, 2], "zero": 0},
    )

    assert reply.output.split() == ["True", "True", "0+2", "0", "False", "True", "False"]
    assert reply.line == 4


def test_lists_arrive_as_arrays(run):
    row = {"Count": [[], ["abc"]], "odd": {"": ["abc"]}}

    reply = run(
        "$names.Length; [string]::Join(',', {{names}}); '{0}-{1}' -f $names\n"
        "$row = {{row}}; $row.Count[0].Length; $row.Count[1].Length; $row.odd[''].Length",
        {"names": ["ab", "cde"], "row": row},
        params={"names": ["ab", "cde"]},
        variables=["names"],
    )

    assert (reply.output.split(), reply.error) == (["2", "ab,cde", "ab-cde", "0", "1", "1"], "")


def test_the_scripts_param_block_gets_the_inputs_that_it_names(run):
    reply = run(
        "[CmdletBinding()] param([switch]$DryRun, [Parameter(Mandatory)][int]$N, $Other = 'own', $On,\n"
        '$Site = "at-{{site}}")\n"$DryRun $N $Other $Site $($On -eq \'false\')"',
        {"site": "Graz"},
        inputs={"dryrun": True, "n": 9, "site": "Graz", "on": True},
    )

    assert (reply.output, reply.error) == ("True 9 own at-Graz False", "")


def test_the_code_given_to_set_should_exit_is_the_scripts_own(run):
    reply = run("sh -c 'exit 3'; $Host.SetShouldExit($LASTEXITCODE); '$Host.SetShouldExit(1)'")

    assert (reply.output, reply.exit_code, reply.is_programs_code) == ("$Host.SetShouldExit(1)", 3, False)
    assert run("$host.SetShouldExit(4); exit").exit_code == 4


def test_a_formatted_table_is_its_text(run):
    reply = run("1; [pscustomobject]@{ Name = 'a'; Free = 20 } | Format-Table; 'b' | Format-List; 2")

    assert (reply.output, reply.error) == ("1\nName Free\n---- ----\na      20\nb\n2", "")


def test_a_comparison_leaves_the_last_commands_success_alone(run):
    reply = run(
        "sh -c 'exit 1'; {{v}} -eq 'true' -and -not $?\n"
        "sh -c 'exit 1'; if ({{v}} -in 'false', 'no') { }; $?\n"
        "sh -c :; if ({{v}} -ne '') { }; $?; $Error.Count",
        {"v": True},
    )

    assert (reply.output.split(), reply.error) == (["True", "False", "True", "0"], "")


def test_a_passed_value_is_published_only_if_it_is_assigned(run):
    params = {"read": True, "none": None, "row": {"a": 1}, "n": 5, "same": True, "blank": None}

    reply = run("if ($read) { $same = $true }; $blank = $null", params=params, variables=list(params))

    assert reply.captured.variables == {"blank": None, "same": True}


def test_every_value_of_a_secret_variable_is_reported(run):
    reply = run(
        "foreach ($n in 1, 2) { $password = \"loop-$n\" }; $password += '!'; $password = $null\n"
        "function f { [string]$token = sh -c 'echo inner; exit 1'; $? }; f\n"
        "function g($token) {$token = 'set'}; g 'given'; foreach ($pin in 'p1', 'p2') {}\n"
        "class K { [void] m([string]$pin) { $null = 1 } }; [K]::new().m('method')\n"
        "$user, $pin = 'a', 'second'; $pin = 1\n"
        "$splat = @{ c = [securestring]::new(); b = @{ Password = 'beside' } }",
        capture=Capture((), secrets=["password", "token", "pin"]),
    )

    assert (reply.output, reply.error) == ("False", "")
    assert reply.captured.secrets == {
        *("loop-1", "loop-2", "loop-2!", "inner", "set", "given", "p1", "p2", "method", "second", "beside")
    }
