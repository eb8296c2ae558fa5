"""Secrets that are made or entered during a run reach the receiver, and nobody else."""

import json
import logging
import threading
from urllib.parse import quote

import pytest
from django.test import Client
from django.urls import reverse

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from executions.debugging import verbs as debug_verbs
from executions.engine.step_state import stored_result
from executions.masking import sweeps
from executions.models import Execution, OnceKey, Step
from executions.models.agents import AgentEvent, AgentRun
from executions.models.alerts import AlertDelivery
from executions.models.masking import Sweep
from executions.rehearsals.recording import scenario_from
from executions.retrying import verbs as retrying
from tests.support.alerts import events, make_rule
from tests.support.api import Api
from tests.support.definitions import chain, graph, node
from tests.support.engine import finish, publish, read, run, set_global, step_reaches, wait_until, with_types
from tests.support.http import Answer, HttpServer
from tests.support.leaks import forget_families, leaks
from tests.support.scripted import Clock, Scripted, act

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]

TOKEN = "tok-4f9a1c77e2"
RUNS = [Execution, Step, OnceKey]


def takes(**types):
    return node("start", "manualTrigger", {"parameters": [{"name": n, "type": t} for n, t in types.items()]})


def calls(name, id="call", wait=True, **parameters):
    return node(
        id, "startWorkflow", {"workflowNameOrId": name, "parameters": parameters, "waitForCompletion": wait}
    )


def gives(**params):
    return lambda config, step: Done("", params)


def test_a_generated_password_and_a_token_reach_the_receiver_and_nothing_else(make_user, caplog):
    caplog.set_level(logging.INFO)
    admin = make_user("Admin")
    with HttpServer() as server:
        server.on("/token", {"access_token": TOKEN, "expires_in": 60})
        server.on(
            "/users", lambda request: Answer(500, f"{request.body.decode()} {request.headers['X-Auth']}")
        )
        create = {"url": server.url("/users"), "method": "POST", "body": {"first": "{{manual.value}}"}}
        create |= {"headers": {"X-Auth": "{{login.json.access_token}}"}, "once": {"key": "{{manual.value}}"}}
        say = node("say", "log", {"message": "{{manual.value}} {{login.json.access_token}}"})
        login = node("login", "restApi", {"url": server.url("/token")})
        publish(chain(takes(value="string"), login, say, node("create", "restApi", create)), "Child")
        make = node("make", "generateText", {"mode": "password", "length": 24})
        parent = publish(chain(make, calls("Child", value="{{make.output}}")), "Parent")
        make_rule(parent, by=admin, runs=1)
        events()
        with driving():
            finished = finish(verbs.start(None, parent))
    events()

    password = json.loads(server.requests[1].body)["first"]
    assert (len(password), server.requests[1].headers["X-Auth"]) == (24, TOKEN)
    assert "***" in finished.execution.error_message
    assert AlertDelivery.objects.exists()
    assert leaks(password, TOKEN) == []
    api, browser, seen = Api(admin), Client(), [caplog.text]
    browser.force_login(admin)
    for each in Execution.objects.all():
        answers = [api.get(f"/executions/{each.pk}{below}") for below in ("", "/steps")]
        answers.append(browser.get(reverse("admin:executions_execution_change", args=[each.pk])))
        assert [answer.status_code for answer in answers] == [200] * 3
        seen += [*(answer.content.decode() for answer in answers), str(scenario_from(each, "Past"))]
    assert "*** ***" in caplog.text
    assert [value for value in (password, quote(password), TOKEN) if value in "".join(seen)] == []


def test_script_variables_that_are_named_like_secrets_are_masked_in_every_spelling():
    script = (
        "$password = 'it' + [char]39 + 's<me>'; $pwdLastSet = 'never ever'; $token = 'ab'\n"
        '$password.Replace("\'", "\'\'"); [Net.WebUtility]::HtmlEncode($password); $token'
    )

    step = run(chain(node("it", "runScript", {"script": script})))["it"]

    assert step.params.items() >= {"password": "***", "pwdLastSet": "never ever", "token": "***"}.items()
    assert step.output == "***\n***\nab"


def test_a_secret_input_is_masked_at_any_length_from_the_start_and_in_the_caller():
    child = takes(pin="secret", spare="secret")
    child["data"]["config"]["parameters"][1]["default"] = "Z#"
    echo = Scripted()
    workflow = publish(
        chain(child, act("use", text="{{manual.pin}}{{manual.spare}}")), "Child", checked=False
    )
    parent = publish(chain(node("said", "log", {"message": "Y#"}), calls("Child", pin="{{said.output}}")))

    waiting = verbs.start(None, workflow, {"pin": "X#", "spare": "W#"})
    assert leaks("X#", tables=RUNS) == []
    with driving(with_types(echo)):
        finish(waiting)
        finish(verbs.start(None, parent))

    assert echo.texts("use") == ["X#W#", "Y#Z#"]
    assert leaks("W#", "X#", "Y#", "Z#", tables=RUNS) == []


def test_a_sensitive_step_is_masked_when_it_fails_is_retried_and_is_kept():
    pins = iter([731_001, 731_002, 731_003])

    def make(config, step):
        pin = next(pins)
        return Failed(f"No {pin}", params={"pin": pin}) if pin < 731_003 else Done("ok", {"pin": pin})

    steps = Scripted(make=make)
    retried = act("make", sensitive=["pin"], retry={"maxAttempts": 3, "initialDelayMs": 0})
    workflow = publish(chain(retried, act("use", text="{{make.param.pin}}", fail="no")), checked=False)
    with driving(with_types(steps)):
        first = finish(verbs.start(None, workflow))
        forget_families()
        finish(retrying.retry(None, first.execution, from_failed=True))

    assert steps.texts("use") == ["731003"] * 2
    assert [each["error"] for each in json.loads(first["make"].failed_attempts_json)] == ["No ***"] * 2
    assert leaks("731001", "731002", "731003", tables=RUNS) == []


@pytest.mark.parametrize("wait", [True, False])
def test_what_a_child_learns_is_masked_in_earlier_rows_and_after_a_restart(wait):
    clock, steps = Clock(), Scripted(early=gives(code=TOKEN), learn=gives(token=TOKEN))
    publish(chain(act("learn")), "Child", checked=False)
    once = act("keyed", once={"key": "{{early.param.code}}"})
    pause, use = node("pause", "delay", {"seconds": 600}), act("use", text="{{early.param.code}}")
    parent = publish(chain(act("early"), once, calls("Child", wait=wait), pause, use), checked=False)

    with driving(with_types(steps), clock=clock):
        started = verbs.start(None, parent)
        step_reaches(started, "pause", wake_at__isnull=False)
        wait_until(Execution.objects.filter(parent=started, status="Succeeded").exists)
    assert leaks(TOKEN) == []
    forget_families()
    clock.skip(600)
    with driving(with_types(steps), clock=clock):
        finish(started)

    assert (steps.texts("use"), leaks(TOKEN)) == ([TOKEN], [])


def test_a_loop_that_learns_a_secret_per_item_repeats_no_item_when_it_is_retried(monkeypatch):
    monkeypatch.setattr(sweeps, "_ALWAYS_SWEPT", 0)
    items = [f"item-value-{number}" for number in range(7)]
    failures = [Failed("not yet")]

    def work(config, step):
        return failures.pop() if config.text == items[-1] and failures else Done("", {"secret": config.text})

    steps = Scripted(list=gives(all=items), work=work)
    body = graph([act("work", text="{{manual.item}}")])
    loop = node("loop", "forEach", {"items": "{{list.param.all}}", "inline": body})
    workflow = publish(chain(act("list"), loop), checked=False)
    with driving(with_types(steps)):
        first = finish(verbs.start(None, workflow))
        assert leaks(*items[:-1]) == []
        second = finish(retrying.retry(None, first.execution, from_failed=True))

    assert (second.status, steps.texts("work"), leaks(*items)) == ("Succeeded", [*items, items[-1]], [])


def test_a_sensitive_trigger_masks_its_inputs_before_the_run_begins():
    start = node("start", "manualTrigger", {"parameters": [{"name": "pin"}], "sensitive": ["pin"]})

    waiting = verbs.start(None, publish(chain(start)), {"pin": "4711"})

    assert read(waiting).execution.inputs_json == '{"pin":"***"}'


def test_a_short_secret_takes_no_global_away_from_a_transform():
    set_global("site", "https://a.example/7?token=abc")
    reads = node("it", "transform", {"expression": "$length(globals.site)"})

    assert run(chain(takes(pin="secret"), reads), {"pin": "7"})["it"].output == "29"


def test_the_debugger_lists_no_secret():
    steps = Scripted(a=gives(pwd="q#", flag=True, who="Ada"))
    paused = node("b", breakpoint=True)
    workflow = publish(chain(act("a", sensitive=["flag"]), paused), checked=False)
    with driving(with_types(steps)):
        started = verbs.start(None, workflow, debug=True)
        variables = json.loads(step_reaches(started, "b", status="Paused").variables_json)
        debug_verbs.resume(None, started, "b", "continue", {})
        finish(started)

    assert [variables[f"a.param.{name}"] for name in ("pwd", "flag", "who")] == ["***", "***", "Ada"]


def test_only_the_caller_gets_what_is_revealed(make_user):
    caller, other = Api(make_user("Operator", "caller")), Api(make_user("Admin", "other"))
    data = {"shown": "{{make.output}}", "hidden": "{{make.output}}"}
    make = node("make", "generateText", {"mode": "password"})
    child = publish(chain(make, node("end", "returnData", {"data": data, "reveal": ["shown"]})), "Child")
    parent = publish(chain(calls("Child")))
    with driving():
        own = finish(verbs.start(caller.user, child)).execution
        called = finish(verbs.start(caller.user, parent)).execution.children.get()

    answer, masked = caller.get(f"/executions/{own.pk}").json(), dict.fromkeys(data, "***")
    assert (len(answer["result"]["shown"]), answer["result"]["hidden"]) == (16, "***")
    assert json.loads(answer["returnData"]) == answer["result"]
    assert other.get(f"/executions/{own.pk}").json()["result"] == masked
    assert caller.get(f"/executions/{called.pk}").json()["result"] == masked
    assert leaks(answer["result"]["shown"]) == []


def test_a_short_secret_never_alters_return_data_silently(make_user):
    caller, other = Api(make_user("Operator", "caller")), Api(make_user("Admin", "other"))
    data = {"count": 17, "host7": "web07", "echo": "is {{manual.pin}}", "user": {"pwd": "x7"}}
    workflow = publish(chain(takes(pin="secret"), node("end", "returnData", {"data": data})))
    with driving():
        own = finish(verbs.start(caller.user, workflow, {"pin": "7"})).execution
        retried = finish(retrying.retry(other.user, own))

    assert caller.get(f"/executions/{own.pk}").json()["result"] == data | {
        "echo": "is ***",
        "user": {"pwd": "***"},
    }
    assert "7" not in other.get(f"/executions/{own.pk}").json()["returnData"]
    assert (retried.status, retried.execution.return_json) == ("Failed", "")
    assert "would alter 'count'" in retried["end"].error


def test_a_global_that_becomes_secret_leaves_earlier_runs_which_still_go_on(monkeypatch):
    monkeypatch.setattr(sweeps, "_RUNS_AT_ONCE", 1)
    monkeypatch.setattr(sweeps, "SECONDS_AT_ONCE", 0)
    set_global("code", TOKEN)
    clock, steps = Clock(), Scripted()
    long = act("read", text="x" * 9995 + "{{globals.code}}")
    use = act("use", text="{{read.output}} {{manual.given}}", fail="no {{globals.code}}")
    pause = node("pause", "delay", {"seconds": "{{manual.seconds}}"})
    workflow = publish(chain(long, pause, use), checked=False)
    with driving(with_types(steps), clock=clock):
        ended = finish(verbs.start(None, workflow, {"given": TOKEN, "seconds": 0})).execution
        waiting = verbs.start(None, workflow, {"given": TOKEN, "seconds": 600})
        step_reaches(waiting, "pause", wake_at__isnull=False)

    set_global("code", None, secret=True)
    wait_until(lambda: sweeps.carry_on() or not Sweep.objects.exists())

    assert leaks(TOKEN) == []
    assert read(ended)["read"].output == "x" * 9995 + "***"
    clock.skip(600)
    with driving(with_types(steps), clock=clock):
        finish(waiting)
        finish(retrying.retry(None, ended, from_failed=True))
    assert steps.texts("use") == [f"{'x' * 9995}{TOKEN} {TOKEN}"] * 3
    assert (len(steps.texts("read")), leaks(TOKEN)) == (2, [])


def test_a_global_that_becomes_secret_leaves_json_that_was_quoted_again_and_again():
    value = f'{TOKEN}"x'
    set_global("code", value)
    echoed = json.dumps({"error": json.dumps({"sent": value})})
    run(chain(act("use", fail="{{manual.given}}")), {"given": echoed}, types=[Scripted()])

    set_global("code", None, secret=True)
    wait_until(lambda: sweeps.carry_on() or not Sweep.objects.exists())

    assert leaks(TOKEN) == []


def test_a_global_that_becomes_secret_leaves_a_run_that_is_under_way_and_its_journal():
    set_global("code", TOKEN)
    switched = threading.Event()
    steps = Scripted(slow=lambda config, step: Done(switched.wait() and config.text))
    workflow = publish(chain(act("slow", text="{{globals.code}}")), checked=False)
    with driving(with_types(steps)):
        started = verbs.start(None, workflow)
        step_reaches(started, "slow", in_doubt=True)
        journal = AgentRun.objects.create(execution=started, position=1, node_id="slow", result=TOKEN)
        AgentEvent.objects.create(run=journal, sequence=1, kind="answer", content=f"It is {TOKEN}.")
        set_global("code", None, secret=True)
        switched.set()
        finish(started)
    sweeps.carry_on()

    assert (leaks(TOKEN), Sweep.objects.count()) == ([], 0)
    assert stored_result(read(started)["slow"], set()).output == TOKEN


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (f'{{"user": {{"password": "{TOKEN}", "pwd": "q#"}}}}', "application/json"),
        (f"password={TOKEN}&pwd=q%23", "application/x-www-form-urlencoded"),
    ],
)
def test_a_webhook_body_is_masked_as_it_is_stored(body, content_type):
    steps, secret = Scripted(), "a long enough webhook secret"
    hook = node("hook", "webhookTrigger", {"path": "in", "secret": secret})
    publish(chain(hook, act("use", text="{{manual.webhookBody}}")), checked=False)

    sent = {"headers": {"X-Webhook-Secret": secret}, "content_type": content_type}
    assert Api().post("/webhooks/Test/in", body.encode(), **sent).status_code == 202
    assert leaks(TOKEN, "q#", "q%23") == []
    with driving(with_types(steps)):
        finish(Execution.objects.get())

    assert (steps.texts("use"), leaks(TOKEN, "q#", "q%23")) == ([body], [])
