"""log, delay, junction, decision, returnData and generateText."""

import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from executions.activities.flow.delay import Delay
from executions.engine.step_state import stored_result
from tests.support.definitions import chain, compare, graph, node, output_of, trigger
from tests.support.engine import run, set_global
from workflows.definition.validation import validate

pytestmark = pytest.mark.django_db(transaction=True)


def step_of(type, config, parameters=None):
    return run(chain(node("it", type, config)), parameters)["it"]


def test_log_writes_one_clean_line_at_its_level(caplog):
    step = step_of("log", {"message": "a\r\nb\x1b[0m", "level": "Warning"})

    assert step.params == {"message": "a  b[0m", "level": "warning"}
    assert [record.levelname for record in caplog.records if record.message.endswith("a  b[0m")] == [
        "WARNING"
    ]


def test_log_passes_on_a_long_line_whole_and_logs_no_half_of_a_secret(caplog):
    set_global("key", "line one\nline two", secret=True)
    message = "x" * 8185 + "{{globals.key}}" + "y" * 100

    step = step_of("log", {"message": message, "level": "warning"})

    assert step.output == "x" * 8185 + "***" + "y" * 100
    assert any(record.message.endswith("x***yyyy…") for record in caplog.records)


@pytest.mark.parametrize(("seconds", "shown"), [(0, "0"), ("0.05", "0.05")])
def test_delay_reports_how_long_it_paused(seconds, shown):
    assert step_of("delay", {"seconds": seconds}).output == f"Delayed for {shown} seconds"


def test_a_delay_is_kept_whole_or_refused():
    now = datetime(2027, 1, 1, tzinfo=UTC)

    wait = Delay().run(Delay.Config(seconds=259_200), SimpleNamespace(state=None, now=now))

    assert wait.until == now + timedelta(days=3)
    for seconds in (-5, 10**9):
        errors = validate(chain(node("it", "delay", {"seconds": seconds}))).errors
        assert [each.field for each in errors] == ["config.seconds"]


def test_a_junction_republishes_its_ancestors_params():
    sides = [node(name, "returnData", {"data": {name: "1", "__private": "x"}}) for name in "ab"]

    step = run(graph([trigger(), *sides, node("j", "junction")], "start>a>j", "start>b>j"))["j"]

    assert step.params == {"a": "1", "b": "1"}
    assert json.loads(step.output) == {"mode": "waitAll", "branchCount": 2, "values": step.params}


def test_a_junction_picks_no_winner_among_params_that_differ():
    nodes = [trigger(), node("a"), node("b"), node("j", "junction")]
    reads = [node(name, config={"message": f"{{{{j.param.{name}}}}}"}) for name in ("level", "message")]

    finished = run(graph([*nodes, *reads], "start>a>j>level", "start>b>j>message"))

    assert finished["level"].output == "info"
    assert "'a' and 'b' give it different values" in finished["message"].error


def test_a_decision_takes_the_first_true_case_and_passes_over_incomplete_and_unknown_ones():
    cases = [
        {"name": "old", "conditionExpression": compare("1", "==", "1")},
        {
            "name": "unknown",
            "condition": {"type": "not", "child": compare(output_of("start", param="x"), "isTrue")},
        },
        {"name": "big", "condition": compare("{{manual.size}}", ">", "9")},
        {"name": "later", "condition": compare("1", "==", "1")},
    ]

    step = step_of("decision", {"cases": cases}, {"size": "10"})

    assert step.output == "matched case 'big' (#2)"
    assert step.params == {"case": "big", "matched": True, "reason": "case 'big' matched at index 2"}


def test_a_decision_without_a_match_takes_its_default():
    step = step_of("decision", {"cases": [], "defaultCaseName": "other"})

    assert step.params == {"case": "other", "matched": False, "reason": "no case matched"}


def test_a_decision_with_a_malformed_case_fails_and_names_it():
    cases = [{"name": "a", "condition": {"type": "comparison", "op": "~"}}]

    step = run(chain(node("it", "decision", {"cases": cases})), checked=False)["it"]

    assert step.error.startswith("config.cases[0].condition.op: '~' is unknown")


def test_return_data_keeps_its_types_stays_whole_and_the_last_one_wins():
    data = {"yes": True, "none": None, "list": [1, "é"], "long": "x" * 40_000}

    finished = run(
        chain(node("a", "returnData", {"data": {"old": "1"}}), node("b", "returnData", {"data": data}))
    )

    assert finished.returned == data


@pytest.mark.parametrize(
    ("config", "pattern"),
    [
        ({}, "[A-Za-z0-9]{16}"),
        ({"mode": "Alphabetic", "length": 1}, "[A-Za-z]"),
        ({"mode": "numeric", "length": 1024, "excludeAmbiguous": True}, "[347]{1024}"),
        ({"mode": "hex", "length": "200"}, "[0-9a-f]{200}"),
        ({"mode": "guid"}, "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        ({"mode": "password", "length": 500}, r"(?=.*\W)[\w!#$%*+=?@^~-]{500}"),
        (
            {"mode": "custom", "customCharset": "0ä", "excludeAmbiguous": True, "length": 200},
            "(?=.*0)[0ä]{200}",
        ),
    ],
)
def test_generate_text(config, pattern):
    step = step_of("generateText", config)
    result = stored_result(step, set())

    assert re.fullmatch(pattern, result.output)
    assert result.params == {"text": result.output, "length": len(result.output)}
    assert (
        step.output == step.params["text"] == ("***" if config.get("mode") == "password" else result.output)
    )


@pytest.mark.parametrize("config", [{"length": 0}, {"length": 1025}, {"mode": "pasword"}])
def test_generate_text_refuses_what_it_cannot_make(config):
    (error,) = validate(chain(node("it", "generateText", config))).errors

    assert error.field == f"config.{next(iter(config))}"
