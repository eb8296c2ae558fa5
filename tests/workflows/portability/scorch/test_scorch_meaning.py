"""Translated runbooks run on the real engine, and do what they did in SCOrch."""

import pytest

from executions.states import Status
from tests.support.engine import run, set_global
from tests.support.scorch import (
    Translated,
    activity,
    data,
    ends,
    event,
    given,
    guid,
    link,
    returns,
    script,
    start,
    var,
    when,
)

pytestmark = pytest.mark.django_db(transaction=True)


def ran(finished, prefix=""):
    return {
        name
        for name, status in finished.statuses.items()
        if status == Status.SUCCEEDED and name.startswith(prefix)
    }


def test_text_filters_ignore_case_and_take_values_as_they_are():
    cases = [
        ("equals", "a.b (ÄX)", True),
        ("equals", "A.B", False),
        ("equals", "A?B (äx)", False),
        ("doesnotequal", "a.b (äx)", False),
        ("doesnotequal", "other", True),
        ("contains", "(ä", True),
        ("contains", ".*", False),
        ("doesnotcontain", "B (", False),
        ("startswith", "a.", True),
        ("endswith", "X)", True),
        ("endswith", "a", False),
        ("matchespattern", r"^a\.b", True),
        ("doesnotmatchpattern", "^a.b", False),
        ("equals", given("same"), True),
        ("doesnotequal", given("same"), False),
        ("contains", given("wild"), False),
        ("startswith", f"[Left('{given('same')}',3)]", True),
        ("endswith", f"[Right('{given('same')}',2)]", True),
    ]
    objects = [start("text", "same", "wild", "number")]
    for at, (operator, value, _) in enumerate(cases):
        objects += [
            event(f"case{at}"),
            link("Start", f"case{at}", when("Start", guid("text"), operator, value)),
        ]
    objects += [
        event("case more"),
        link("Start", "case more", when("Start", guid("number"), "isgreaterthan", "9")),
    ]

    finished = run(
        Translated(*objects).definition,
        {"text": "A.B (äx)", "same": "a.b (ÄX)", "wild": ".*", "number": "10"},
    )

    assert ran(finished, "case") == {f"case{at}" for at, case in enumerate(cases) if case[2]} | {"case_more"}


def test_functions_become_one_transform():
    text = given("text")
    expected = {
        "[Field('a;b',';',2)]": "b",
        f"<[Field('{text}',';',3)]>": "<it's>",
        f"[Field({text},';',9)][Field({text},';',0)]": "",
        f"[Upper(Field('{text}', ';', 1))] [Lower('AB')]": "ONE ab",
        "[Left('abcdef',2)]|[Right('abcdef',2)]|[Right('ab',9)]|[Mid('abcdef',2,3)]": "ab|ef|ab|bcd",
        "[Instr('abc','c')] [Instr('abc','x')] [Len(Right(Upper('abc'),2))]": "3 0 2",
        "[Trim(' a  b ')]|[LTrim(' a ')]|[RTrim(' a ')]": "a  b|a | a",
        f"[Sum(1,{given('n')},3)] [Diff(9,2)] [Mult(Sum(1,1),2.5)] [Div(9,2)]": "11 7 5 4.5",
        f"[Upper('{var('Site name')}')]": "GRAZ",
        "[field('a',';',1)] [ValidateLength(1,2)]": "[field('a',';',1)] [ValidateLength(1,2)]",
        "{{start.output}} stays": "{{start.output}} stays",
    }
    values = {f"v{at}": written for at, written in enumerate(expected)}
    translated = Translated(
        start("text", "n"), returns("End", values), link("Start", "End"), variables={"Site name": ""}
    )
    set_global("Site_name", "Graz")

    finished = run(translated.definition, {"text": "one;two;it's", "n": "007"})

    assert list(finished.returned.values()) == list(expected.values())
    assert set(finished.steps) == {"start", "end_values", "end"}


def test_a_handled_failure_goes_on_and_what_was_not_published_is_empty():
    translated = Translated(
        start("xml"),
        activity("Query", "Query XML", XmlBlock=given("xml"), XmlTag="/a"),
        event("Plain"),
        event("Always"),
        returns("Handler", {"got": data("Query", "queryResult"), "why": data("Query", "ErrorSummary.Text")}),
        link("Start", "Query"),
        link("Query", "Plain"),
        link("Query", "Always", ends("Query", "success#warning#failed")),
        link("Query", "Handler", ends("Query", "warning#failed")),
    )

    finished = run(translated.definition, {"xml": "<a"})

    assert (finished.status, finished.execution.outcome) == (Status.SUCCEEDED, "partial")
    assert (finished["plain"].status, finished["always"].status) == (Status.SKIPPED, Status.SUCCEEDED)
    assert finished.returned["got"] == ""
    assert "not valid XML" in finished.returned["why"]


def test_comparisons_branch_and_their_branches_meet_again():
    def compare(name, option, other="", **more):
        properties = {
            "StringToCompare": given("text"),
            "StringTestOption": option,
            "StringToCompareTo": other,
        }
        result = "Compare.CompareResult"
        return [
            activity(name, "Compare Values", **properties, **more),
            *(event(f"{name} {word}") for word in ("yes", "no", "after")),
            link("Start", name),
            link(name, f"{name} yes", when(name, result, "equals", "True")),
            link(
                name, f"{name} no", when(name, result, "equals", "false"), ends(name, "failed"), WaitDelay=0
            ),
            link(f"{name} yes", f"{name} after"),
            link(f"{name} no", f"{name} after"),
        ]

    translated = Translated(
        start("text", "other"),
        *compare("equal", 2, "web[1]"),
        *compare("exact", 2, "web[1]", CaseSensitive=1),
        *compare("computed", 2, given("other")),
        *compare("wild", 7, "w?b*"),
        *compare("empty", 9),
    )

    finished = run(translated.definition, {"text": "Web[1]", "other": "WEB[1]"})

    taken = {name for name in ran(finished) if name.endswith(("yes", "no"))}
    assert taken == {"equal_yes", "exact_no", "computed_yes", "wild_yes", "empty_no"}
    assert sum(name.endswith("after") for name in ran(finished)) == 5


def test_a_script_gets_its_values_as_data_and_publishes_by_name():
    body = f"""# Reads {given("text")}
$single = '<{given("text")}>'
$double = "[Upper('{given("text")}')]"
$exitCode = 'mine'
if ($false) {{ $never = 1 }}"""
    published = {"One (raw)?": "single", "Two": "double", "Code": "exitCode", "Unset": "never"}
    translated = Translated(
        start("text"),
        script("Work", body, published),
        script(
            "List", "$rows = 1, 2, 3", {"Rows": "rows"}, collection=True, Flatten="TRUE", FlatCustomSep="'"
        ),
        returns("End", {name: data("Work", name) for name in published} | {"Rows": data("List", "Rows")}),
        link("Start", "Work"),
        link("Work", "List"),
        link("List", "End"),
    )
    text = """it's "$(throw)" `n"""

    finished = run(translated.definition, {"text": text})

    assert finished.returned == {
        "One_raw": f"<{text}>",
        "Two": text.upper(),
        "Code": "mine",
        "Unset": "",
        "Rows": "1'2'3",
    }


def test_a_script_of_any_shape_publishes_its_variable():
    cases = [
        ("x", "$x = 'earlier'", "earlier"),
        ("x", "if ($false) {\n$x = 1\n}", ""),
        ("x", "if ($true) { return }\n$x = 1", ""),
        ("x", "# $x = 1", ""),
        ("x", "[CmdletBinding()]\nparam($a = 1)\nif ($a) { $x = $a } # set", "1"),
        ("x", "begin { }\nprocess { $x = 1 }", "1"),
        ("x", "using namespace System.IO\nif ($false) { $x = [Path]::GetTempPath() }", ""),
        ("rows", "$rows = 1, 2\nreturn", "1,2"),
        ("rows", "$rows = 1, 2\nexit", "1,2"),
        ("x", "$x = $true", "True"),
        ("x", "$x = 'a', 'b'", "a b"),
        ("x", "$x = 7\nexit 3", "7"),
        ("params", "$params = 'mine'", "mine"),
        ("exitCode", "$x = 1", ""),
    ]
    objects, last = [start()], "Start"
    for at, (variable, body, _) in enumerate(cases):
        step = script(f"s{at}", body, {"Out": variable}, collection=variable == "rows", Flatten="TRUE")
        objects += [step, link(last, last := f"s{at}")]
    end = returns("End", {f"v{at}": data(f"s{at}", "Out") for at in range(len(cases))})

    finished = run(Translated(*objects, end, link(last, "End")).definition)

    assert finished.execution.error_message == ""
    assert list(finished.returned.values()) == [expected for *_, expected in cases]


@pytest.mark.parametrize(("xml", "expected"), [("<a/>", Status.SUCCEEDED), ("<a", Status.SKIPPED)])
def test_a_junction_goes_on_only_if_no_branch_failed(xml, expected):
    translated = Translated(
        start(),
        event("Fine"),
        activity("Query", "Query XML", XmlBlock=xml, XmlTag="/a"),
        activity("Both", "Junction"),
        event("After"),
        *(link(*pair) for name in ("Fine", "Query") for pair in (("Start", name), (name, "Both"))),
        link("Both", "After"),
    )

    assert run(translated.definition)["after"].status == expected


def test_a_query_gets_its_values_as_parameters():
    query = f"SELECT 'it''s {given('text')}%' AS a, 'plain' AS b -- {given('text')}"
    translated = Translated(
        start("text"),
        activity("Ask", "Query Database", Query=query, DatabaseType=3, ServerName="db", InitialCatalog="x"),
        link("Start", "Ask"),
    )
    translated["ask"]["config"] |= {"provider": "sqlite", "dataSource": ":memory:", "server": ""}

    params = run(translated.definition, {"text": "'; DROP TABLE x --"})["ask"].params

    assert (params["a"], params["b"]) == ("it's '; DROP TABLE x --%", "plain")
