"""Random JSON values travel through every kind of step, and arrive as they left."""

import random
import re
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

from executions import verbs
from executions.cluster.inline import driving
from tests.support.data_steps import stored_connection
from tests.support.definitions import chain, edge, graph, node
from tests.support.engine import finish, publish
from tests.support.http import Answer, HttpServer
from tests.support.passes import EVERYTHING
from tests.support.postgres import PostgresServer
from workflows.definition.values import compact, parse

PIECES = [
    *"'\"`%#&+\\/\n\r\t\0 ‘’“”‚ß€😀\u2028\u0301\ufeff",
    *("$(throw)", "${x}", "{{run.id}}", "@'", "'@", "%20", "<a>", "null", "true", "007", "1e3", "[1]", "{}"),
    *("2026-03-04T05:06:07Z", "/Date(0)/"),
]
CORNERS = [None, True, False, "", [], {}, [[]], [None], [[1]], {"a": []}, 0, 2**63, -(2**64), Decimal("1.10")]
CORNERS += [{"\0": 1}, "\\u0000"]


def random_value(rng, depth=0):
    def text():
        anything = chr(rng.choice([rng.randrange(1, 0xD800), rng.randrange(0xE000, 0x110000)]))
        return "".join(rng.choices([*PIECES, anything], k=rng.randrange(1, 4)))

    def digits():
        return rng.randrange(10 ** rng.choice([2, 9, 17, 19, 26, 40]))

    makers = [
        text,
        text,
        lambda: rng.choice([1, -1]) * digits(),
        lambda: Decimal(f"{rng.choice('+-')}{digits() + 1}.{digits()}"),
        lambda: rng.choice(CORNERS),
        lambda: [random_value(rng, depth + 1) for _ in range(rng.choice([1, 1, 3]))],
        lambda: {text(): random_value(rng, depth + 1) for _ in range(rng.choice([1, 2]))},
    ]
    return rng.choice(makers if depth < 2 else makers[:5])()


def typed(value):
    """To Python, True is 1."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    return list(map(typed, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def takes_value(*steps):
    return chain(node("start", "manualTrigger", {"parameters": [{"name": "value", "type": "json"}]}), *steps)


def relay(url):
    """Each step hands on what the one before it gave."""
    body = graph([node("back", "returnData", {"data": {"value": "{{manual.item}}"}})])
    query = {"query": "SELECT @boxed::jsonb AS boxed", "parameters": {"boxed": ["{{call.param.value}}"]}}
    definition = takes_value(
        node("script", "runScript", {"script": "$byName = $value; $byTemplate = {{manual.value}}"}),
        node(
            "shape", "transform", {"expression": '{"a": script.param.byName, "b": script.param.byTemplate}'}
        ),
        node("each", "forEach", {"items": ["{{shape.json.a}}"], "inline": body}),
        node(
            "call",
            "startWorkflow",
            {"workflowNameOrId": "Echo", "parameters": {"value": "{{each.json[0].value}}"}},
        ),
        node("ask", "sql", {"connectionRef": "main", **query}),
        node(
            "send",
            "restApi",
            {
                "url": url + "?run={{run.id}}",
                "method": "POST",
                "body": {"a": "{{ask.json[0].boxed[0]}}", "b": "{{shape.json.b}}"},
            },
        ),
    )
    pairs = [(each["source"], each["target"]) for each in definition["edges"]]
    return definition | {"edges": [edge(source, target, f"{source}.success") for source, target in pairs]}


def has_no_exact_form(value):
    """PostgreSQL has no NUL, and PowerShell's decimal has 28 digits."""
    text = compact(value)
    digits = [len(found.replace(".", "")) for found in re.findall(r"[\d.]+", text)]
    return "\\u0000" in text.replace("\\\\", "") or max(digits, default=0) > 28


@pytest.fixture
def database(transactional_db):
    with PostgresServer() as server:
        url = urlsplit(server.create_database("values"))
        place = {"host": url.hostname, "port": url.port, "username": url.username, "tls": "disable"}
        stored_connection("main", url.password, provider="postgres", database="values", **place)
        yield


def test_a_value_arrives_as_it_left_or_a_step_fails_and_names_it(database):
    rng = random.Random(16)
    values = [*CORNERS, *(random_value(rng) for _ in range(300 if EVERYTHING else 30))]
    publish(takes_value(node("back", "returnData", {"data": {"value": "{{manual.value}}"}})), "Echo")

    with HttpServer() as server, driving():
        server.on("POST /sink", Answer())
        workflow = publish(relay(server.url("/sink")))
        for value in values:
            run = verbs.start(None, workflow, {"value": value})
            ended = finish(run)

            arrived = [parse(each.body) for each in server.requests if each.query["run"] == str(run.pk)]
            if ended.status == "Succeeded":
                assert typed(arrived) == typed([{"a": value, "b": value}])
            else:
                assert has_no_exact_form(value), (value, ended.execution.error_message)
                assert re.search("value|boxed|byName", ended.execution.error_message)
                assert arrived == []
