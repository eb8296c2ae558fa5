import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from lxml import etree

from executions import verbs
from executions.cluster.inline import driving
from executions.rehearsals.nonempty_queries import always_gives_a_row
from executions.rehearsals.recording import scenario_from
from executions.rehearsals.rehearsing import rehearse
from executions.rehearsals.scenario import read_scenarios
from nodepilot.core.errors import Refusal
from nodepilot.server import preparing
from tests.support.admin import form_values, signed_in, text_of, workflow_url
from tests.support.api import Api
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, set_global
from tests.support.http import Answer, HttpServer
from workflows.definition.structure import read_graph
from workflows.definition.values import parse

pytestmark = pytest.mark.django_db

EMPTY = "Every query comes back empty"


def query(id="rows", **config):
    return node(id, "sql", {"connectionRef": "db", "query": "select id from t", **config})


def call(id, url="http://127.0.0.1:9/", **config):
    return node(id, "restApi", {"url": url, **config})


def say(id, message):
    return node(id, "log", {"message": message})


def each_row(*body, edges=None):
    inline = graph(list(body), *(edges or [">".join(each["id"] for each in body)]))
    return node("loop", "forEach", {"items": "{{rows.json}}", "inline": inline})


def played(definition, *scenarios, **options):
    given = read_scenarios(json.dumps(scenarios))
    return {each.name: each for each in rehearse("Test", read_graph(definition), given, **options).rehearsals}


def test_the_empty_run_shows_where_it_ends_and_what_is_never_reached():
    rehearsal = played(chain(query(), each_row(call("send")), say("done", "{{loop.param.total}}")))[EMPTY]

    assert (rehearsal.outcome, rehearsal.ends_at, rehearsal.faults) == ("ok", ["'done'"], [])
    assert [(step.place, step.detail) for step in rehearsal.never_reached] == [
        ("loop/send", "Its loop ran for no item.")
    ]


@pytest.mark.parametrize(
    ("source", "template", "breaks"),
    [
        (query("q"), "{{q.json[0].id}}", True),
        (query("q"), "{{q.param.id}}", True),
        (query("q"), "{{q.param.rowCount}}", False),
        (query("q", query="select count(*) as n from t"), "{{q.param.n}} {{q.json[0].n}}", False),
        (call("q"), "{{q.json.list[0].id}}", True),
        (call("q"), "{{q.json.list}} {{q.json.page.total}} {{q.param.statusCode}}", False),
        (
            node("q", "runScript", {"script": "$free = 1"}),
            "{{q.param.free}} {{manual.who}} {{globals.x}}",
            False,
        ),
    ],
)
def test_only_templates_that_need_a_row_break_on_empty_results(source, template, breaks):
    rehearsal = played(chain(source, say("use", template)))[EMPTY]

    assert [template in each for each in rehearsal.broken_templates] == [True] * breaks


def test_a_template_without_a_value_in_a_script_is_reported():
    rehearsal = played(chain(query(), node("use", "runScript", {"script": "{{rows.param.id}}"})))[EMPTY]

    assert "{{rows.param.id}} (that step has no such param)" in rehearsal.broken_templates[0]


def test_made_up_values_have_the_declared_types_and_fit_every_template_form():
    declared = [
        {"name": "n", "type": "number", "required": True},
        {"name": "host", "type": "select", "options": ["test", "prod"], "required": True},
        {"name": "user", "type": "json"},
    ]
    data = {
        "inputs": ["{{manual.n}}", "{{manual.host}}", "{{manual.user['first name']}}"],
        "step": ["{{s.param.exitCode}}", "{{s.param.disk.free}}", "{{s.items}}", "{{s.items[0] ?? 7}}"],
    }
    start = node("start", "manualTrigger", {"parameters": declared})
    definition = chain(
        start, node("s", "runScript", {"script": "1"}), node("end", "returnData", {"data": data})
    )

    rehearsal = played(definition)[EMPTY]

    assert rehearsal.return_data == {"inputs": [1, "test", "1"], "step": [0, "", [], 7]}


def test_a_scenario_keeps_its_values_exact_and_tells_types_apart():
    text = """{"name": "exact", "inputs": {"n": 12345678901234567.89},
        "results": {"s": [{"items": [true], "params": {"id": 1790000000000000002}}]},
        "expect": {"returnData": {"n": 12345678901234567.89, "id": "1790000000000000002", "items": [1]}}}"""
    data = {"n": "{{manual.n}}", "id": "{{s.param.id}}", "items": "{{s.items}}"}
    definition = chain(node("s", "runScript", {"script": "1"}), node("end", "returnData", {"data": data}))
    (scenario,) = read_scenarios(text)

    (rehearsal,) = rehearse("Test", read_graph(definition), [scenario], automatic=False).rehearsals

    assert rehearsal.faults == ["The return value 'items' should be [1], but is [true]."]
    assert scenario.as_json() == parse(text)


def test_each_outside_step_fails_once_even_in_a_loop_and_behind_a_condition():
    rarely = edge("fetch", "send", compare(output_of("fetch"), "==", "rare"))
    body = each_row(
        call("fetch", "{{manual.item.link}}"),
        call("send", method="POST", onError="tolerate"),
        say("note", "{{send.json.id}}"),
        edges=[rarely, edge("send", "note", "send.success")],
    )

    rehearsals = played(chain(query(), body))

    assert {name: each.outcome for name, each in rehearsals.items()} == {
        EMPTY: "ok",
        "'rows' fails": "failed",
        "'fetch' fails": "failed",
        "'send' comes back empty": "ok",
        "'send' fails": "partial",
    }
    assert "{{rows.json}}" in rehearsals["'rows' fails"].broken_templates[0]
    assert [step.place for step in rehearsals["'send' fails"].never_reached] == ["loop/note"]
    assert rehearsals["'send' fails"].faults == []


def test_waits_and_retry_pauses_are_skipped_and_nothing_is_written_or_logged(caplog):
    send = call("send", method="POST", once={"key": "k"}, retry={"maxAttempts": 3, "initialDelayMs": 30_000})
    definition = chain(node("wait", "delay", {"seconds": 86_400}), send, node("tell"))
    scenario = {"name": "s", "results": {"send": [{"error": "500"}, {}]}, "expect": {"calls": {"send": 2}}}

    with CaptureQueriesContext(connection) as queries:
        rehearsal = played(definition, scenario)["s"]

    assert (rehearsal.outcome, rehearsal.faults, caplog.records) == ("ok", [], [])
    assert [each["sql"] for each in queries if not each["sql"].lstrip("(").startswith("SELECT")] == []


def test_a_scenario_replaces_results_and_its_unmet_expectations_are_named():
    out = node("out", "returnData", {"data": {"n": "{{loop.param.succeeded}} {{manual.a}} {{globals.g}}"}})
    definition = chain(query(), each_row(call("send", "http://127.0.0.1:9/{{manual.item.id}}")), out)
    given = {"inputs": {"a": 1}, "globals": {"g": "x"}, "results": {"rows": {"json": [{"id": 1}, {"id": 2}]}}}
    right = {"outcome": "ok", "steps": {"loop/send": "Succeeded"}, "calls": {"loop/send": 2}}
    wrong = {"outcome": "failed", "steps": {"out": "Skipped"}, "calls": {"rows": 0}, "returnData": {"n": "3"}}

    rehearsals = played(
        definition,
        given | {"name": "right", "expect": right | {"returnData": {"n": "2 1 x"}}},
        given | {"name": "wrong", "expect": wrong},
        {"name": "stale", "results": {"gone": {}}},
        automatic=False,
    )

    assert [len(each.unmet) for each in rehearsals.values()] == [0, 4, 1]
    assert rehearsals["wrong"].unmet[3] == 'The return value \'n\' should be "3", but is "2 1 x".'


def test_triggers_that_run_only_when_fired_each_get_an_empty_run():
    timer = node("timer", "scheduleTrigger", {"cronExpression": "0 * * * *", "onlyWhenFired": True})
    by_hand = node("hand", "manualTrigger", {"onlyWhenFired": True})

    rehearsals = played(
        graph([timer, by_hand, say("a", "{{manual.firedAt}}"), node("b")], "timer>a", "hand>b")
    )

    assert [each.ends_at for each in rehearsals.values()] == [["'a'"], ["'b'"]]


def test_a_rehearsal_never_holds_a_secret_and_says_what_it_had_no_time_for():
    set_global("key", "hunter2-hunter2", secret=True)
    definition = chain(node("out", "returnData", {"data": {"k": "{{globals.key}}"}}), query())

    assert played(definition)[EMPTY].return_data == {"k": "***"}
    assert all(each.not_run for each in played(definition, seconds=-1).values())


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"name": "a", "expects": {}}', "scenario.expects: is not a known key"),
        ('[{"name": "a"}, {}]', r"scenarios\[1\].name: is required"),
        ('{"name": "a", "expect": {"outcome": "fine"}}', "expect.outcome: must be"),
        ('{"name": "a"', "cut off"),
        ("3", "must be an object"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_place(text, says):
    with pytest.raises(Refusal, match=says):
        read_scenarios(text)


@pytest.mark.django_db(transaction=True)
def test_a_past_run_becomes_a_saved_scenario_that_the_page_the_api_and_a_file_all_play(make_user):
    set_global("key", "hunter2-hunter2", secret=True)
    set_global("site", "west")
    set_global("unused", "1")
    rows = node("rows", "startWorkflow", {"workflowNameOrId": "Child"})
    publish(chain(node("out", "returnData", {"data": {"k": "{{globals.key}}", "v": "<b>"}})), "Child")
    workflow = publish(
        chain(trigger(who="Ada"), rows, say("use", "{{rows.param.v}} {{globals.KEY}} {{globals.site}}"))
    )
    with driving():
        run = finish(verbs.start(None, workflow)).execution
    user = make_user("Operator")
    client, add = signed_in(user), workflow_url("scenario_add", workflow)

    draft = form_values(client.get(f"{add}?run={run.pk}"))
    assert client.post(add, draft).status_code == 302

    assert "There is a scenario" in text_of(client.post(add, {"text": draft["text"]}))
    assert f"Like run {str(run.pk)[:8]} Passed" in text_of(client.get(workflow_url("rehearse", workflow)))
    assert Api(user).post(f"/workflows/{workflow.pk}/rehearse").json()["scenarios"][0]["passed"]
    (saved,) = read_scenarios(client.get(workflow_url("scenario_download", workflow)).content)
    assert saved.results["rows"][0].params | {"k": "***", "v": "<b>"} == saved.results["rows"][0].params
    assert saved.globals == {"key": "***", "site": "west"}


@pytest.mark.django_db(transaction=True)
def test_a_scenario_from_a_run_notices_when_a_loop_posts_for_other_items():
    def posting(url, colour, items="red\ngreen", **data):
        post = node("post", "restApi", {"url": url, "method": "POST"}, **data)
        only = edge("see", "post", conditionExpression=compare(output_of("see"), "==", colour))
        body = graph([say("see", "{{manual.item}}"), post], only)
        return chain(node("loop", "forEach", {"items": items, "inline": body}))

    with HttpServer() as server, driving():
        url = server.on("POST /", Answer(200))
        scenario = scenario_from(finish(verbs.start(None, publish(posting(url, "green")))).execution, "Past")

    def faults(*changes, **data):
        return played(posting(url, *changes, **data), scenario, automatic=False)["Past"].faults

    missing = ["'loop/post' should be Succeeded for item 1, but is Skipped."]
    assert faults("green") == []
    assert faults("blue") == faults("green", disabled=True) == missing
    assert faults("red") == ["'loop/post' should be Skipped for item 0, but is Succeeded."]
    assert "'loop/post' should have 2 item(s), not 1." in faults("green", "green")


@pytest.mark.django_db(transaction=True)
def test_a_scenario_from_a_run_notices_another_method_or_address():
    def posting(url, outer=None, inner=None):
        post = {"url": url + "?token=Zx81kkQp02mmWw7", "method": "POST"}
        each = post | {"query": {"id": "{{manual.item}}"}} | (inner or {})
        loop = node("loop", "forEach", {"items": "a\nb", "inline": graph([node("post", "restApi", each)])})
        first = post | {"query": {"nonce": "{{run.id}}"}} | (outer or {})
        return chain(node("first", "restApi", first), loop)

    with HttpServer() as server, driving():
        url = server.on("POST /", Answer(200))
        scenario = scenario_from(finish(verbs.start(None, publish(posting(url)))).execution, "Past")

    def faults(**changes):
        return played(posting(url, **changes), scenario, automatic=False)["Past"].faults

    assert "Zx81" not in str(scenario)
    assert faults() == faults(outer={"timeoutSeconds": 9, "method": "post"}) == []
    assert faults(outer={"method": "GET"}) == [
        "'first' should have the method 'POST' in call 1, but has 'GET'."
    ]
    [moved] = faults(inner={"url": url + "other?token=Zx81kkQp02mmWw7"})
    assert moved.startswith("'loop/post' should have the url")
    assert "Zx81" not in moved
    assert "should have the query" in faults(outer={"query": {"other": "{{run.id}}"}})[0]
    [same_item] = faults(inner={"query": {"id": "a"}})
    assert same_item.endswith("""'{"id":"b"}' in call 2, but has '{"id":"a"}'.""")


def test_the_command_writes_junit_and_exits_with_1_on_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "migrate_throwaway_store", lambda command: None)
    flow, scenarios, junit = tmp_path / "flow.json", tmp_path / "s.json", tmp_path / "out/junit.xml"
    flow.write_text(json.dumps(chain(query(), say("use", "{{rows.json[0].id}}"))))
    one_row = {
        "name": "one <row>\x01",
        "results": {"rows": {"json": [{"id": 1}]}},
        "expect": {"outcome": "ok"},
    }
    scenarios.write_text(json.dumps([one_row], indent=1).replace("\n", "\r\n"), "utf-16")
    printed = StringIO()

    with pytest.raises(SystemExit, match="1"):
        call_command("rehearse", flow, scenarios=[scenarios], junit=junit, stdout=printed)

    assert printed.getvalue().endswith("1 passed, 2 failed.\n")
    cases = etree.parse(junit).findall("testsuite/testcase")
    assert [(case.get("name"), case.find("failure") is None) for case in cases] == [
        ("one <row>\ufffd", True),
        (EMPTY, False),
        ("'rows' fails", False),
    ]
    call_command("rehearse", flow, "--no-automatic", scenarios=[scenarios], stdout=printed)
    with pytest.raises(CommandError, match="cannot be read"):
        call_command("rehearse", flow, scenarios=[tmp_path / "absent.json"])


@pytest.mark.parametrize(
    ("sql", "is_sure"),
    [
        ("SELECT coalesce(max(id), 0) FROM t WHERE a IN (SELECT a FROM u GROUP BY a);", True),
        ("WITH gone AS (DELETE FROM t RETURNING 1) SELECT count(*) FROM gone", True),
        ("select now(), exists (select 1 from t where a = 1)", True),
        ("insert into log (a) values ((select 1)) returning id", True),
        ("insert into locks values (1) on conflict do nothing returning id", False),
        ("insert into locks select 1 where not exists (select 1 from locks) returning id", False),
        ("insert into log values (1)", False),
        ("select a, count(*) from t group by a", False),
        ("select count(*) over () from t", False),
        ("select count, (select max(a) from u), 'sum(' from t", False),
        ("select due_steps()", False),
        ("update t set a = 1 returning a", False),
        ("", False),
    ],
)
def test_a_query_that_cannot_come_back_empty_is_told_from_one_that_can(sql, is_sure):
    assert always_gives_a_row(sql) is is_sure


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_query_that_the_empty_run_never_reaches_comes_back_empty_on_its_own(is_guarded):
    rarely = edge("get", "search", compare(output_of("get"), "==", "rare"))
    guard = compare(output_of("search"), "!=", "[]") if is_guarded else "search.success"
    steps = call("get"), query("search"), say("use", "{{Search.json[0].id}}")

    rehearsals = played(chain(query(), each_row(*steps, edges=[rarely, edge("search", "use", guard)])))

    assert rehearsals[EMPTY].faults == []
    assert len(rehearsals["'search' comes back empty"].broken_templates) == (not is_guarded)


def test_a_template_that_breaks_for_a_later_item_is_reported_although_an_earlier_item_skipped_it():
    body = each_row(
        call("get", onError="tolerate"),
        node("use", "log", {"message": "{{get.json.id}}", "onError": "tolerate"}),
        edges=[edge("get", "use", "get.success")],
    )
    scenario = {
        "name": "s",
        "results": {"rows": {"json": [1, 2]}, "loop/get": [{"error": "x"}, {"json": {}}]},
    }

    assert "{{get.json.id}}" in played(chain(query(), body), scenario, automatic=False)["s"].faults[0]


@pytest.mark.parametrize(("accepted", "outcome"), [("", "failed"), ("404", "ok")])
def test_a_status_in_a_scenario_fails_a_step_that_does_not_accept_it(accepted, outcome):
    scenario = {"name": "s", "results": {"get": {"params": {"statusCode": 404}}}}

    assert played(chain(call("get", acceptStatus=accepted)), scenario)["s"].outcome == outcome


def test_a_file_of_scenarios_is_added_whole_or_not_at_all(make_user):
    workflow = publish(chain(node("a")))
    client, add = signed_in(make_user("Operator")), workflow_url("scenario_add", workflow)

    refused = client.post(add, {"text": json.dumps([{"name": "one"}, {"name": "two", "trigger": "gone"}])})
    client.post(add, {"text": json.dumps({"scenarios": [{"name": "one"}, {"name": "two"}]})})

    assert "has no step 'gone'" in text_of(refused)
    assert sorted(workflow.scenarios.values_list("name", flat=True)) == ["one", "two"]


def test_the_rows_that_a_scenario_gives_a_query_are_its_params_too():
    out = node("out", "returnData", {"data": {"ids": "{{rows.param.id}} {{rows.param.row1_id}}"}})
    scenario = {"name": "s", "results": {"rows": {"json": [{"id": 4}, {"id": 5}]}}}

    assert played(chain(query(), out), scenario, automatic=False)["s"].return_data == {"ids": "4 5"}


def test_what_only_a_transform_reads_is_made_up_too():
    script = node("script", "runScript", {"script": "$name = 'a'"})
    reading = node("all", "transform", {"expression": "[script.param.name, globals.region, manual.who]"})

    rehearsal = played(chain(script, reading))[EMPTY]

    assert (rehearsal.outcome, rehearsal.faults) == ("ok", [])
