"""Rules through the API and the admin."""

import pytest
from django.test import override_settings
from django.urls import reverse

from executions.alerts.access import visible_incidents
from executions.alerts.durations import in_words, read_seconds
from executions.alerts.evaluation import evaluate
from executions.alerts.sending import send_due
from executions.models.alerts import AlertIncident, AlertRule
from nodepilot.core.crypto import unseal
from nodepilot.core.models import AuditEntry
from tests.support.admin import form_values, signed_in, text_of
from tests.support.alerts import MAIL_SERVER, ended, make_rule
from tests.support.api import Api, problem, stored_folder, stored_workflow
from workflows.rights import Rights
from workflows.verbs.grants import grant

pytestmark = pytest.mark.django_db

WEBHOOK = {"webhookUrl": "https://user:hush@chat.invalid/hush", "webhookSecret": "hush" * 8}


@pytest.fixture
def workflow():
    return stored_workflow("<b>Report</b>")


@pytest.fixture
def manager(make_user, workflow):
    user = make_user(None, "manager")
    grant(None, workflow, user, "manage")
    return user


def body(workflow, **more):
    return {"name": "Watch", "workflowId": str(workflow.pk), "condition": "streak"} | more


def url(page, *arguments):
    return reverse(f"admin:executions_{page}", args=arguments)


def test_a_rules_life_through_the_api_is_audited_and_shows_no_secret(manager, workflow):
    api = Api(manager)
    made = api.post("/alerts/rules", body(workflow, **WEBHOOK))
    path = made["Location"].removeprefix("/api")
    assert api.put(path, {"name": "Slow", "condition": "LONGRUN", "seconds": 90}).status_code == 204

    (listed,) = api.get("/alerts/rules").json()
    assert listed == api.get(path).json()
    assert (listed["condition"], listed["webhookHost"], listed["updatedBy"]) == (
        "longRun",
        "chat.invalid",
        "manager",
    )
    assert [each["channel"] for each in api.post(f"{path}/test").json()] == ["webhook"]
    assert api.get("/alerts/deliveries?state=pending").json()["total"] == 1
    assert "hush" not in f"{listed}{AlertRule.objects.values()[0]}{list(AuditEntry.objects.values())}"
    assert api.delete(path).status_code == 204
    actions = AuditEntry.objects.filter(action__startswith="alert-rule.").values_list("action", flat=True)
    assert sorted(actions) == [f"alert-rule.{each}" for each in ("change", "create", "delete", "test")]


def test_a_bad_rule_is_refused_naming_the_field(manager, workflow):
    api = Api(manager)
    for change, message in (
        ({"name": " "}, "name:"),
        ({"workflowId": None}, "either a workflow or a folder"),
        ({"condition": "noSuccess"}, "seconds:"),
        ({"runs": 0}, "runs:"),
        ({"emails": ["a@b\r\nBcc: c@d"]}, "emails:"),
        ({"emails": [f"{n}@b" for n in range(21)]}, "limit of 20"),
        (WEBHOOK | {"webhookUrl": "ftp://chat.invalid"}, "webhookUrl:"),
        (WEBHOOK | {"webhookSecret": None}, "webhookSecret: must have 32 bytes"),
    ):
        assert message in problem(api.post("/alerts/rules", body(workflow, **change)), 400)["detail"]
    assert not AlertRule.objects.exists()


def test_a_rule_reaches_no_further_than_its_authors_rights(manager, workflow):
    api, other = Api(manager), stored_workflow("Other")
    attempts = [body(other), body(workflow, notifyWorkflowId=str(other.pk))]
    assert [api.post("/alerts/rules", each).status_code for each in attempts] == [400, 400]
    grant(None, other, manager, "view")
    assert [api.post("/alerts/rules", each).status_code for each in attempts] == [403, 403]

    # Nor does an admin's rule lend them the admin's right to run it.
    path = f"/alerts/rules/{make_rule(workflow, notify_workflow=other).pk}"
    problem(api.post(f"{path}/test"), 403)
    problem(api.put(path, attempts[1]), 403)
    assert "stays with" in problem(api.put(path, body(other)), 400)["detail"]


def test_an_incident_is_seen_with_its_workflow_and_its_error_only_by_editors(make_user):
    team = stored_folder()
    own, other = stored_workflow("Own", folder=team), stored_workflow("Other", folder=team)
    viewer = make_user(None)
    grant(None, own, viewer, "view")
    make_rule(team, runs=1)
    ended(own, "failed", "ok", "failed", error_message="From a script.")
    ended(other, "failed")
    evaluate()
    api = Api(viewer)

    (shown,) = api.get("/alerts/incidents?state=open").json()["items"]
    assert [str(each.pk) for each in visible_incidents(Rights(viewer)).filter(closed_at=None)] == [
        shown["id"]
    ]
    assert (shown["workflowId"], shown["detail"]) == (str(own.pk), None)
    assert [
        api.get(f"/alerts/{each}").json()["total"] for each in ("incidents?state=closed", "deliveries")
    ] == [1, 0]
    grant(None, own, viewer, "edit")
    assert api.get("/alerts/incidents").json()["items"][0]["detail"] == "From a script."


@override_settings(**MAIL_SERVER)
def test_the_form_makes_a_rule_and_saving_it_untouched_changes_nothing(manager, workflow):
    client = signed_in(manager)
    values = form_values(client.get(f"{url('alertrule_add')}?workflow={workflow.pk}")) | {
        "name": "Quiet",
        "condition": "noSuccess",
        "emails": "a@example.test\r\n\r\nb@example.test",
        "webhook_url": WEBHOOK["webhookUrl"],
        "webhook_secret": WEBHOOK["webhookSecret"],
    }
    refused = text_of(client.post(url("alertrule_add"), values | {"seconds": "5"}))
    assert "a number and a unit" in refused
    assert "Enter the secret again." in refused
    page = client.post(url("alertrule_add"), values | {"seconds": "1,5 days"}, follow=True)
    assert "No success for 1 d 12 h" in text_of(page)

    rule = AlertRule.objects.get()
    before = AlertRule.objects.values()[0]
    form = client.get(url("alertrule_edit", rule.pk))
    assert client.post(url("alertrule_edit", rule.pk), form_values(form)).status_code == 302
    assert AlertRule.objects.values()[0] | {"updated_at": None} == before | {"updated_at": None}
    assert unseal(rule.sealed_webhook_url) == WEBHOOK["webhookUrl"]
    assert "hush" not in form.text + page.text

    client.post(url("alertrule_edit", rule.pk), form_values(form) | {"remove_webhook": "on"})
    assert AlertRule.objects.filter(sealed_webhook_url="", sealed_webhook_secret="").exists()


def test_the_pages_show_an_open_incident_and_why_its_mail_did_not_go_out(manager, workflow):
    client, rule = signed_in(manager), make_rule(workflow, runs=1)
    ended(workflow, "failed")
    evaluate()
    send_due()

    assert "Alerting Undelivered" in text_of(client.get(url("alertrule_changelist")))
    assert "'<b>Report</b>' failed" in text_of(client.get(url("alertincident_changelist") + "?state=open"))
    for page in (
        url("alertrule_change", rule.pk),
        url("alertincident_change", AlertIncident.objects.get().pk),
        url("alertdelivery_changelist"),
    ):
        assert "Email is not set up" in text_of(client.get(page))


@pytest.mark.parametrize("seconds", [0, 59, 60, 3661, 90_000])
def test_a_length_of_time_reads_back(seconds):
    assert read_seconds(in_words(seconds)) == seconds
