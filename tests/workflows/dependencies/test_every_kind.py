"""For each kind of resource: "Used by", the refusal, and the conflict of a stale form."""

import pytest
from django.urls import reverse

from nodepilot.core.models import AuditEntry
from tests.support.admin import find, make_workflow, sent_by, text_of
from tests.support.api import problem, stored_credential, stored_machine
from tests.support.definitions import chain, node
from tests.support.skills import add_skill
from workflows.models import GlobalVariable
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.models.mcp_server import McpServer
from workflows.models.model_profile import ModelProfile
from workflows.resources.registry import all_kinds


def agent(**settings):
    return "aiAgent", {"task": "Look", "agent": {"id": "one", "name": "One", **settings}}


# How to store one, the step that uses it and in which field, and whether a new name breaks that step.
KINDS = {
    "machine": (
        lambda: stored_machine("web1"),
        lambda row: ("runScript", {"script": "1"}, "WEB1"),
        "targetMachineId",
        True,
    ),
    "credential": (
        stored_credential,
        lambda row: ("restApi", {"url": "https://a.invalid", "credentialId": str(row.pk)}),
        "config.credentialId",
        False,
    ),
    "variable": (
        lambda: GlobalVariable.objects.create(name="region"),
        lambda row: ("log", {"message": "In {{globals.Region}}"}),
        "config.message",
        True,
    ),
    "connection": (
        lambda: Connection.objects.create(name="Stock", host="db.invalid"),
        lambda row: ("sql", {"connectionRef": "stock", "query": "SELECT 1"}),
        "config.connectionRef",
        True,
    ),
    "calendar": (
        lambda: Calendar.objects.create(name="Office"),
        lambda row: ("transform", {"expression": "1", "calendar": "Office"}),
        "config.calendar",
        True,
    ),
    "modelProfile": (
        lambda: ModelProfile.objects.create(
            name="M", base_url="https://a.invalid", model="m", is_active=True
        ),
        lambda row: ("llmQuery", {"prompt": "Hello"}),
        None,
        False,
    ),
    "skill": (add_skill, lambda row: agent(skillIds=[str(row.pk)]), "config.agent.skillIds[0]", False),
    "mcpServer": (
        lambda: McpServer.objects.create(name="T", transport="streamableHttp", endpoint="https://a.invalid"),
        lambda row: agent(tools=[{"name": "mcp", "mcpServerId": str(row.pk), "mcpToolName": "look"}]),
        "config.agent.tools[0].mcpServerId",
        False,
    ),
}


@pytest.mark.postgresql
@pytest.mark.parametrize("kind", all_kinds(), ids=lambda kind: kind.used_as)
def test_a_resource_shows_its_users_and_is_kept_from_changes_nobody_saw(kind, api, administrator):
    store, step, field, goes_by_name = KINDS[kind.used_as]
    row = store()
    type_name, config, *target = step(row)
    user = node("uses", type_name, config, label="<b>Uses</b>", targetMachineId="".join(target))
    workflow = make_workflow("Nightly", chain(user))
    route, stored = f"/{kind.route}/{row.pk}", kind.rows().filter(pk=row.pk)

    def page(name):
        return reverse(f"admin:workflows_{kind.model._meta.model_name}_{name}", args=[row.pk])

    [listed] = api.get(f"/dependencies/{kind.used_as}/{row.pk}").json()["items"]
    [place] = listed["places"]
    assert (listed["id"], listed["name"]) == (str(workflow.pk), "Nightly")
    assert (place["nodeId"], place["field"], place["isPublished"]) == ("uses", field, True)
    assert "Nightly Workflow <b>Uses</b> (uses)" in text_of(
        administrator.get(page("change")), "//*[@id='used-by']"
    )

    # A skill never changes, so it has no form.
    if kind.used_as != "skill":
        form = page("change" if kind.used_as == "variable" else "edit")
        older = sent_by(administrator.get(form))
        renamed = administrator.post(form, sent_by(administrator.get(form)) | {"name": "other"})
        if goes_by_name:
            assert "Nightly" in text_of(renamed, "//form//table")
            assert stored.get().name == row.name
            renamed = administrator.post(form, sent_by(renamed) | {"force": "on"})
        assert (renamed.status_code, stored.get().name) == (302, "other")

        stale = administrator.post(form, older | {"name": "typed", "force": "on"})
        assert "other" in text_of(stale, "//*[@role='alert']")
        assert (find(stale, "//input[@name='name']/@value"), stored.get().name) == (["typed"], "other")
        stored.update(name=row.name)

    assert "Nightly" in text_of(administrator.get(page("delete")), "//form//table")
    assert "is in use: workflow 'Nightly' (node 'uses')" in text_of(
        administrator.post(page("delete"), follow=True)
    )
    refusal = problem(api.delete(route), 409)
    assert (refusal["code"], refusal["usedBy"]) == ("IN_USE", [listed])
    assert api.delete(f"{route}?force=true").status_code == 204
    assert not stored.exists()
    assert AuditEntry.objects.filter(action="dependency.force").count() == 1 + goes_by_name
