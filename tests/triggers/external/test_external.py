import json
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from executions.models import Execution
from nodepilot.core.models import AuditEntry
from tests.support.api import Api, problem, stored_workflow
from tests.support.definitions import chain, node
from tests.support.racing import all_at_once
from triggers.external.verbs import create_key, revoke_key
from triggers.models import CallWindow, IdempotentCall, TriggerKey
from workflows.models import Workflow
from workflows.verbs.editing import Draft, save
from workflows.verbs.grants import grant
from workflows.verbs.locking import lock
from workflows.verbs.publishing import disable

pytestmark = pytest.mark.postgresql


@pytest.fixture
def maker(make_user):
    return make_user("Admin")


@pytest.fixture
def workflow(db):
    return stored_workflow("Report")


@pytest.fixture
def secret(maker, workflow):
    return create_key(maker, "monitor", [workflow])[1]


def call(secret, target="Report", body=None, *, once=None, address="192.0.2.1"):
    headers = {"X-Api-Key": secret} | ({"Idempotency-Key": once} if once else {})
    return Api().post(f"/trigger/{target}", body, headers=headers, REMOTE_ADDR=address)


def test_a_key_starts_a_run_in_its_makers_name(secret):
    response = call(secret, body={"parameters": {"host": "web1"}})

    run = response.json()
    assert response.status_code == 202
    assert response["Location"] == f"/api/executions/{run['id']}"
    assert (run["triggeredBy"], run["startedByUsername"], run["status"]) == ("api", "admin", "Pending")
    assert json.loads(run["inputParametersJson"]) == {"host": "web1"}


def test_a_start_that_is_skipped_at_the_limit_answers_with_the_skipped_run(secret):
    Workflow.objects.update(max_concurrent_executions=1, on_limit="skip")

    first, second = call(secret).json(), call(secret).json()

    assert (second["status"], first["id"] in second["errorMessage"]) == ("Skipped", True)


def test_each_use_is_noted(secret):
    run = call(secret).json()

    assert run["id"] in AuditEntry.objects.get(action="trigger-key.use", object_name="monitor").detail
    assert TriggerKey.objects.get().last_used_at


def test_the_workflow_is_found_by_id_or_by_name_in_any_case(maker):
    workflow = stored_workflow("Ops/Größe")
    stored_workflow("Ops/Größe")
    _, secret = create_key(maker, "monitor", [workflow])

    for target in (workflow.pk, str(workflow.pk).upper(), "ops/größe"):
        assert call(secret, target).json()["workflowId"] == str(workflow.pk)


def test_a_draft_changes_nothing_for_the_caller(maker, workflow, secret):
    lock(maker, workflow)
    save(maker, workflow, Draft("Renamed", chain()))

    assert call(secret).json()["version"] == workflow.published_version.number


@pytest.mark.parametrize("sent", ["", "npk_unknown", "\xff\0"], ids=ascii)
def test_a_missing_or_unknown_key_is_401(secret, sent):
    problem(call(sent), 401)


def test_keys_and_tokens_do_not_stand_in_for_each_other(maker, secret):
    api = Api(maker)
    problem(api.post("/trigger/Report"), 401)

    api.token = secret
    problem(api.get("/workflows", headers={"X-Api-Key": secret}), 401)


def test_a_revoked_key_is_401(maker, secret):
    revoke_key(maker, TriggerKey.objects.get())

    problem(call(secret), 401)


def test_a_key_stops_with_its_makers_account(maker, secret):
    maker.is_active = False
    maker.save()

    problem(call(secret), 401)


def test_a_key_stops_with_its_makers_right_to_run(maker, workflow, secret):
    call(secret, once="a")
    maker.groups.clear()
    grant(None, workflow, maker, "view")

    problem(call(secret), 404)
    problem(call(secret, once="a"), 404)


@pytest.mark.parametrize("target", ["Missing", "Unlisted", "Disabled", "Scheduled", "Muted", "a%00b"])
def test_what_the_key_cannot_start_is_404(maker, target):
    schedule = node("cron", "scheduleTrigger", {"cronExpression": "0 3 * * *"})
    muted = chain(schedule, node("note"))
    muted["nodes"].append(node("start", "manualTrigger", disabled=True))
    stored_workflow("Unlisted")
    listed = [stored_workflow("Disabled"), stored_workflow("disabled"), stored_workflow("Muted", muted)]
    _, secret = create_key(maker, "monitor", [*listed, stored_workflow("Scheduled", chain(schedule))])
    disable(None, listed[0])

    assert "This key cannot start" in problem(call(secret, target), 404)["detail"]


@pytest.mark.parametrize(
    ("parameters", "status"),
    [
        ({f"p{n}": "" for n in range(200)}, 202),
        ({f"p{n}": "" for n in range(201)}, 400),
        ({"n" * 200: "v" * 8192}, 202),
        ({"n" * 201: ""}, 400),
        ({"n": "v" * 8193}, 400),
        ({"__reserved": ""}, 400),
        ({"n": [1]}, 202),
        ({"n": ["v" * 8192]}, 400),
        (["n"], 400),
        ({"\0": "\ud800", "n": None}, 202),
        (None, 202),
    ],
)
def test_parameters_have_limits(secret, parameters, status):
    assert call(secret, body={"parameters": parameters}).status_code == status
    assert Execution.objects.count() == (status == 202)


def test_the_body_has_a_limit(secret):
    assert call(secret, body=b"{}".ljust(256 * 1024)).status_code == 202
    assert "256 KiB" in problem(call(secret, body=b"{}".ljust(256 * 1024 + 1)), 400)["detail"]


def test_the_idempotency_key_has_a_limit(secret):
    assert [call(secret, once="k" * length).status_code for length in (200, 201)] == [202, 400]


def test_a_repeated_idempotency_key_gives_the_first_run(secret):
    first, second = call(secret, once="a"), call(secret, once="a")

    assert (second.status_code, second["Idempotent-Replayed"]) == (200, "true")
    assert "Idempotent-Replayed" not in first
    assert second.json()["id"] == first.json()["id"] == str(Execution.objects.get().pk)


def test_an_idempotency_key_does_not_stand_in_for_another_workflow(maker, workflow):
    secret = create_key(maker, "both", [workflow, stored_workflow("Other")])[1]

    assert [call(secret, name, once="a").status_code for name in ("Report", "Other")] == [202, 409]


def test_each_trigger_key_has_its_own_idempotency_keys(maker, workflow, secret):
    call(secret, once="a")

    assert call(create_key(maker, "other", [workflow])[1], once="a").status_code == 202


def test_a_refused_call_does_not_use_up_its_idempotency_key(secret):
    call(secret, body={"parameters": {"__x": ""}}, once="a")

    assert call(secret, once="a").status_code == 202


def test_idempotency_keys_are_forgotten_after_a_day(secret):
    call(secret, once="a")
    call(secret, once="b")
    IdempotentCall.objects.update(at=timezone.now() - timedelta(hours=24))

    assert call(secret, once="a").status_code == 202
    assert IdempotentCall.objects.count() == 1


def test_concurrent_calls_with_one_idempotency_key_start_one_run(transactional_db, secret):
    answers = all_at_once([partial(call, secret, once="a", address=f"192.0.2.{n}") for n in range(12)])

    assert sorted(each.status_code for each in answers) == [200] * 11 + [202]
    assert {each.json()["id"] for each in answers} == {str(Execution.objects.get().pk)}


def test_the_concurrency_limit_holds(secret):
    Workflow.objects.update(max_concurrent_executions=1, on_limit="skip")

    assert [call(secret).json()["status"] for _ in range(2)] == ["Pending", "Skipped"]


def test_only_wrong_keys_count_and_they_keep_no_valid_caller_out(secret, settings, caplog):
    settings.NODEPILOT_TRIGGER_CALLS_PER_MINUTE = 2

    answers = [call(key) for key in (secret, secret, secret, "wrong", "wrong", "wrong", secret)]

    assert [each.status_code for each in answers] == [202, 202, 202, 401, 401, 429, 202]
    problem(answers[5], 429)
    assert 0 < int(answers[5]["Retry-After"]) <= 60
    assert caplog.text.count("192.0.2.1 is throttled") == 1
    assert call("wrong", address="192.0.2.2").status_code == 401
    CallWindow.objects.update(refused_since=timezone.now() - timedelta(minutes=1))
    assert call("wrong").status_code == 401


def test_addresses_that_fell_silent_are_forgotten(db):
    CallWindow.objects.create(address="192.0.2.9", last_at=timezone.now() - timedelta(minutes=2))

    call("wrong")

    assert CallWindow.objects.get().address == "192.0.2.1"


def test_the_rate_limit_holds_across_connections(transactional_db, settings):
    settings.NODEPILOT_TRIGGER_CALLS_PER_MINUTE = 5

    answers = all_at_once([partial(call, "wrong")] * 12)

    assert sorted(each.status_code for each in answers) == [401] * 5 + [429] * 7
