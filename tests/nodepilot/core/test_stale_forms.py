"""Forms that were opened before somebody else's change. tests/access/test_forms.py walks all of them."""

import json
from functools import partial

import pytest
from django.contrib.auth.models import Group
from django.urls import reverse

from executions.models import Execution
from nodepilot.core.crypto import unseal
from nodepilot.core.models import User
from tests.support.admin import admin_url, find, make_workflow, sent_by, signed_in, text_of, workflow_url
from tests.support.alerts import make_rule
from tests.support.api import stored_credential, stored_machine
from tests.support.definitions import chain, node
from tests.support.engine import set_global
from tests.support.racing import all_at_once
from workflows.models import GlobalVariable
from workflows.resources.credentials.verbs import save_credential
from workflows.verbs.editing import Draft
from workflows.verbs.grants import grant, grants_on
from workflows.verbs.publishing import publish

pytestmark = pytest.mark.django_db


def send(client, page, **typed):
    return client.post(page.wsgi_request.path, sent_by(page) | typed)


def notice(page):
    return text_of(page, "//*[@role='alert']/p | //ul[contains(@class,'nonfield')]/li")


def test_a_user_stays_deactivated_and_out_of_a_group_while_what_was_typed_is_saved(administrator, make_user):
    user, viewers = make_user("Operator"), Group.objects.get(name="Viewer")
    opened = administrator.get(reverse("admin:core_user_change", args=[user.pk]))
    ticked = [user.groups.get().pk, viewers.pk]
    User.objects.filter(pk=user.pk).update(is_active=False)
    user.groups.clear()

    refused = send(administrator, opened, email="new@example.test", groups=ticked)

    assert "Active is now off. Groups: now without 'Operator'." in notice(refused)
    assert User.objects.get(pk=user.pk).email == ""
    assert send(administrator, refused).status_code == 302
    user.refresh_from_db()
    assert (user.is_active, user.email, user.groups.get()) == (False, "new@example.test", viewers)


def test_a_credential_stays_restricted_and_no_password_is_shown(administrator):
    credential, machine = stored_credential(), stored_machine()
    opened = administrator.get(admin_url("credential", "edit", credential))
    credential.is_restricted, credential.name = True, "<b>Theirs</b>"
    save_credential(None, credential, "hush-theirs", [machine])

    refused = send(administrator, opened, name="Mine", password="hush-mine")

    assert "What is stored as the password was changed." in notice(refused)
    assert "Name is now '<b>Theirs</b>'. What you entered would replace that." in notice(refused)
    assert "hush" not in refused.text
    assert "Enter the password again." in text_of(refused)
    assert send(administrator, refused).status_code == 302
    credential.refresh_from_db()
    assert (credential.name, credential.is_restricted, credential.machines.get()) == ("Mine", True, machine)
    assert unseal(credential.sealed_password) == "hush-theirs"


def test_a_change_that_both_made_is_no_conflict(administrator):
    machine = stored_machine()
    opened = administrator.get(admin_url("machine", "edit", machine))

    assert [send(administrator, opened, tags="web", _=n).status_code for n in (1, 2)] == [302, 302]


@pytest.mark.parametrize(
    ("was_secret", "typed"), [(False, {}), (False, {"value": "hush-2"}), (True, {"value": "hush-2"})]
)
def test_a_global_that_became_secret_or_plain_shows_no_secret(administrator, was_secret, typed):
    set_global("key", "hush", secret=was_secret)
    opened = administrator.get(admin_url("globalvariable", "change", GlobalVariable.objects.get()))
    set_global("key", "open" if was_secret else "hush", secret=not was_secret)

    refused = send(administrator, opened, description="Mine", **typed)

    assert "Nothing was saved" in notice(refused)
    assert "hush" not in refused.text
    assert (sent_by(refused)["is_secret"], sent_by(refused)["description"]) == (["on"], ["Mine"])


def test_a_rules_conflict_shows_no_webhook(administrator):
    rule = make_rule(make_workflow(), emails=[])
    opened = administrator.get(reverse("admin:executions_alertrule_edit", args=[rule.pk]))
    assert send(administrator, opened, webhook_url="https://a.invalid/hush", webhook_secret="hush" * 8).url

    refused = send(administrator, opened, webhook_url="https://b.invalid/hush", webhook_secret="hush" * 9)

    assert "The webhook was changed." in notice(refused)
    assert "hush" not in refused.text


def test_an_old_page_neither_brings_back_a_grant_nor_replaces_one(administrator, guest):
    workflow = make_workflow()

    def grant_on(page, form):
        (found,) = find(page, f"//*[@id='grants']//form[{form}]")
        sent = dict(found.form_values()) | {"holder": f"user:{guest.user.pk}", "right": "edit"}
        return text_of(administrator.post(found.action, sent, follow=True), "//*[@class='messagelist']")

    without = administrator.get(workflow_url("change", workflow))
    grant(None, workflow, guest.user, "view")
    assert "was set to 'view' after you opened" in grant_on(without, "@id")
    with_it = administrator.get(workflow_url("change", workflow))
    grant(None, workflow, guest.user, None)
    assert "was removed after you opened" in grant_on(with_it, "not(@id)")
    assert grants_on(None, workflow) == []


def asking(*parameters):
    return chain(node("start", "manualTrigger", {"parameters": list(parameters)}), node("note"))


def test_a_run_form_from_before_a_publish_starts_nothing_and_takes_the_new_defaults(operator):
    host, token = {"name": "host"}, {"name": "pin", "type": "secret"}
    workflow = make_workflow(
        "Purge", asking(host, token, {"name": "old"}, {"name": "env", "default": "prod"})
    )
    opened = operator.get(workflow_url("run", workflow))
    dry_run = {"name": "dryRun", "type": "boolean", "default": True}
    publish(
        None,
        workflow,
        Draft("Purge", asking(host, {"name": "pin"}, dry_run, {"name": "env", "default": "test"})),
    )

    refused = send(operator, opened, **{"input-host": "web1", "input-pin": "hush", "input-old": "typed"})

    assert not Execution.objects.exists()
    assert "It would now run version 2." in notice(refused)
    assert "'old' is no longer asked for. You had entered 'typed'." in notice(refused)
    assert "hush" not in refused.text
    assert send(operator, refused).status_code == 302
    inputs = json.loads(Execution.objects.get().inputs_json)
    assert (inputs["host"], inputs["dryRun"], inputs["env"]) == ("web1", True, "test")


@pytest.mark.parametrize("damaged", ["x", "[1,2]", '[{"name":1},[]]'])
def test_damaged_fingerprints_are_a_bad_request(administrator, damaged):
    opened = administrator.get(admin_url("machine", "edit", stored_machine()))

    assert send(administrator, opened, seen=damaged).status_code == 400


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_of_several_who_save_at_once_one_wins(make_user):
    url = admin_url("machine", "edit", machine := stored_machine())
    clients = {name: signed_in(make_user("Admin", name)) for name in "abcd"}
    forms = {name: sent_by(client.get(url)) | {"tags": name} for name, client in clients.items()}

    answers = all_at_once([partial(clients[name].post, url, forms[name]) for name in clients])

    machine.refresh_from_db()
    assert [name for name, each in zip(clients, answers, strict=True) if each.status_code == 302] == [
        machine.tags
    ]
