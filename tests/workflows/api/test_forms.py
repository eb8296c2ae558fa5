"""The routes behind the designer's forms, and the hints that the forms are drawn from."""

import json

import pytest

from executions.designer.api import variables
from executions.masking.sealing import seal_with
from tests.support.api import (
    problem,
    stored_credential,
    stored_machine,
    stored_run,
    stored_step,
    stored_workflow,
)
from tests.support.engine import set_global
from workflows.definition.catalog import catalog
from workflows.definition.values import compact
from workflows.models import GlobalVariable
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.models.mcp_server import McpServer
from workflows.models.skill import Skill
from workflows.verbs.grants import grant

SECRET = "s3cret-pa55word"
STORED_KINDS = ("machine", "credential", "workflow", "connection", "calendar", "skill", "mcpServer")


@pytest.fixture
def things(db):
    Skill.objects.create(name="retired", version="1", package=b"", is_enabled=False)
    McpServer.objects.create(name="Retired", is_enabled=False)
    return {
        "machine": stored_machine("web"),
        "credential": stored_credential("Service", SECRET, domain="CORP"),
        "workflow": stored_workflow("Report"),
        "connection": Connection.objects.create(name="Stock"),
        "calendar": Calendar.objects.create(name="Vienna"),
        "skill": Skill.objects.create(name="triage", version="2", package=b""),
        "mcpServer": McpServer.objects.create(name="Tickets"),
    }


def offers(api, kind):
    return {each["name"]: each["value"] for each in api.get(f"/choices/{kind}").json()}


def known(api, workflow, query=""):
    return api.get(f"/workflows/{workflow.pk}/variables{query}").json()


def typed(values):
    return {path: f"{each['type']} {each['text']}" for path, each in values.items()}


def test_connections_and_calendars_are_offered_by_name_and_the_rest_by_id(admin, things):
    for kind, thing in things.items():
        value = thing.name if kind in ("connection", "calendar") else str(thing.pk)
        assert offers(admin, kind) == {str(thing): value}


def test_only_what_one_may_use_is_offered(guest, things):
    assert [kind for kind in STORED_KINDS if offers(guest, kind)] == []

    stored_machine("other")
    grant(None, things["machine"], guest.user, "use")
    grant(None, things["workflow"], guest.user, "view")

    assert list(offers(guest, "machine")) == ["web"]
    assert offers(guest, "workflow") == {}


def test_time_zones_and_lookup_types_are_offered(guest):
    assert offers(guest, "timeZone")["Europe/Vienna"] == "Europe/Vienna"
    assert "fileHash" in offers(guest, "lookupType")
    assert not {"startProgram", "manualTrigger", "junction"} & set(offers(guest, "lookupType"))


def test_an_unknown_kind_names_the_known_ones(api):
    assert "machine, credential" in problem(api.get("/choices/printer"), 404)["detail"]


def test_before_any_run_there_are_only_the_globals_that_one_may_use(guest):
    workflow = stored_workflow()
    grant(None, workflow, guest.user, "edit")
    for name in ("mine", "theirs"):
        set_global(name, SECRET, secret=True)
    grant(None, GlobalVariable.objects.get(name="mine"), guest.user, "use")

    assert known(guest, workflow) == {
        "globals": [{"name": "mine", "value": "***", "description": ""}],
        "inputs": {},
        "run": {},
        "steps": [],
    }


def test_the_values_are_those_of_the_last_run_that_ended(api):
    workflow = stored_workflow()
    stored_step(stored_run(workflow), "old")
    run = stored_run(workflow, "Failed", inputs_json=json.dumps({"who": "web", "order": {"id": 7}}))
    stored_step(
        run,
        "ask",
        "Failed",
        output='{"disks": [{"free": 5}], "a b": null}',
        params_json='{"n": [12345678901234567.89]}',
    )
    stored_step(run, "passed", "Skipped")
    for status, mode in (("Running", "normal"), ("Skipped", "normal"), ("Succeeded", "test")):
        stored_run(workflow, status, mode=mode)

    answer = known(api, workflow)

    assert answer["run"]["id"]["text"] == str(run.pk)
    assert typed(answer["inputs"]) == {
        "who": "string web",
        "order": 'object {"id":7}',
        "order.id": "number 7",
    }
    assert [step["id"] for step in answer["steps"]] == ["ask"]
    assert typed(answer["steps"][0]["values"]) == {
        "output": 'string {"disks": [{"free": 5}], "a b": null}',
        "error": "string ",
        "success": "boolean false",
        "param.n": "list [12345678901234567.89]",
        "param.n[0]": "number 12345678901234567.89",
        "json": 'object {"disks":[{"free":5}],"a b":null}',
        "json.disks": 'list [{"free":5}]',
        "json['a b']": "null ",
        "json.disks[0]": 'object {"free":5}',
        "json.disks[0].free": "number 5",
    }


def test_typed_data_is_masked_before_it_is_cut(api, monkeypatch):
    workflow = stored_workflow()
    data = [{"login": "x" * (variables.MOST_CHARACTERS - 8) + SECRET}]
    sealed = seal_with({"output": SECRET, "error": "", "params": {}, "data": data, "items": data}, [SECRET])
    stored_step(stored_run(workflow), "rows", output="***", sealed_result=sealed)

    values = known(api, workflow)["steps"][0]["values"]

    assert [values[f"{field}[0].login"]["text"][-4:] for field in ("json", "items")] == ["x***"] * 2
    assert SECRET[:4] not in compact(values)
    monkeypatch.setattr(variables, "LARGEST_RESULT", 10)
    assert "json" not in known(api, workflow)["steps"][0]["values"]


def test_a_large_result_gives_a_small_answer(api):
    workflow = stored_workflow()
    output = json.dumps({f"key{number}": "x" * 500 for number in range(500)})
    stored_step(stored_run(workflow), "large", output=output)

    values = known(api, workflow)["steps"][0]["values"]

    assert sum(path.startswith("json") for path in values) == variables.MOST_PATHS
    assert max(len(each["text"]) for each in values.values()) == variables.MOST_CHARACTERS + 1


def test_a_loop_body_adds_the_values_of_its_first_item(api):
    workflow = stored_workflow()
    run = stored_run(workflow)
    stored_step(run, "before")
    for index, item in enumerate(("first", "second")):
        body = {"scope": compact(["loop"]), "item_index": index, "inputs_json": compact({"item": item})}
        stored_step(stored_run(workflow, parent=run, **body), "inside")

    answer = known(api, workflow, "?scope=loop&scope=never-ran")

    assert typed(answer["inputs"]) == {"item": "string first"}
    assert [(step["scope"], step["id"]) for step in answer["steps"]] == [([], "before"), (["loop"], "inside")]


@pytest.mark.parametrize("name", sorted(catalog))
def test_each_when_names_a_sibling_and_its_choices(name):
    """A typo there would hide a field for good."""
    schema = catalog[name].Config.model_json_schema()
    for model in (schema, *schema.get("$defs", {}).values()):
        properties = model.get("properties", {})
        for field in properties.values():
            for condition in (field.get("x-when", {}), *field.get("x-required-when", [])):
                for key, values in condition.items():
                    sibling = properties[key].get("anyOf", [properties[key]])[0]
                    assert set(values) <= set(sibling.get("enum", values)), key
