import hashlib
import hmac
import time
import uuid
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.connectors.signing import canonical_query
from executions.models import Execution
from nodepilot.core.errors import Forbidden, Refusal
from tests.support.api import Api, problem, stored_workflow
from tests.support.definitions import chain, graph, node
from tests.support.engine import finish, set_global
from tests.support.racing import all_at_once
from triggers import skips
from triggers.models import CallWindow
from triggers.models.sources import TriggerSource
from triggers.models.webhooks import AcceptedDelivery
from triggers.types.webhook import inputs
from triggers.types.webhook.endpoints import check_health
from triggers.types.webhook.receiving import forget_old_deliveries
from workflows.definition.validation import validate
from workflows.definition.values import parse
from workflows.models import GlobalVariable, Workflow
from workflows.verbs.grants import grant
from workflows.verbs.publishing import disable, enable

pytestmark = pytest.mark.django_db

SECRET = "a secret of well over thirty-two bytes"
V2 = "nodepilot-hmac-v2"


def hook(id="hook", **config):
    return node(id, "webhookTrigger", {"path": "new", "secret": SECRET} | config)


def published(name="Tickets", **config):
    return stored_workflow(name, chain(hook(**config)))


def call(address="Tickets/new", body=b"{}", method="POST", headers=None, **options):
    headers = {"X-Webhook-Secret": SECRET} if headers is None else headers
    return Api().send(method, f"/webhooks/{address}", body, headers=headers, **options)


def signed(path="Tickets/new", query="", body=b"{}", *, age=0, delivery=None, secret=SECRET):
    """Written from the protocol's description, without the product's signer."""
    timestamp, delivery = int(time.time()) - age, delivery or uuid.uuid4().hex
    text = f"NodePilot-HMAC-v2\n{timestamp}\n{delivery}\nPOST\n/api/webhooks/{path}\n{query}\n"
    return {
        "X-NodePilot-Timestamp": str(timestamp),
        "X-NodePilot-Delivery-Id": delivery,
        "X-NodePilot-Signature": "sha256="
        + hmac.new(secret.encode(), text.encode() + body, hashlib.sha256).hexdigest(),
    }


def from_github(body, event="push", delivery="72d3162e"):
    signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    return {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": delivery,
    }


def inputs_of(response):
    assert response.status_code == 202, response.content
    return parse(Execution.objects.get(pk=response.json()["executionId"]).inputs_json)


def reason_for(response, status=404):
    problem(response, status)
    return TriggerSource.objects.get().last_refusal


def test_a_call_runs_its_own_branch_with_the_mapped_fields(transactional_db):
    mappings = [{"name": "ticket", "path": "$.ticket.id"}]
    nodes = [
        hook(fieldMappings=mappings, onlyWhenFired=True),
        node("manual", "manualTrigger", {"onlyWhenFired": True}),
        node("answer", "returnData", {"data": {"got": "{{manual.ticket}} {{hook.param.webhookQuery_by}}"}}),
    ]
    workflow = stored_workflow("Tickets", graph(nodes, "hook>answer"))

    with driving():
        answer = call("tickets/new/?by=mail", {"ticket": {"id": 7}}).json()
        run = finish(Execution.objects.get())

    assert answer == {
        "workflowId": str(workflow.pk),
        "executionId": str(run.execution.pk),
        "message": "Triggered",
    }
    assert (run.returned, run.execution.triggered_by) == ({"got": "7 mail"}, "webhook")
    assert run.statuses == {"hook": "Succeeded", "manual": "Skipped", "answer": "Succeeded"}
    assert SECRET not in run["hook"].input_json + run["hook"].params_json
    assert TriggerSource.objects.get().last_run == run.execution


def test_every_refusal_looks_the_same_and_only_the_trigger_knows_why():
    workflow = published()
    stored_workflow("Plain")
    answers = [call("Nothing/new"), call("Plain/new"), call("%00/new")]
    for options, reason in (
        ({"address": "Tickets/New"}, "The path was 'New', not 'new'."),
        ({"address": f"Tickets/{SECRET}"}, "The path was '***', not 'new'."),
        ({"method": "GET"}, "The method was GET, not POST."),
        ({"method": "PATCH"}, "The method was PATCH, not POST."),
        ({"method": "OPTIONS"}, "The method was OPTIONS, not POST."),
        ({"headers": {}}, "The header X-Webhook-Secret is missing."),
        (
            {"headers": {"X-Webhook-Secret": "wröng"}, "body": b"\xff"},
            "X-Webhook-Secret does not match the secret.",
        ),
    ):
        answers.append(call(**options))
        assert reason_for(answers[-1]) == f"From 127.0.0.1: {reason}"
    disable(None, workflow)
    answers.append(call())

    assert "disabled" in reason_for(answers[-1])
    assert len({str(problem(each, 404) | {"instance": "", "traceId": ""}) for each in answers}) == 1
    assert len({tuple(sorted(each.headers)) for each in answers}) == 1
    assert not Execution.objects.exists()


def test_namesakes_are_called_by_id_and_an_empty_path_takes_any():
    first, _ = published(path=""), published()

    problem(call(), 404)

    assert all("by its id" in each.last_refusal for each in TriggerSource.objects.all())
    assert inputs_of(call(f"{first.pk}/any/thing"))["webhookPath"] == "any/thing"
    assert inputs_of(call(str(first.pk)))["webhookPath"] == ""


def test_a_draft_or_a_workflow_without_a_webhook_does_not_cost_its_namesake_the_calls():
    workflow = published()
    stored_workflow("tickets", chain(hook()), published=False)
    stored_workflow("Tickets")

    for address in ("Tickets/new", "tickets/new"):
        assert call(address).json().get("workflowId") == str(workflow.pk)


def test_a_webhook_without_a_secret_is_open_only_if_the_installation_says_so(settings):
    published(secret="")
    assert "has no secret" in reason_for(call(headers={}))

    settings.NODEPILOT_WEBHOOK_ALLOW_NO_SECRET = True
    assert call(headers={}).status_code == 202


def test_query_and_headers_are_passed_on_without_credentials():
    published()
    headers = {"X-Webhook-Secret": SECRET, "X-Source": "erp", "X-Copy": f"is {SECRET}"}
    headers |= dict.fromkeys(("Authorization", "Cookie", "X-Api-Key", "X-Gitlab-Token"), "hush")

    got = inputs_of(call("Tickets/new?a.b=%C3%BC+x&r=1&r=2&__x=1", b"\xef\xbb\xbfh\xc3\xa4", headers=headers))

    assert {name: value for name, value in got.items() if "Content-" not in name} == {
        "webhookBody": "hä",
        "webhookMethod": "POST",
        "webhookPath": "new",
        "webhookQuery_a_b": "ü x",
        "webhookQuery_r": ["1", "2"],
        "webhookHeader_X-Source": "erp",
    }


def mapping(**paths):
    return [{"name": name, "path": path} for name, path in paths.items()]


def test_mappings_give_whole_typed_values_and_a_list_of_one_stays_a_list():
    paths = {"n": "$.n", "o": "$.o", "miss": "$.x", "one": "$.items[*].n", "none": "$.x[*]", "long": "$.long"}
    published(fieldMappings=[*mapping(**paths, __x="$.n", webhookPath="$.n"), {}])
    body = b'{"n": 12345678901234567.10, "o": {"a": true}, "items": [{"n": 1}], "long": "%s"}' % (b"x" * 5000)

    got = inputs_of(call("Tickets/new?" + "&".join(f"q{n}={'y' * 3000}" for n in range(33)), body))

    assert [got.get(name, "not set") for name in paths] == [
        Decimal("12345678901234567.10"),
        {"a": True},
        "not set",
        [1],
        [],
        "x" * 5000,
    ]
    assert (got["webhookQuery_q32"], got["webhookPath"], "__x" in got) == ("y" * 3000, "new", False)
    assert "n" not in inputs_of(call(body=b"not JSON"))


def test_a_body_is_read_in_the_form_and_charset_that_it_declares():
    published(fieldMappings=mapping(id="$.id"))
    form, field = "application/x-www-form-urlencoded", b'Content-Disposition: form-data; name="id"'

    for body, content_type, expected in (
        (b"id=K%C3%B6ln+%26&x=1", form, "Köln &"),
        (b"id=K%F6ln&id=007", f"{form}; charset=ISO-8859-1", ["Köln", "007"]),
        (b'{"id": "a=b"}', form, "a=b"),
        (b'{"id": "K\xf6ln"}', "application/json; charset=iso-8859-1", "Köln"),
        ('{"id": "Köln"}'.encode("utf-16"), "application/json", "Köln"),
        (b"--b\r\n%s\r\n\r\nK\xc3\xb6ln\r\n--b--\r\n" % field, "multipart/form-data; boundary=b", "Köln"),
    ):
        assert inputs_of(call(body=body, content_type=content_type))["id"] == expected


def test_what_cannot_be_passed_on_whole_is_refused_by_name(settings):
    published(fieldMappings=mapping(id="$.id", all="$..*"))
    settings.NODEPILOT_RESULT_LIMIT_BYTES = 2**20

    for options, reason in (
        (
            {"address": "Tickets/new?" + "&".join(map(str, range(201)))},
            "201 query parameters; the limit is 200",
        ),
        ({"address": "Tickets/new?a.b=1&a_b=2"}, "'a.b' and 'a_b' would both be webhookQuery_a_b"),
        ({"address": "Tickets/new?city=K%F6ln"}, "The query parameter 'city' is not UTF-8 text"),
        ({"body": b"id=%F6", "content_type": "application/x-www-form-urlencoded"}, "field 'id' is not UTF-8"),
        ({"body": b'{"id": 1, "a'}, "The body is not valid JSON"),
        ({"body": b'[[["%s"]]]' % (b"x" * 2**19)}, "With 'all', the values are over the limit of 1 MiB"),
    ):
        assert reason in reason_for(call(**options), 400)


def test_a_mapping_that_takes_too_long_is_stopped(monkeypatch):
    published(fieldMappings=[{"name": "slow", "path": "$..*..*..*..*..*..*..nothing"}])
    monkeypatch.setattr(inputs, "MAPPING_SECONDS", 0.2)

    assert "time limit" in reason_for(call(body=b'{"a":' * 60 + b"1" + b"}" * 60), 400)


def test_the_body_must_be_text_and_at_most_one_mib():
    published()

    assert "not UTF-8 text (at byte 2)" in reason_for(call(body=b"h\xe4"), 400)
    assert "limit of 1 MiB" in reason_for(call(body=b"x" * (2**20 + 1)), 400)
    assert problem(call("Nothing", b"x" * (2**20 + 1)), 400)["code"] == "request-too-large"
    assert call(body=b"x" * 2**20).status_code == 202


def guess(address="Tickets/new", **options):
    return call(address, headers={"X-Webhook-Secret": "wrong"}, **options)


def test_only_refused_calls_count_and_they_keep_no_valid_caller_out(settings, caplog, admin_client):
    published()
    settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE = settings.NODEPILOT_TRIGGER_CALLS_PER_MINUTE = 2

    assert [call().status_code for _ in range(3)] == [202] * 3
    answers = [guess(), guess(), guess(), guess("Nothing"), call(), guess(REMOTE_ADDR="127.0.0.2")]

    assert [each.status_code for each in answers] == [404, 404, 429, 429, 202, 404]
    assert 0 < int(answers[2]["Retry-After"]) <= 60
    assert Api().post("/trigger/Tickets").status_code == 401
    assert caplog.text.count("127.0.0.1 is throttled") == 1
    source = TriggerSource.objects.get()
    assert source.refusals == 3
    assert "throttled at" in admin_client.get("/admin/triggers/triggersource/").text
    assert "last throttled at" in admin_client.get(f"/admin/triggers/triggersource/{source.pk}/change/").text
    CallWindow.objects.update(refused_since=timezone.now() - timedelta(minutes=1))
    assert guess().status_code == 404


def test_a_short_secret_cannot_be_guessed_and_only_guesses_at_it_lock_it(settings):
    published(secret="short")
    published("Other", secret="short")
    settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE = 2
    right = {"X-Webhook-Secret": "short"}

    assert [guess("Nothing").status_code for _ in range(3)] == [404, 404, 429]
    assert call(headers=right).status_code == 202
    assert [guess().status_code for _ in range(2)] == [429, 429]

    assert call(headers=right).status_code == 429
    assert call(headers=right, REMOTE_ADDR="127.0.0.2").status_code == 202
    assert call("Other/new", headers=right).status_code == 202


def test_a_flood_of_refused_calls_writes_nothing(settings):
    published()
    settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE = 1
    guess()

    with CaptureQueriesContext(connection) as queries:
        answers = [guess(), guess("Nothing"), call(body=b"x" * (2**20 + 1))]

    assert {each.status_code for each in answers} == {429}
    assert {each["sql"].split()[0] for each in queries} == {"SELECT"}


def test_a_flood_of_skipped_calls_is_counted_on_the_last_run_that_is_kept(monkeypatch):
    workflow = published()
    Workflow.objects.update(max_concurrent_executions=1, on_limit=Workflow.OnLimit.SKIP)
    monkeypatch.setattr(skips, "MOST_RUNS_PER_HOUR", 3)
    assert call().status_code == 202

    ids = [problem(call(), 409)["executionId"] for _ in range(5)]

    assert ids[0] != ids[1] == ids[2] == ids[3] == ids[4]
    assert workflow.executions.count() == 3
    assert "3 later starts were skipped too" in Execution.objects.get(pk=ids[1]).error_message
    assert TriggerSource.objects.get().overlaps == 5


def test_the_signature_covers_the_escaped_path_and_the_sorted_query():
    published("Büro Tickets", signatureMode=V2, signatureHeader="X-Sig", signaturePrefix="")
    path = "B%C3%BCro%20Tickets/new"
    headers = signed(path, "a=%C3%BC%20~&b=2&b=1&c=")
    headers["X-Sig"] = headers.pop("X-NodePilot-Signature").removeprefix("sha256=").upper()

    got = inputs_of(call(f"{path}?b=2&c&a=%c3%bc+%7e&b=1", headers=headers))

    assert got["webhookQuery_b"] == ["2", "1"]
    assert not [name for name in got if name.startswith("webhookHeader")]
    assert canonical_query("a=%FF") != canonical_query("a=%FE")


def test_a_signed_call_is_refused_if_anything_about_it_is_off():
    published(signatureMode=V2)
    for options, reason in (
        ({"headers": signed(body=b"other")}, "does not match"),
        ({"headers": signed(), "address": "Tickets/new?added=1"}, "does not match"),
        ({"headers": signed(secret=SECRET + "!")}, "does not match"),
        ({"headers": signed(age=400)}, "behind this server's clock"),
        ({"headers": signed(age=-500)}, "ahead of this server's clock"),
        ({"headers": signed(delivery="short")}, "16 to 128"),
        ({"headers": signed() | {"X-NodePilot-Timestamp": "1.5"}}, "Unix seconds"),
        ({"headers": signed() | {"X-NodePilot-Signature": "abc"}}, "does not start with 'sha256='"),
        ({}, "X-NodePilot-Timestamp is missing"),
    ):
        assert reason in reason_for(call(**options))

    assert not AcceptedDelivery.objects.exists()


def test_a_delivery_sent_on_many_connections_at_once_starts_one_run(transactional_db):
    published(signatureMode=V2)
    headers = signed(delivery="d" * 16)

    answers = all_at_once(
        [lambda n=n: call(headers=headers, REMOTE_ADDR=f"127.0.0.{n}") for n in range(1, 7)]
    )
    forget_old_deliveries()

    assert sorted(each.status_code for each in answers) == [202, *[404] * 5]
    assert "accepted before" in reason_for(call(headers=signed(delivery="d" * 16, age=5)))
    assert Execution.objects.count() == 1
    AcceptedDelivery.objects.update(at=timezone.now() - timedelta(days=8))
    forget_old_deliveries()
    assert not AcceptedDelivery.objects.exists()


def test_github_signs_the_body_in_either_content_type():
    published(signatureMode="github", fieldMappings=[{"name": "ref", "path": "$.ref"}])
    body, form = b'{"ref": "main"}', b"payload=%7B%22ref%22%3A%22dev%22%7D"

    assert call(body=body, headers=from_github(body, "ping")).json() == {"message": "Pong"}
    got = inputs_of(call("Tickets/new?unsigned=1", body, headers=from_github(body)))

    assert (got["ref"], got["webhookHeader_X-GitHub-Event"]) == ("main", "push")
    assert "webhookQuery_unsigned" not in got
    assert inputs_of(call(body=form, headers=from_github(form, delivery="2")))["ref"] == "dev"
    assert "accepted before" in reason_for(call(body=body, headers=from_github(body)))
    assert "does not match" in reason_for(call(body=form, headers=from_github(body, "ping")))
    assert Execution.objects.count() == 2


@pytest.mark.parametrize(
    "config",
    [
        {"signatureMode": "HMAC"},
        {"signatureMode": V2, "secret": "ü" * 15},
        {"signatureMode": "github", "secret": ""},
    ],
)
def test_a_weak_secret_or_the_retired_mode_blocks_publishing(config):
    with pytest.raises(Refusal) as refused:
        published(**config)

    assert refused.value.code == "weak_webhook_hmac_secret"


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([hook(signatureMode=V2, secret="ü" * 16)], []),
        ([hook(secret="")], [("warning", "config.secret")]),
        ([hook(secret="{{manual.x}}")], [("error", "config.secret")]),
        ([hook(path="{{globals.x}}")], [("error", "config.path")]),
        ([hook(fieldMappings=[{"name": "a", "path": "$["}])], [("error", "config.fieldMappings[0].path")]),
        (
            [
                hook(fieldMappings=mapping(env="$.tags[?(@.key == 'env')].value")),
                node("log", "log", {"message": "In {{manual.env}}"}, disabled=True),
            ],
            [("warning", "config.fieldMappings")],
        ),
        ([hook(), hook("second")], [("warning", None)]),
    ],
)
def test_validation_names_the_field(nodes, expected):
    assert [(each.level, each.field) for each in validate(graph(nodes)).problems] == expected


def test_a_secret_global_takes_the_publishers_right_and_its_present_value(make_user):
    editor = make_user(None)
    workflow = stored_workflow(
        "Tickets", chain(hook(secret="{{globals.Hook}}", signatureMode=V2)), published=False
    )
    grant(None, workflow, editor, "edit")
    # It does not exist yet, so publishing approves nothing.
    enable(editor, workflow)
    assert "no such global" in reason_for(call(headers=signed()))

    set_global("hook", SECRET, secret=True)
    assert "not allowed" in reason_for(call(headers=signed()))
    with pytest.raises(Forbidden):
        enable(editor, workflow)

    grant(None, GlobalVariable.objects.get(), editor, "use")
    assert call(headers=signed()).status_code == 202

    set_global("hook", "short", secret=True)
    assert "fewer than 32 bytes" in reason_for(call(headers=signed(secret="short")))


def test_a_webhook_whose_secret_is_gone_shows_as_failing_until_it_is_back():
    published(secret="{{globals.hook}}")
    check_health()
    assert "no such global" in TriggerSource.objects.failing().get().last_error

    set_global("hook", SECRET, secret=True)
    check_health()
    assert TriggerSource.objects.get().health == "healthy"


def test_a_call_that_is_skipped_at_the_limit_says_so_and_can_be_sent_again():
    workflow = published(signatureMode=V2)
    workflow.max_concurrent_executions, workflow.on_limit = 1, "skip"
    workflow.save()
    first, headers = call(headers=signed()).json()["executionId"], signed()

    answer = call(headers=headers)

    assert (answer.status_code, answer.json()["code"]) == (409, "run_skipped")
    assert first in answer.json()["detail"]
    assert Execution.objects.get(pk=answer.json()["executionId"]).status == "Skipped"
    verbs.cancel(None, Execution.objects.get(pk=first))
    assert [call(headers=headers).status_code for _ in range(2)] == [202, 404]
