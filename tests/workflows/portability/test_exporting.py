import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from nodepilot.core.models import AuditEntry
from tests.support.admin import find, signed_in, text_of, workflow_url
from tests.support.api import Api, problem, stored_credential, stored_folder, stored_machine, stored_workflow
from tests.support.definitions import chain, node
from tests.support.portability import guid, script_on, stored_server, stored_skill, team
from workflows.verbs.editing import Draft, limit_concurrency, save
from workflows.verbs.grants import grant


@pytest.fixture
def api(make_user):
    return Api(make_user("Operator"))


@pytest.fixture
def family(db):
    """Parent calls Child by name from a loop's body, and Child calls Grandchild by id."""
    grandchild = stored_workflow("Grandchild")
    stored_workflow("Child", chain(node("a", "startWorkflow", {"workflowNameOrId": str(grandchild.pk)})))
    calls = [node(name, "startWorkflow", {"workflowNameOrId": name}) for name in ("child", "Parent", "Gone")]
    stored_workflow("Aside")
    return stored_workflow("Parent", chain(node("loop", "forEach", {"items": "1", "inline": chain(*calls)})))


def names_in(response):
    return [item["name"] for item in json.loads(response.content)["workflows"]]


def test_an_export_describes_what_its_ids_stand_for_and_lists_its_masks(api):
    machine, credential = stored_machine(use_tls=True, port=5986), stored_credential(domain="LAB")
    skill, server = stored_skill(), stored_server()
    tools = [{"name": "mcp", "mcpServerId": str(server.pk), "mcpToolName": "search"}]
    definition = chain(
        script_on(machine.pk, script="Get-Date\nUse-It s3cret-pa55word"),
        team(credentialId=str(credential.pk), skillIds=[str(skill.pk), guid(1)], tools=tools),
    )
    workflow = stored_workflow("Größe / 時", definition, published=False)
    limit_concurrency(None, workflow, 1, "skip")

    response = api.get(f"/workflows/{workflow.pk}/export")

    item = response.json()["workflow"]
    assert [list(each.values()) for each in item["dependencies"]] == [
        ["machine", str(machine.pk), "web", "web.invalid:5986:https"],
        ["credential", str(credential.pk), "Service", "LAB\\svc"],
        ["skill", str(skill.pk), "triage", "1.0", "ab" * 32],
        ["skill", guid(1)],
        ["mcpServer", str(server.pk), "tickets", "stdio"],
    ]
    assert item["masked"] == [
        {"path": "nodes[1].data.config.script", "node": "it", "field": "config.script", "lines": [2]}
    ]
    assert (item["sourceId"], item["maxConcurrentExecutions"], item["onLimit"]) == (
        str(workflow.pk),
        1,
        "skip",
    )
    assert '\n    "name": "Größe / 時",\n' in response.content.decode()
    assert response["Content-Disposition"].startswith("attachment")
    assert AuditEntry.objects.filter(action="workflow.export", object_id=workflow.pk).exists()


def test_the_api_exports_all_several_or_one_with_what_it_calls(api, family):
    called = api.get(f"/workflows/{family.pk}/export?withCalled=true")

    assert names_in(called) == ["Child", "Grandchild", "Parent"]
    assert "'Parent' calls 'Gone', which is left out" in called.json()["notes"][0]
    assert names_in(api.get("/workflows/export")) == ["Aside", "Child", "Grandchild", "Parent"]
    assert names_in(api.get(f"/workflows/export?ids={family.pk}")) == ["Parent"]
    problem(api.get("/workflows/export?ids=Parent"), 400)


def test_the_admin_does_too(make_user, family):
    client = signed_in(make_user("Operator"))
    chosen = {"workflows": [family.pk], "called": "on"}

    assert len(find(client.get(workflow_url("export_all")), "//input[@name='workflows']")) == 4
    assert len(names_in(client.post(workflow_url("export_all")))) == 4
    assert len(names_in(client.post(workflow_url("export_all"), chosen))) == 3
    assert len(names_in(client.get(workflow_url("export", family) + "?called=1"))) == 3
    for action, count in (("export_workflows", 1), ("export_with_called", 3)):
        selection = {"action": action, "_selected_action": family.pk}
        assert len(names_in(client.post(workflow_url("changelist"), selection))) == count
    assert client.get(workflow_url("export", family)).json()["workflow"]["name"] == "Parent"


def test_the_command_does_too(family, tmp_path, monkeypatch):
    monkeypatch.setattr("nodepilot.server.preparing.migrate", lambda: None)
    out, err = StringIO(), StringIO()

    call_command("export", stdout=out)
    call_command("export", "parent", "--with-called", "-o", tmp_path / "a.json", stderr=err)

    assert len(json.loads(out.getvalue())["workflows"]) == 4
    assert len(json.loads((tmp_path / "a.json").read_bytes())["workflows"]) == 3
    assert "warning: 'Parent' calls 'Gone'" in err.getvalue()
    with pytest.raises(CommandError, match="There is no workflow 'Nothing'"):
        call_command("export", "Nothing")


def test_an_export_holds_nothing_that_its_maker_may_not_see(make_user):
    guest, folder, child = Api(make_user(None)), stored_folder(), stored_workflow("Child")
    grant(None, folder, guest.user, "edit"), grant(None, child, guest.user, "view")
    steps = script_on(stored_machine().pk), node("a", "startWorkflow", {"workflowNameOrId": "Child"})
    stored_workflow("Mine", chain(*steps), folder=folder)

    body = guest.get("/workflows/export?withCalled=true").json()

    assert [(each["name"], list(each["dependencies"][0])) for each in body["workflows"]] == [
        ("Mine", ["kind", "sourceId"])
    ]
    assert body["notes"] == ["'Mine' calls 'Child', which is left out: you may not edit it."]


def test_the_comparison_of_versions_shows_that_a_secret_changed_but_not_how(make_user):
    workflow = stored_workflow("A", chain(script_on("web", script="$password = 'first-one'")))
    save(None, workflow, Draft("A", chain(script_on("web", script="$password = 'second-one'"))))

    page = signed_in(make_user("Operator")).get(workflow_url("version", workflow, 2))

    assert text_of(page, "//del | //ins") == "$password = '‹secret 1›' $password = '‹secret 2›'"
