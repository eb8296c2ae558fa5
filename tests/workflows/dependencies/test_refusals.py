"""The ways in which a change could give a published step another meaning."""

import io
import json

import pytest
from django.utils import timezone

from executions.models import OnceKey
from executions.models.alerts import AlertIncident, AlertRule
from tests.support.admin import admin_url, form_values, make_folder, make_workflow, text_of, workflow_url
from tests.support.alerts import make_rule
from tests.support.api import problem, stored_credential, stored_machine, workflow_body
from tests.support.definitions import chain, compare, edge, envelope, graph, node, output_of, trigger
from tests.support.portability import bring_in
from workflows.models import GlobalVariable, Machine, Workflow
from workflows.portability.bundle import Bundle, Global, read_bundle
from workflows.portability.importing import import_bundle
from workflows.uses import Authority
from workflows.verbs.editing import Draft, create, save
from workflows.verbs.publishing import publish

CALL = chain(node("call", "startWorkflow", {"workflowNameOrId": "child"}))


def targeting(target, **data):
    step = node("run", "runScript", {"script": "1"}, targetMachineId=target, **data)
    return make_workflow("Patch", chain(step))


def machine_body(name, hostname, credential=None):
    own = {"name": name, "hostname": hostname, "winRmPort": 5985, "useSsl": False}
    return own | {"defaultCredentialId": credential and str(credential.pk)}


def refused(response):
    body = problem(response, 409)
    assert body["code"] == "IN_USE"
    return [each["name"] for each in body["usedBy"]]


@pytest.mark.parametrize(
    ("target", "changed", "added", "is_refused"),
    [
        ("web1", None, ("WEB1", "b.invalid"), True),
        ("a.invalid", None, ("a.invalid", "b.invalid"), True),
        ("a.invalid", None, ("twin", "a.invalid"), True),
        ("a.invalid", ("web1", "b.invalid"), None, True),
        ("c.invalid", None, ("c.invalid", "b.invalid"), True),
        ("c.invalid", None, ("registered", "C.invalid"), False),
        ("web1", None, ("twin", "a.invalid"), False),
        ("web1", ("WEB1", "b.invalid"), None, False),
        ("a.invalid", ("web2", "a.invalid"), None, False),
        ("ID", ("web2", "b.invalid"), None, False),
    ],
)
def test_a_target_keeps_its_machine(api, target, changed, added, is_refused):
    web = stored_machine("web1", hostname="a.invalid")
    targeting(target.replace("ID", str(web.pk)), credentialId=str(stored_credential().pk))
    method, route = ("PUT", f"/machines/{web.pk}") if changed else ("POST", "/machines")
    body = machine_body(*changed or added)

    answer = api.send(method, route, body)

    if is_refused:
        assert refused(answer) == ["Patch"]
        assert list(Machine.objects.values_list("name", "hostname")) == [("web1", "a.invalid")]
        answer = api.send(method, f"{route}?force=true", body)
    assert answer.status_code in (201, 204)


def test_a_machine_keeps_the_credential_that_steps_rely_on(api):
    credential, web = stored_credential(), stored_machine()
    targeting("web")
    route = f"/machines/{web.pk}"

    assert api.put(route, machine_body("web", "web.invalid", credential)).status_code == 204
    assert refused(api.put(route, machine_body("web", "web.invalid"))) == ["Patch"]


def test_no_target_turns_into_the_server_or_out_of_it(api):
    credential = stored_credential()
    local = stored_machine("local", hostname="127.0.0.1", default_credential=credential)
    bare = stored_machine("bare")
    targeting("bare")
    targeting("localhost")

    lost = api.put(f"/machines/{local.pk}?force=true", machine_body("local", "127.0.0.1"))

    assert "would mean the server itself" in problem(lost, 400)["detail"]
    assert Machine.objects.get(name="local").default_credential == credential
    assert refused(api.put(f"/machines/{bare.pk}", machine_body("bare", "::1"))) == ["Patch"]
    assert refused(api.post("/machines", machine_body("localhost", "b.invalid", credential))) == ["Patch"]


def test_a_calendar_does_not_take_a_country_s_place(api):
    make_workflow(definition=chain(node("day", "transform", {"expression": "1", "calendar": "AT"})))

    assert refused(api.post("/calendars", {"name": "at"})) == ["Backup"]


def test_another_case_is_a_rename_only_for_jsonata(api):
    route = f"/global-variables/{GlobalVariable.objects.create(name='region').pk}"
    make_workflow("Template", chain(node("say", config={"message": "{{globals.region}}"})))
    make_workflow("JSONata", chain(node("read", "transform", {"expression": "globals.region"})))

    assert refused(api.put(route, {"name": "Region", "isSecret": False})) == ["JSONata"]


def test_a_new_global_does_not_make_a_script_s_variable_ambiguous_nor_does_an_import(api):
    make_workflow(definition=chain(trigger(site="a"), node("run", "runScript", {"script": "$site + $later"})))
    items = read_bundle(io.BytesIO(json.dumps(envelope(New=chain())).encode()))

    import_bundle(None, Bundle(items, globals=[Global("Site", "Site", "b"), Global("zone", "zone", "c")]))

    assert refused(api.post("/global-variables", {"name": "Site", "isSecret": False})) == ["Backup"]
    assert api.post("/global-variables", {"name": "later", "isSecret": False}).status_code == 201
    assert [each.name for each in GlobalVariable.objects.all()] == ["later", "zone"]


@pytest.fixture
def child(db):
    made = make_workflow("Child")
    make_workflow("Parent", CALL)
    return made


def test_publishing_a_called_workflow_under_another_name_is_refused_by_every_route(api, child):
    route = f"/workflows/{child.pk}"
    api.post(f"{route}/lock")
    assert refused(api.post(f"{route}/publish", workflow_body("Kid"))) == ["Parent"]
    assert api.put(route, workflow_body("Kid")).status_code == 204
    api.post(f"{route}/unlock")

    assert refused(api.post(f"{route}/enable")) == ["Parent"]
    assert Authority.unlimited().find_workflow("child") == child
    assert api.post(f"{route}/enable?force=true").status_code == 204


@pytest.mark.parametrize(
    ("inputs", "broken"),
    [
        ("stage item", ["Calls", "Nested"]),
        ("env host", ["Loops"]),
        ("", ["Calls", "Loops", "Nested"]),
        ("ENV item more", []),
    ],
)
def test_dropping_an_input_that_callers_pass_is_refused(api, inputs, broken):
    child = make_workflow("Child", chain(trigger(env="test", item="", unused="")))
    call = node("call", "startWorkflow", {"workflowNameOrId": "child", "parameters": {"Env": "prod"}})
    make_workflow("Calls", chain(call))
    make_workflow("Loops", chain(node("each", "forEach", {"items": "a", "childWorkflowNameOrId": "Child"})))
    make_workflow("Nested", chain(node("each", "forEach", {"items": "a", "inline": graph([call])})))
    make_workflow("Passes nothing", CALL)
    save(None, child, Draft("Child", chain(trigger(**dict.fromkeys(inputs.split(), "")))))

    if broken:
        assert refused(api.post(f"/workflows/{child.pk}/enable")) == broken
    assert api.post(f"/workflows/{child.pk}/enable?force={bool(broken)}").status_code == 204


def test_dropping_a_returned_value_that_callers_read_is_refused(api):
    child = make_workflow("Child", chain(node("end", "returnData", {"data": {"healthy": 1, "size": 2}})))
    call = node("call", "startWorkflow", {"workflowNameOrId": "child"})
    gate = edge("call", "log", compare(output_of("call", param="healthy"), "==", 1))
    make_workflow("Asks", graph([trigger(), call, node("log")], "start>call", gate))
    make_workflow("Script", chain(call, node("run", "runScript", {"script": "$healthy"})))
    make_workflow("Size", chain(call, node("log", "log", {"message": "{{call.param.size}}"})))

    save(None, child, Draft("Child", chain(node("end", "returnData", {"data": {"ok": 1, "size": 2}}))))

    assert refused(api.post(f"/workflows/{child.pk}/enable")) == ["Asks", "Script"]


def test_the_publish_button_and_the_json_editor_ask_first(administrator, child):
    save(None, child, Draft("Kid", chain()))

    asked = administrator.post(workflow_url("publish", child), {"version": 2})
    editor = administrator.post(workflow_url("lock", child), follow=True)
    again = administrator.post(
        workflow_url("edit", child), form_values(editor) | {"name": "Kid", "publish": ""}
    )

    assert all("Parent" in text_of(each, "//form//table") for each in (asked, again))
    assert Workflow.objects.get(pk=child.pk).published_version.name == "Child"
    administrator.post(workflow_url("publish", child), form_values(asked) | {"force": ""})
    assert Workflow.objects.get(pk=child.pk).published_version.name == "Kid"


def test_no_namesake_takes_over_a_call_as_a_draft_an_import_or_in_a_bulk_action(administrator, child):
    draft = create(None, Draft("child", chain()), locked=False)
    bring_in(envelope(CHILD=chain()))

    chosen = {"action": "enable", "_selected_action": [draft.pk]}
    page = administrator.post(workflow_url("changelist"), chosen, follow=True)

    assert "workflow 'Parent' (node 'call')" in text_of(page)
    assert Authority.unlimited().find_workflow("child") == child


def test_a_namesake_is_harmless_to_a_call_that_was_approved(api):
    child, parent = make_workflow("Child"), create(api.user, Draft("Parent", CALL))
    publish(api.user, parent)

    twin = make_workflow("child")

    assert api.delete(f"/workflows/{twin.pk}").status_code == 204
    assert refused(api.delete(f"/workflows/{child.pk}")) == ["Parent"]


def test_deleting_a_workflow_names_its_callers_rules_incidents_and_once_keys(api, administrator, child):
    rule = make_rule(child)
    make_rule(make_folder("Team"), name="Escalate", notify_workflow=child)
    AlertIncident.objects.create(rule=rule, workflow=child, summary="Failing", opened_at=timezone.now())
    for digest in "12":
        OnceKey.objects.create(workflow=child, digest=digest, key=f"order-{digest}", state="done")
    names = ["Parent", "Watch", "Escalate", "Failing"]

    shown = text_of(administrator.get(workflow_url("delete", child)), "//form//table")
    *listed, key = refused(api.delete(f"/workflows/{child.pk}"))

    assert (listed, key[:6]) == (names, "order-")
    assert all(each in shown for each in (*names, "This key and 1 more keep effects from being repeated"))
    administrator.post(workflow_url("delete", child), {"force": "on"})
    assert not Workflow.objects.filter(pk=child.pk).exists()


def test_deleting_a_folder_names_the_rules_that_go_with_it(api, administrator):
    make_rule(folder := make_folder("Team"))

    assert "Watch" in text_of(administrator.get(admin_url("folder", "delete", folder)), "//form//table")
    assert refused(api.delete(f"/folders/{folder.pk}")) == ["Watch"]
    assert api.delete(f"/folders/{folder.pk}?force=true").status_code == 204
    assert not AlertRule.objects.exists()
