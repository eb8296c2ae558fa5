import pytest
from django.contrib.auth.models import Group

from tests.support.admin import admin_url, find, granted, make_folder, make_workflow, text_of, workflow_url
from workflows.models import Credential, GlobalVariable, Machine
from workflows.verbs.grants import Grant, grant, grants_on

MAKERS = {
    "workflow": make_workflow,
    "folder": lambda: make_folder("Team"),
    "machine": lambda: Machine.objects.create(name="web", hostname="127.0.0.1"),
    "credential": lambda: Credential.objects.create(name="svc", username="svc"),
    "globalvariable": lambda: GlobalVariable.objects.create(name="token", is_secret=True),
}


def change(client, workflow, **entered):
    return client.post(workflow_url("grant", workflow), entered, follow=True)


@pytest.mark.parametrize("kind", MAKERS)
def test_a_grant_made_on_a_page_opens_that_page(administrator, guest, kind):
    subject = MAKERS[kind]()
    page = admin_url(kind, "change", subject)
    [form] = find(administrator.get(page), "//form[@id='new-grant']")
    assert guest.get(page).status_code == 404

    administrator.post(form.action, dict(form.form_values()) | {"holder": f"user:{guest.user.pk}"})

    assert guest.get(page).status_code == 200


@pytest.mark.parametrize("kind", MAKERS)
def test_an_operator_neither_sees_nor_changes_grants(operator, kind):
    subject = MAKERS[kind]()

    assert find(operator.get(admin_url(kind, "change", subject)), "//*[@id='grants']") == []
    assert operator.post(admin_url(kind, "grant", subject)).status_code == 403


def test_a_plain_global_has_no_grants(administrator):
    page = admin_url("globalvariable", "change", GlobalVariable.objects.create(name="plain"))

    assert find(administrator.get(page), "//*[@id='grants']") == []


def test_a_groups_right_is_changed(administrator):
    workflow, group = make_workflow(), Group.objects.create(name="Night shift")
    grant(None, workflow, group, "edit")

    change(administrator, workflow, holder=f"group:{group.pk}", right="run")

    assert grants_on(None, workflow) == [Grant(group, "run")]


def test_removing_ones_own_last_right_leads_home(guest):
    workflow = make_workflow()

    response = change(granted(guest, "manage", workflow), workflow, holder=f"user:{guest.user.pk}", remove="")

    assert "Removed the grant of guest. Welcome" in text_of(response)
    assert grants_on(None, workflow) == []


@pytest.mark.parametrize(("reader", "source"), [("administrator", "Team"), ("guest", "a folder above")])
def test_an_inherited_grant_names_its_folder_to_those_who_may_see_it(request, viewer, reader, source):
    team = make_folder("Team")
    workflow = make_workflow(folder=make_folder("Nightly", team))
    granted(viewer, "run", team)

    response = granted(request.getfixturevalue(reader), "manage", workflow).get(
        workflow_url("change", workflow)
    )

    assert text_of(response, "//tr[@class='inherited']") == f"viewer Run Inherited from {source}"


@pytest.mark.parametrize("holder", ["", "user:nobody", "group:x", "group:" + "9" * 30, "user:\0"])
def test_an_unknown_holder_is_refused(administrator, holder):
    assert "Choose a user or a group" in text_of(change(administrator, make_workflow(), holder=holder))


def test_a_missing_right_takes_nothing_away(administrator, guest):
    workflow = make_workflow()
    granted(guest, "run", workflow)

    change(administrator, workflow, holder=f"user:{guest.user.pk}")

    assert grants_on(None, workflow) == [Grant(guest.user, "run")]
