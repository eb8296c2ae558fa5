import json
from datetime import UTC, datetime

import pytest

from executions.connectors.queries import jsonata_syntax
from executions.connectors.queries.dates import Dates
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonata_query import evaluate
from tests.support.data_steps import problems_of, side_by_side
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import run, set_global
from workflows.definition.business_days import BusinessDays
from workflows.definition.validation import validate
from workflows.models.calendar import Calendar


def value_of(expression, **document):
    dates = Dates(
        datetime(2026, 12, 23, 23, 30, tzinfo=UTC), "Europe/Vienna", "AT", {"AT": BusinessDays("AT")}
    )
    return evaluate(expression, document, dates, 2**20).data


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("$addBusinessDays('2026-12-23', 5)", "2026-12-31"),
        ("[5, 12].$addBusinessDays('2026-12-22T23:30:00Z', $)", ["2026-12-31", "2027-01-13"]),
        ("$businessDaysBetween('2026-12-23', '2026-12-31 23:59:00')", 5),
        ("$isBusinessDay('2026-12-25')", False),
        ("[$today(), $today('UTC'), $localDate($millis())]", ["2026-12-24", "2026-12-23", "2026-12-24"]),
        (
            "[$now(), $now('[Y]'), $eval('$now()')]",
            ["2026-12-23T23:30:00.000Z", "2026", "2026-12-23T23:30:00.000Z"],
        ),
        ("{'a': $addBusinessDays(null, 1), 'b': $addBusinessDays(nothing, 1)}", {"a": None}),
    ],
)
def test_dates_follow_the_calendar_the_zone_and_the_step_s_clock(expression, expected):
    assert value_of(expression) == expected


@pytest.mark.parametrize(
    ("test", "ids"),
    [
        ("ok = 'False'", [1]),
        ("'false' != ok", [2]),
        ("ok in ['True']", [2]),
        ("id = '2'", [2]),
        ("id = '02'", []),
        ("ok = '0' or ok = 0 or ok = ''", []),
        ("note != ''", []),
        ("note = null", [1]),
    ],
)
def test_a_value_inside_json_equals_its_text(test, ids):
    rows = [{"id": 1, "ok": False, "note": None}, {"id": 2, "ok": True, "note": ""}]

    assert value_of(f"[loop.json[{test}].id]", loop={"json": rows}) == ids


def test_lists_and_nulls_pass_unchanged():
    for rows in ([], [{"id": 1}], [None, 1]):
        assert value_of("a.json", a={"json": rows}) == rows
    assert value_of("a.$string($)", a=[None, 1]) == ["null", "1"]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("1 +\n* 2 )", r"line 2, column \d"),
        ("$error('No Deal field')", "^No Deal field$"),
        ("$addBusinessDays('24.12.2026', 1)", "'24.12.2026' is not a date"),
        ("$addBusinessDays('2026-12-24', '1')", r"Argument 2 of function \$addBusinessDays"),
        ("$addBusinessDays('2026-12-24', 1e9)", "more than a century"),
        ("$today('Mars')", "not a time zone"),
        ("($f := function($n) { 1 + $f($n) }; $f(1))", "limit of 500 levels"),
        ("$count([1..9999999])", "limit of 1,000,000 items"),
        ("$pad('', 2000000)", "limit of 1 MiB"),
        ("$contains($pad('', 60, 'a') & '!', /(a|aa)+$/)", "regular expression ran past"),
        ("$sum", "is no data"),
        ("1 / 0", "division by zero"),
    ],
)
def test_errors_name_cause_and_limit(expression, words, monkeypatch):
    monkeypatch.setattr(jsonata_syntax, "REGEX_SECONDS", 0.05)

    with pytest.raises(QueryError, match=words):
        value_of(expression)


def test_an_expression_reads_the_data_bus_without_secret_globals(transactional_db):
    set_global("region", "west")
    set_global("token", "very secret", secret=True)
    named = """{"id": `first-step`.json[0], "alias": one.param.count, "ok": one.success,
        "item": manual.item.id, "code": manual.code, "globals": globals, "workflow": run.workflow}"""

    finished = run(
        chain(
            node("first-step", "transform", {"expression": "[7]"}, outputVariable="one"),
            node("named", "transform", {"expression": named}),
            node("roaming", "transform", {"expression": "$lookup($, 'o' & 'ne').output"}),
        ),
        {"item": '{"id": 3}', "code": "007"},
    )

    assert json.loads(finished["named"].output) == {"id": 7, "alias": 1, "ok": True, "item": 3} | {
        "code": "007",
        "globals": {"region": "west"},
        "workflow": "Test",
    }
    assert finished["roaming"].output == "[7]"


def test_a_name_without_a_value_fails_unless_the_expression_provides_for_it(transactional_db):
    set_global("region", "west")
    set_global("token", "very secret", secret=True)
    cells = ", ".join(f"{at} AS c{at}" for at in range(201))
    rows = node("rows", "sql", {"provider": "sqlite", "dataSource": ":memory:", "query": f"SELECT {cells}"})
    failing = {
        "[rowz.json.c0]": "rowz.json, but there is no such step; did you mean 'rows'",
        "[1].($$.rows.jsn)": "a step has only",
        "rows.items": "has no items",
        "rows.param.c200 ?? 0": "only 200 cells are params",
        "rows.param.rowcount": "no such param",
        "globals.regio ? 1 : 2": "no such global",
        "globals.token ?? ''": "that global is secret",
        "true and manual.txet = 1": "no such input",
    }
    expected = {
        "[globals.other ?? 1, manual.other ?: 2, $exists(rows.param.x) ? rows.param.x : 3]": [1, 2, 3],
        "false ? manual.other : rows.json[0].other": None,
        "[rows.param.rowCount = '1', rows.param.truncated in ['false'], rows.json.c1 = '1']": [
            True,
            True,
            True,
        ],
        "($t := manual.text; {'t': $t})": {"t": "[1, 2]"},
        "($t := manual.text; $sum($t))": 3,
        "manual.text[1]": 2,
        "($n := rows.param.rowCount; $n != '1')": False,
    }
    steps = {
        text: node(f"s{at}", "transform", {"expression": text}) for at, text in enumerate(failing | expected)
    }
    edges = (f"rows>s{at}" for at in range(len(steps)))

    finished = run(
        graph([trigger(), rows, *steps.values()], "start>rows", *edges), {"text": "[1, 2]"}, checked=False
    )

    for text, words in failing.items():
        assert words in finished[steps[text]["id"]].error
    assert {text: finished[steps[text]["id"]].params["result"] for text in expected} == expected


def test_results_calendars_and_timeouts(transactional_db):
    Calendar.objects.create(name="Office", country="AT", own_dates={"2026-12-24": ""})
    due = "$addBusinessDays('2026-12-23', 5"

    finished = side_by_side(
        "transform",
        nothing={"expression": "[1, 2][$ > 2]"},
        none={"expression": "[1, 2][$ > 2]", "resultMode": "list"},
        one={"expression": "[1, 2][$ > 1]", "resultMode": "list"},
        text={"expression": "'12'"},
        due={"expression": f"[{due}), {due}, 'AT'), {due}, '')]", "calendar": "office"},
        unknown={"expression": f"{due}, 'Ofice')"},
        endless={"expression": "($f := function() { $f() }; $f())", "timeoutSeconds": 0.5},
    )

    shown = [(finished[name].json, finished[name].output) for name in ("nothing", "none", "one", "text")]
    assert shown == [(None, ""), ([], "[]"), ([2], "[2]"), ("12", "12")]
    assert [finished[name].params["count"] for name in ("nothing", "none", "one")] == [0, 0, 1]
    assert finished["due"].json == ["2027-01-04", "2026-12-31", "2026-12-30"]
    assert "no calendar called 'Ofice'" in finished["unknown"].error
    assert finished["endless"].error.startswith("Timed out")


def test_mistakes_show_before_publishing():
    def before_a_loop(expression):
        loop = node("b", "forEach", {"items": "{{a.json}}"})
        return {
            each.code
            for each in validate(chain(node("a", "transform", {"expression": expression}), loop)).warnings
        }

    assert problems_of("transform", {"expression": "(1", "timeZone": "Mars"}).keys() == {
        *("config.expression", "config.timeZone")
    }
    assert (
        "without the braces"
        in problems_of("transform", {"expression": "{{manual.a}} + 1"})["config.expression"]
    )
    assert (
        "names no step" in problems_of("transform", {"expression": "$count(rows.json)"})["config.expression"]
    )
    assert problems_of("transform", {"expression": "[{'a': 1}][a = 1].a"}) == {}
    passing_on = chain(trigger(rows="[]"), node("a", "transform", {"expression": "{'rows': manual.rows}"}))
    assert [each.code for each in validate(passing_on).warnings] == ["json-as-text"]
    assert "may-be-no-list" in before_a_loop("manual.rows[due]")
    assert "may-be-no-list" not in before_a_loop("[manual.rows[due]]")
