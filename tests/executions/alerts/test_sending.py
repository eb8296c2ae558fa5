import json
import threading

import pytest

from executions import verbs
from executions.alerts import sending
from executions.alerts.evaluation import evaluate
from executions.alerts.sending import send_due, start_senders
from executions.alerts.verbs import send_again, send_test
from executions.cluster.inline import driving
from executions.models import Execution
from executions.models.alerts import AlertDelivery, AlertIncident
from nodepilot.core.errors import Conflict
from tests.support.alerts import ended, later, make_rule
from tests.support.api import Api, stored_run, stored_workflow
from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.http import Answer, HttpServer
from tests.support.racing import all_at_once
from tests.support.smtp import SmtpServer
from workflows.models import Workflow
from workflows.verbs.grants import grant

pytestmark = pytest.mark.django_db

SECRET = "s" * 32


@pytest.fixture
def smtp(settings):
    with SmtpServer() as server:
        yield server.use(settings)


@pytest.fixture
def http(settings):
    settings.NODEPILOT_HTTP_ALLOW = ["127.0.0.1"]
    with HttpServer() as server:
        yield server


@pytest.fixture
def workflow():
    return stored_workflow()


def happen(workflow, *outcomes):
    ended(workflow, *outcomes)
    evaluate()


def subjects(smtp):
    return [mail.message["Subject"].strip() for mail in smtp.mails]


def test_a_refused_mail_is_retried_and_its_all_clear_does_not_overtake_it(workflow, smtp):
    make_rule(workflow, runs=1)
    smtp.answers = ["451 Later"] * 2
    happen(workflow, "failed", "ok", "failed")

    for now in (None, None, later(seconds=90)):
        send_due(now)
    first = AlertDelivery.objects.get(attempts=2)
    assert (smtp.mails, first.state) == ([], "pending")
    assert "451 Later" in first.error

    send_due(later(minutes=5))
    assert [each.split(":")[0] for each in subjects(smtp)] == [
        "[NodePilot] Alert",
        "[NodePilot] All clear",
        "[NodePilot] Alert",
    ]
    assert Api().client.get(smtp.mails[0].text.split()[-1]).status_code != 404


def test_one_bad_address_fails_alone_for_all_to_see_and_can_be_sent_again(workflow, smtp):
    make_rule(workflow, runs=1, emails=["a@example.test; Gone <gone@example.test>", "A@example.test"])
    smtp.unknown_recipients = {"gone@example.test"}
    happen(workflow, "failed")
    send_due()
    send_due(later(hours=25))
    failed = AlertDelivery.objects.get(state="failed")
    assert (len(smtp.mails), failed.email, failed.due_at) == (1, "gone@example.test", None)

    smtp.unknown_recipients = set()
    send_again(None, failed)
    send_due()
    assert smtp.mails[1].recipients == ["gone@example.test"]
    with pytest.raises(Conflict):
        send_again(None, failed)


def test_senders_that_race_send_each_message_once(transactional_db, workflow, smtp):
    make_rule(workflow, runs=1, emails=[f"{n}@example.test" for n in range(6)])
    happen(workflow, "failed")

    all_at_once([send_due] * 4)

    assert sorted(mail.recipients[0] for mail in smtp.mails) == [f"{n}@example.test" for n in range(6)]


def test_a_message_whose_sender_died_is_sent_when_the_claim_runs_out(workflow, smtp, monkeypatch):
    make_rule(workflow, runs=1)
    happen(workflow, "failed")
    with monkeypatch.context() as dying:
        dying.setattr(sending, "_attempt", lambda *_: None)
        send_due()
    send_due()
    assert smtp.mails == []

    send_due(later(minutes=4))
    assert len(smtp.mails) == 1


def test_a_slow_receiver_holds_up_neither_the_caller_nor_the_mail(transactional_db, workflow, smtp, http):
    answer = threading.Event()
    make_rule(
        workflow,
        runs=1,
        url=http.on("/slow", lambda _: Answer(200 if answer.wait(60) else 500)),
        secret=SECRET,
    )
    happen(workflow, "failed")

    start_senders()
    wait_until(lambda: smtp.mails and http.requests)
    assert AlertDelivery.objects.get(channel="webhook").state == "pending"

    answer.set()
    wait_until(lambda: not any(each.name == "alert-sender" for each in threading.enumerate()))
    assert set(AlertDelivery.objects.values_list("state", "attempts")) == {("sent", 1)}


def test_the_webhook_is_signed_so_that_our_own_trigger_accepts_it_once(workflow, http):
    hook = node("hook", "webhookTrigger", {"secret": SECRET, "signatureMode": "nodepilot-hmac-v2"})
    stored_workflow("On call", chain(hook))
    http.on("*", Answer(302, headers={"Location": "/elsewhere"}), Answer(204))
    make_rule(workflow, runs=1, emails=[], url=http.url("/api/webhooks/On call?b=ü&a=1"), secret=SECRET)
    happen(workflow, "failed")
    send_due()
    assert AlertDelivery.objects.get().error == f"127.0.0.1:{http.port} answered HTTP 302."
    send_due(later(minutes=1))

    passed_on = [
        Api().post(
            each.target.removeprefix("/api"),
            each.body,
            headers={k: v for k, v in each.headers.items() if "NodePilot" in k},
        )
        for each in http.requests
    ]

    assert [each.status_code for each in passed_on] == [202, 404]
    assert http.requests[1].json["text"] == "Alert: 'Report' failed."
    assert http.requests[1].json["workflowId"] == str(workflow.pk)


def test_a_test_gets_one_attempt_and_the_address_policy_applies(workflow, http, settings):
    settings.NODEPILOT_HTTP_ALLOW = []
    send_test(None, make_rule(workflow, url=http.url("/token"), secret=SECRET))
    send_due()

    errors = dict(AlertDelivery.objects.filter(state="failed").values_list("channel", "error"))
    assert "NODEPILOT_SMTP_HOST" in errors["email"]
    assert "NODEPILOT_HTTP_ALLOW" in errors["webhook"]
    assert http.requests == []


def test_the_workflow_starts_in_the_authors_name_once_it_is_free_and_while_they_may_run_it(
    workflow, make_user
):
    author, pager = make_user(None), stored_workflow("Pager")
    Workflow.objects.filter(pk=pager.pk).update(max_concurrent_executions=1, on_limit="skip")
    busy = stored_run(pager, "Running")
    grant(None, workflow, author, "manage")
    grant(None, pager, author, "run")
    make_rule(workflow, runs=1, emails=[], notify_workflow=pager, by=author)
    happen(workflow, "failed", "ok")
    send_due()
    assert "busy" in AlertDelivery.objects.get(event="alert", state="pending").error

    busy.delete()
    send_due(later(minutes=1))
    run = pager.executions.get()
    assert (run.started_by, json.loads(run.inputs_json)["event"]) == (author, "alert")

    run.delete()
    grant(None, pager, author, "view")
    send_due(later(minutes=2))
    assert "no longer allowed" in AlertDelivery.objects.get(event="allClear").error
    assert not pager.executions.exists()


def test_an_alert_workflow_that_fails_is_reported_by_mail_but_starts_nothing(transactional_db, smtp):
    broken = chain(node("fail", "log", {"message": "{{manual.missing}}"}))
    workflow, _ = stored_workflow("Job", broken), stored_workflow("Helper", broken)
    pager = stored_workflow("Pager", chain(node("call", "startWorkflow", {"workflowNameOrId": "Helper"})))
    make_rule(workflow.folder, runs=1, notify_workflow=pager)

    with driving():
        verbs.start(None, workflow)
        for _ in range(4):
            wait_until(lambda: not Execution.objects.live().exists())
            evaluate()
            send_due()

    assert Execution.objects.count() == AlertIncident.objects.count() == len(smtp.mails) == 3


def test_a_suspended_rule_says_so_and_nothing_else(workflow, smtp, make_user):
    author = make_user("Admin")
    make_rule(workflow, runs=1, by=author, notify_workflow=stored_workflow())
    happen(workflow, "failed")
    author.delete()

    happen(workflow, "ok")
    send_due()

    assert subjects(smtp) == ["[NodePilot] Alert: The alert rule 'Watch' is suspended, and watches nothing."]
    assert AlertDelivery.objects.filter(incident__workflow=None).count() == 1
