import json
from decimal import Decimal

import pytest

from executions.activities.data import query_steps
from tests.support.definitions import chain, node, trigger
from tests.support.engine import run
from workflows.definition.catalog import catalog
from workflows.definition.validation import validate
from workflows.definition.values import parse, to_text

ITEMS = '{"items": [{"name": "alpha", "price": 9.90}, {"name": "beta", "price": 3}]}'
ENDLESS = {"content": json.dumps(["a" * 99 + "!"]), "jsonPath": "$[?(@ =~ /^(a|aa)+$/)]"}


def query(**config):
    return node("query", "jsonQuery", {"content": ITEMS, "jsonPath": "$"} | config)


@pytest.mark.parametrize(
    ("config", "result", "count"),
    [
        ({"jsonPath": "$.items[0].price"}, Decimal("9.90"), 1),
        ({"jsonPath": "$..name", "resultMode": "ALL"}, ["alpha", "beta"], 2),
        ({"jsonPath": "$.nothing"}, "", 0),
        ({"jsonPath": "$.a", "content": {"a": 1}}, 1, 1),
    ],
)
def test_the_result_is_both_output_and_param(transactional_db, config, result, count):
    step = run(chain(query(**config)))["query"]

    assert (step.status, step.output) == ("Succeeded", to_text(result))
    assert parse(step.params_json) == {"result": result, "count": count}


def test_templates_fill_content_and_path_and_later_steps_read_the_result(transactional_db):
    finished = run(
        chain(
            trigger(document=ITEMS, index="1"),
            query(content="{{manual.document}}", jsonPath="$.items[{{manual.index}}]"),
            node("after", "returnData", {"data": {"name": "{{query.json.name}}"}}),
        )
    )

    assert finished.returned == {"name": "beta"}


def test_a_file_is_read_only_under_the_allowed_roots(transactional_db, tmp_path, settings):
    settings.NODEPILOT_FILE_ROOTS = [str(tmp_path / "open")]
    nodes = []
    for name in ("open", "closed"):
        path = tmp_path / name / "a.json"
        path.parent.mkdir()
        path.write_text(ITEMS, encoding="utf-16")
        nodes.append(
            node(name, "jsonQuery", {"source": "file", "path": f"{path}\n", "jsonPath": "items[1].name"})
        )

    finished = run(chain(*nodes))

    assert finished["open"].output == "beta"
    assert "NODEPILOT_FILE_ROOTS" in finished["closed"].error


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"jsonPath": "$..name"}, "several matches"),
        ({"content": "{oops"}, "The content is not valid JSON"),
        ({"content": "{{manual.blank}}"}, "config.content: must not be empty"),
        ({"jsonPath": "$.items[{{manual.blank | raw}}"}, "config.jsonPath: is not valid JSONPath"),
        ({"source": "file", "path": "/data/{{manual.up}}/a.json"}, "config.path: '..' is not allowed"),
    ],
)
def test_bad_input_fails_the_step_with_its_cause(transactional_db, config, message):
    step = run(chain(trigger(blank="", up=".."), query(**config)), {"blank": ""})["query"]

    assert (step.status, step.params) == ("Failed", {})
    assert message in step.error


def test_a_file_meant_for_another_machine_is_not_read_here(transactional_db, tmp_path):
    (tmp_path / "a.json").write_text(ITEMS)
    config = {"source": "file", "path": str(tmp_path / "a.json"), "jsonPath": "$"}
    remote = node("query", "jsonQuery", config, targetMachineId="web-01")

    step = run(chain(remote))["query"]

    assert (step.status, step.output) == ("Failed", "")
    assert "no credential for 'web-01'" in step.error


def test_an_endless_query_fails_at_the_time_limit(transactional_db, monkeypatch):
    monkeypatch.setattr(query_steps, "TIME_LIMIT_SECONDS", 0.5)

    assert "time limit of 0.5 seconds" in run(chain(query(**ENDLESS)))["query"].error


def test_the_step_timeout_stops_an_endless_query(transactional_db, monkeypatch):
    monkeypatch.setattr(query_steps, "TIME_LIMIT_SECONDS", 600)

    step = run(chain(query(**ENDLESS, timeoutSeconds=0.5)))["query"]

    assert step.status == "Failed"
    assert "timed out" in step.error.lower()


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"jsonPath": "$.items["}, "config.jsonPath"),
        ({"jsonPath": None}, "config.jsonPath"),
        ({"jsonPath": "$" + ".a" * 5000}, "config.jsonPath"),
        ({"content": None}, "config.content"),
        ({"source": "file"}, "config.path"),
        ({"source": "file", "path": r"\\.\pipe\a.json"}, "config.path"),
        ({"resultMode": "first"}, "config.resultMode"),
    ],
)
def test_a_bad_config_blocks_publishing(config, field):
    assert [problem.field for problem in validate(chain(query(**config))).errors] == [field]


@pytest.mark.parametrize(
    "config",
    [
        {"jsonPath": "$.items[{{manual.index}}]"},
        {"source": "{{manual.source}}", "content": None},
        {"source": "inline", "path": "left/../over"},
    ],
)
def test_templates_and_unused_fields_do_not_block_publishing(config):
    assert validate(chain(query(**config))).errors == []


def test_it_may_be_repeated_after_a_crash():
    activity = catalog["jsonQuery"]

    assert activity.reads_only(activity.Config.model_validate({"content": "1", "jsonPath": "$"}))
