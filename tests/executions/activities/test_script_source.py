"""What is read from a script's text, and from the workflow around it."""

import pytest

from executions.activities.windows.script.readers import Reads, reads_of
from executions.activities.windows.script.source import read_source
from tests.support.definitions import chain, node
from workflows.definition.structure import read_graph


@pytest.mark.parametrize(
    "script",
    [
        "$A; $Host; $_; $env:PATH; $true; $ErrorActionPreference",
        '${global:a}; "`$b"',
        "\"it's $a = 1\"; '$b'; # $c\n<# $d\n#>",
        '"$(Get-Item \'$b\' "#$a") # \'"; ‘$c’',
        "@'\n$b ' \n'@\n@\"\n\" '$a'\n\"@",
        "Get-Item c#d @a",
        "{{s.json['#\\''] ?? \"$b\"}}; $a",
        "$b, [int]$c = $a; $d += 1; $e++; $script:f = $b + $c + $d + $e + $f",
        "$a.b = 1; $a[0] = 1; $a -in 1",
        "foreach ($b in $a) { $b }; [int]::TryParse('1', [ref]$c); $c",
        "param([Parameter()][string]$b, $c = $a) function f($d, $e) { $b, $c, $d, $e }",
        "Get-Item -OutVariable b -ev +c; Set-Variable -Scope 1 -Name 'd' 1; $a, $b, $c, $d",
        "class K { $b; [void] m($c) { $c } }; Start-Job { $using:a }",
    ],
)
def test_short_names_are_those_read_in_code_and_never_assigned(script):
    assert read_source(script).short_names == {"a"}


@pytest.mark.parametrize(
    ("kind", "config", "variables", "items"),
    [
        ("log", {"message": "{{s.output}} {{other.items}}"}, set(), False),
        ("log", {"message": "{{s.param.Rows}} {{S.items[0]}}"}, {"rows"}, True),
        ("runScript", {"script": "$rows.Count"}, {"rows"}, False),
        ("runScript", {"script": "$Params[$key]"}, None, False),
        ("transform", {"expression": "$count(s.items) * s.param.rows"}, {"rows"}, True),
        ("transform", {"expression": "s.param"}, None, False),
        ("transform", {"expression": "s[success].items"}, None, True),
        ("decision", {"cases": [{"condition": {"left": {"stepId": "s", "field": "items"}}}]}, set(), True),
    ],
)
def test_only_what_something_else_mentions_counts_as_read(kind, config, variables, items):
    graph = read_graph(chain(node("s", "runScript", {"script": "$rows = $own"}), node("r", kind, config)))

    assert reads_of(graph.node("s"), graph) == Reads(variables, items)
