import pytest

from executions.activities.data import query_steps
from tests.support.definitions import chain, node, trigger
from tests.support.engine import run
from workflows.definition.validation import validate
from workflows.definition.values import to_text

ITEMS = '<root xmlns="urn:shop"><item id="1">alpha</item><item id="2">beta</item></root>'


def query(**config):
    defaults = {"content": ITEMS, "xpath": "//s:item", "namespaces": {"s": "urn:shop"}}
    return node("query", "xmlQuery", defaults | config)


@pytest.mark.parametrize(
    ("config", "result", "count"),
    [
        ({"firstMatch": True}, "alpha", 1),
        ({"resultMode": "all"}, ["alpha", "beta"], 2),
        ({"xpath": "count(//s:item)"}, 2, 1),
        ({"xpath": "//item", "namespaces": {"": "urn:shop"}, "resultMode": "all"}, [], 0),
        ({"xpath": "//s:item[@id={{manual.id}}]", "namespaces": {"s": "{{manual.uri}}"}}, "beta", 1),
    ],
)
def test_the_result_is_both_output_and_param(transactional_db, config, result, count):
    step = run(chain(trigger(), query(**config)), {"id": "2", "uri": "urn:shop"})["query"]

    assert (step.status, step.output) == ("Succeeded", to_text(result))
    assert step.params == {"result": result, "count": count}


def test_several_matches_fail_in_single_mode(transactional_db):
    assert "has 2 matches" in run(chain(query()))["query"].error


def test_a_value_in_the_content_is_text_unless_it_is_the_whole_document(transactional_db):
    inputs = {"name": "a <b> & c", "whole": "<r>x</r>"}
    steps = [
        node("inside", "xmlQuery", {"content": "<r>{{manual.name}}</r>", "xpath": "/r"}),
        node("alone", "xmlQuery", {"content": "{{manual.whole}}\n", "xpath": "/r"}),
    ]
    wrapping = query(content="<r>{{manual.rowsXml}}</r>")

    finished = run(chain(trigger(), *steps), inputs)

    assert (finished["inside"].output, finished["alone"].output) == ("a <b> & c", "x")
    assert [each.code for each in validate(chain(wrapping)).warnings] == ["escaped-twice"]


def test_a_file_is_read(transactional_db, tmp_path):
    (tmp_path / "a.xml").write_text(ITEMS, encoding="utf-16")

    step = run(chain(query(source="file", path=str(tmp_path / "a.xml"), content=None, firstMatch=True)))[
        "query"
    ]

    assert step.output == "alpha"


def test_a_dtd_fails_the_step(transactional_db):
    step = run(chain(query(content="<!DOCTYPE root>" + ITEMS)))["query"]

    assert step.status == "Failed"
    assert "has a DTD" in step.error


def test_an_endless_query_fails_at_the_time_limit(transactional_db, monkeypatch):
    monkeypatch.setattr(query_steps, "TIME_LIMIT_SECONDS", 0.5)
    endless = query(content="<r>" + "<a/>" * 99 + "</r>", xpath="//a[count(" * 9 + "*" + ")]" * 9)

    assert "time limit of 0.5 seconds" in run(chain(endless))["query"].error


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"xpath": "//item["}, "config.xpath"),
        ({"xpath": ""}, "config.xpath"),
        ({"namespaces": None}, "config.xpath"),
        ({"namespaces": ["s"]}, "config.namespaces"),
        ({"namespaces": {"s": "\x00"}}, "config.namespaces"),
    ],
)
def test_a_bad_config_blocks_publishing(config, field):
    assert [problem.field for problem in validate(chain(query(**config))).errors] == [field]


@pytest.mark.parametrize("config", [{"xpath": "//{{manual.tag}}"}, {"namespaces": "{{start.json.prefixes}}"}])
def test_a_templated_config_is_judged_in_the_run(config):
    assert validate(chain(query(**config))).errors == []
