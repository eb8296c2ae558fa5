"""Values stay data wherever a template stands."""

import pytest

from executions.connectors.powershell.errors import RequestTooLarge
from executions.connectors.powershell.request import MOST_VALUE_CHARACTERS, Request
from workflows.definition.templates import Placeholder

AWKWARD = [
    "plain",
    "",
    " ",
    " two  words ",
    "it's",
    "’; throw 'ran'; ‘",
    '"; throw "ran"; "',
    "„typographic” “quotes‚‛",
    "$(throw 'ran')",
    "$env:PATH ${x} $$",
    "back`tick`n`",
    "one\ntwo\r\nthree\r",
    "\n'@\nthrow 'ran'\n\"@\n",
    "2024-01-02T03:04:05.000+01:00",
    "/Date(0)/",
    "007",
    "-Force",
    "#> # ; | & { } ( )",
    "\0\t\x1b\x85\u2028\uffff",
    "Grüße é 時 😀",
    "_x0041_ _X0041_ <a b='&amp;'>]]>" * 600,
    "{{v0}} ${global:__np0}",
]

# Each yields one string. In the second of a pair, @ stands for the value.
CONTEXTS = [
    ("{{v}}", "@"),
    ("{{v}}.ToString()", "@"),
    ("Show {{v}}", "@"),
    ("Show -Text:{{v}}", "@"),
    ("Show {{v}}.ToString()", "@"),
    (r"Show C:\t\{{v}}.txt", r"C:\t\@.txt"),
    (r"Show {{v}}\x", r"@\x"),
    ("Show {{v}}.log", "@.log"),
    ("Show {{v}}.*", "@.*"),
    ("Show {{v}}.{{v}}.gz", "@.@.gz"),
    ("Show {{v}}:8080", "@:8080"),
    ("Show -Dname={{v}}", "-Dname=@"),
    ("Show --name='it''s $a {{v}}'", "--name=it's $a @"),
    ("'{{v}}'", "@"),
    ("'it''s `n $a \"{{v}}” {{v}}'", "it's `n $a \"@” @"),
    ("‘a {{v}}’", "a @"),
    ('"a`t{{v}}: $(1 + 1)"', "a\t@: 2"),
    ('"${{v}}"', "$@"),
    ('@"\n"a" {{v}}\n"@', '"a" @'),
    ("@'\n$a `n\n{{v}}\n'@", "$a `n\n@"),
    ('"<$({{v}})>"', "<@>"),
    ("\"<$('a {{v}}')>\"", "<a @>"),
    ("<# {{v}} #> 'a' # '{{v}}", "a"),
    ("& { [CmdletBinding()] param($p = {{v}}) $p }", "@"),
    ("@{ key = {{v}} }.key", "@"),
]


@pytest.mark.parametrize(("context", "expected"), CONTEXTS)
def test_awkward_values_arrive_unchanged(run, context, expected):
    script = "function Show($Text) { if ($args) { throw 'split' }; $Text }\n" + "\n".join(
        f"$r{index} = {context.replace('{{v}}', '{{v%d}}' % index)}"  # noqa: UP031 - braces everywhere
        for index in range(len(AWKWARD))
    )

    reply = run(script, {f"v{index}": value for index, value in enumerate(AWKWARD)})

    assert reply.error == ""
    assert reply.captured.variables == {
        f"r{i}": expected.replace("@", value) for i, value in enumerate(AWKWARD)
    }


def test_a_program_gets_a_value_as_one_argument(run):
    assert run("printf '[%s]' {{v}} -o={{v}}", {"v": "a b; $(c)"}).output == "[a b; $(c)][-o=a b; $(c)]"


def test_typed_values_keep_their_type_in_code(run):
    values = {"no": False, "n": 41, "big": 2**70, "half": 0.5, "none": None}

    reply = run("if ({{no}}) { 'wrong' }; {{n}} + 1; {{big}} + 1; {{half}} * 3; $null -eq {{none}}", values)

    assert reply.output.split() == ["42", str(2**70 + 1), "1.5", "True"]


def test_json_becomes_objects_whose_strings_stay_strings(run):
    data = {"rows": [{"at": "2024-01-02T03:04:05Z"}], "none": [], "odd": {"a": 1, "A": 2, "": 3}}

    reply = run(
        "$d = {{v}}; $d.rows[0].at; $d.none.Count; $d.odd['A']; Write-Output {{v}}.rows.Count", {"v": data}
    )

    assert reply.output.split() == ["2024-01-02T03:04:05Z", "0", "2", "1"]


@pytest.mark.parametrize(
    ("script", "value", "output"),
    [
        ("& { param($a) $a.name\n} {{v}}", {"name": "$(1) 'x'"}, "$(1) 'x'"),
        ("& { param($a) $a.Count\n} {{v}}", [], "0"),
        ("& { param($a) $a; '{{v}}'\n} {{v}}", [1], "1\n[1]"),
    ],
)
def test_data_as_a_blocks_last_argument_arrives_like_any_other(run, script, value, output):
    reply = run(script, {"v": value})

    assert (reply.output, reply.error, reply.captured.variables) == (output, "", {})


def test_typed_values_are_json_text_in_strings(run):
    reply = run("\"{{list}} {{yes}}\"; '{{list}}'; Write-Output {{yes}}.log", {"list": [1, "a"], "yes": True})

    assert reply.output == '[1,"a"] true\n[1,"a"]\ntrue.log'


def test_line_numbers_are_the_authors(run):
    script = "$a = {{v}}\n$b = 'x\n{{v}}'\n$c = @'\r\n{{v}}\r\n'@\nthrow 'here'"

    assert run(script, {"v": "1\n2\n3"}).line == 7


@pytest.mark.parametrize("statement", ["Get-{{v}}", '"`{{v}}"', "function {{v}} { }", "1 {{v}} 2"])
def test_a_template_that_cannot_be_data_refuses_the_script(run, statement):
    reply = run(f"'never'\n{statement}", {"v": "Date"})

    assert (reply.refused, reply.output) == (True, "")
    assert reply.line == 2
    assert "__np" not in reply.error


def test_the_call_operator_takes_a_value_as_a_name_only(run):
    assert run("& {{v}} 'a'", {"v": "Write-Output"}).output == "a"
    assert "is not recognized" in run("& {{v}}", {"v": "Write-Output a"}).error


@pytest.mark.parametrize(
    "script",
    [
        "1 | ForEach-Object -Parallel { {{v}} + '/{{v}}' }",
        'Start-Job { "{{v}}/{{v}}" } | Receive-Job -Wait -AutoRemoveJob',
        '$block = { "{{v}}/{{v}}" }; 1 | ForEach-Object -Parallel $block',
        'Invoke-Command { "{{v}}/{{v}}" }',
    ],
)
def test_a_block_written_into_its_command_sees_the_value(run, script):
    assert run(script, {"v": "it's"}).output == "it's/it's"


def test_json_at_the_depth_limit_arrives_and_deeper_json_is_refused(run):
    data = "leaf"
    for _ in range(40):
        data = {"a": data}

    assert run("{{v}}" + ".a" * 40, {"v": data}).output == "leaf"
    assert run("$same = {{v}}", {"v": data}).captured.variables == {"same": data}
    assert "40 levels" in run("{{v}}", {"v": [data]}).error


def test_values_past_the_limit_are_refused():
    with pytest.raises(RequestTooLarge, match="limit of 67,108,864 characters"):
        Request("{{v}}", 1000, [Placeholder(0, 5, "x" * (MOST_VALUE_CHARACTERS + 1))])
