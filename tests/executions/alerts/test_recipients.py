"""A rule's recipients change while there is news, or cannot be reached at all."""

import pytest
from django.test import override_settings
from django.urls import reverse

from executions.alerts.evaluation import evaluate
from executions.alerts.verbs import save_rule, send_again
from executions.models.alerts import AlertDelivery, AlertRule
from nodepilot.core.errors import Conflict
from tests.support.admin import text_of
from tests.support.alerts import MAIL_SERVER, ended, make_rule
from tests.support.api import Api, stored_workflow

pytestmark = pytest.mark.django_db

TYPO, RIGHT, OTHER = "ops@exampel.test", "ops@example.test", "boss@example.test"


@pytest.fixture
def workflow():
    return stored_workflow("Report")


def after(workflow, outcome):
    ended(workflow, outcome)
    evaluate()


@override_settings(**MAIL_SERVER)
def readdress(rule, *emails):
    rule.emails = list(emails)
    save_rule(None, rule)


def mails():
    return sorted(AlertDelivery.objects.values_list("email", "event"))


@pytest.mark.parametrize("state", ["pending", "failed"])
def test_a_corrected_address_gets_the_open_alert_and_its_all_clear_and_the_typo_nothing(workflow, state):
    rule = make_rule(workflow, runs=1, emails=[TYPO, OTHER])
    after(workflow, "failed")
    AlertDelivery.objects.update(state=state, error="No such domain.")

    readdress(rule, RIGHT, OTHER)
    after(workflow, "ok")

    assert mails() == [(OTHER, "alert"), (OTHER, "allClear"), (RIGHT, "alert"), (RIGHT, "allClear")]


def test_what_was_still_on_its_way_follows_in_order_although_the_trouble_is_over(workflow):
    rule = make_rule(workflow, runs=1, emails=[TYPO])
    after(workflow, "failed")
    after(workflow, "ok")
    texts = set(AlertDelivery.objects.filter(event="alert").values_list("message_json"))

    readdress(rule, RIGHT)

    assert mails() == [(RIGHT, "alert"), (RIGHT, "allClear")]
    assert {(AlertDelivery.objects.get(event="allClear").after.message_json,)} == texts


def test_an_address_that_has_the_alert_gets_no_second_one_and_still_the_all_clear(workflow):
    rule = make_rule(workflow, runs=1, emails=[RIGHT])
    after(workflow, "failed")
    AlertDelivery.objects.update(state="sent", due_at=None)

    for emails in ([], [RIGHT], []):
        readdress(rule, *emails)
    after(workflow, "ok")

    assert mails() == [(RIGHT, "alert"), (RIGHT, "allClear")]


def test_an_alert_that_was_given_up_cannot_be_sent_to_an_address_that_is_gone(workflow):
    rule = make_rule(workflow, runs=1, emails=[TYPO])
    after(workflow, "failed")
    after(workflow, "ok")
    AlertDelivery.objects.update(state="failed", due_at=None, error="No such domain.")
    readdress(rule, RIGHT)

    with pytest.raises(Conflict, match="no longer tells"):
        send_again(None, AlertDelivery.objects.get(event="alert"))


def test_another_webhook_gets_the_open_alert_but_the_same_one_not_again(workflow):
    rule = make_rule(workflow, runs=1, emails=[], url="https://chat.invalid/old", secret="hush" * 8)
    after(workflow, "failed")
    AlertDelivery.objects.update(state="sent", due_at=None)

    save_rule(None, rule, "https://chat.invalid/old")
    assert mails() == [("", "alert")]
    save_rule(None, rule, "https://chat.invalid/new")
    after(workflow, "ok")
    assert mails() == [("", "alert"), ("", "alert"), ("", "allClear")]


def test_addresses_need_a_mail_server_but_a_stored_rule_can_still_be_changed(administrator, workflow):
    api, rule = Api(administrator.user), make_rule(workflow, emails=[RIGHT])
    body = {"name": "Renamed", "condition": "streak", "emails": [RIGHT]}

    assert "NODEPILOT_SMTP_HOST" in api.post("/alerts/rules", body | {"workflowId": str(workflow.pk)}).text
    assert api.put(f"/alerts/rules/{rule.pk}", body | {"emails": [OTHER]}).status_code == 400
    assert api.put(f"/alerts/rules/{rule.pk}", body).status_code == 204
    assert AlertRule.objects.get().name == "Renamed"
    page = administrator.get(reverse("admin:executions_alertrule_change", args=[rule.pk]))
    assert "No mail server is set up" in text_of(page)
