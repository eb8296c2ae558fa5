"""What counts as a use, and who is told of it."""

import pytest
from django.apps import apps

from tests.support.admin import admin_url, granted, make_workflow, text_of
from tests.support.api import Api, problem, stored_credential, stored_machine
from tests.support.definitions import chain, compare, edge, graph, node, trigger
from workflows.dependencies.index import index_missing
from workflows.models import GlobalVariable
from workflows.models.calendar import Calendar
from workflows.models.dependency import Dependency
from workflows.verbs.editing import Draft, save
from workflows.verbs.publishing import publish

READS = {"message": "{{globals.region}}"}
OPERAND = {"kind": "variable", "source": "global", "name": "region"}


@pytest.fixture
def region(db):
    return GlobalVariable.objects.create(name="region")


def users(api, kind, row, query=""):
    return api.get(f"/dependencies/{kind}/{row.pk}{query}").json()["items"]


def places(api, kind, row, *keys):
    found = [place for each in users(api, kind, row) for place in each["places"]]
    return [tuple(place[key] for key in keys or ("nodeId", "field")) for place in found]


def call(name):
    return chain(node("call", "startWorkflow", {"workflowNameOrId": name}))


def test_a_global_is_found_wherever_it_can_be_read(api, region):
    lookup = {"activityType": "transform", "config": {"expression": "globals.region"}}
    cases = [{"name": "north", "condition": compare(OPERAND, "==", "north")}]
    nodes = [
        node("hook", "webhookTrigger", {"secret": "{{globals.region}}"}),
        node("loop", "forEach", {"items": "[1]", "inline": graph([node("inner", config=READS)])}),
        node("once", config={"message": "x", "once": {"key": "{{globals.region}}", "lookup": lookup}}),
        node("short", "runScript", {"script": "Write-Output $Region"}),
        node("keyed", "runScript", {"script": "$Params['region']"}, targetMachineId="{{globals.region}}"),
        node("jsonata", "transform", {"expression": "globals.region ?? 'south'"}),
        node("decide", "decision", {"cases": cases}),
        node("own", "runScript", {"script": "$region = 1; $region # {{globals.region}}"}),
        node("text", "transform", {"expression": "'globals.region'"}),
    ]
    make_workflow(definition=graph(nodes, edge("hook", "own", compare(OPERAND, "==", "a"))), enabled=False)

    assert places(api, "variable", region) == [
        ("hook", "config.secret"),
        ("loop/inner", "config.message"),
        ("once", "config.once.key"),
        ("once", "config.once.lookup.config.expression"),
        ("short", "config.script"),
        ("keyed", "targetMachineId"),
        ("keyed", "config.script"),
        ("jsonata", "config.expression"),
        ("decide", "config.cases[0].condition"),
        ("own", "edge hook-own"),
    ]


def test_triggers_and_lookups_use_resources(api):
    office, web = Calendar.objects.create(name="Office"), stored_machine()
    lookup = {"activityType": "runScript", "config": {"script": "1"}, "targetMachineId": "web.invalid"}
    clock = node("clock", "scheduleTrigger", {"cronExpression": "0 3 29 2 *", "calendar": "office"})
    once = node("once", config={"message": "x", "once": {"key": "k", "lookup": lookup}})
    make_workflow(definition=chain(clock, once), enabled=False)

    assert places(api, "calendar", office) == [("clock", "config.calendar")]
    assert places(api, "machine", web) == [("once", "config.once.lookup.targetMachineId")]


def test_drafts_and_disabled_steps_are_listed_but_only_what_runs_refuses(api, region):
    workflow = make_workflow(definition=chain(node("old", config=READS)))
    for name in ("between", "new"):
        save(None, workflow, Draft("Draft name", chain(node(name, config=READS, disabled=True))))

    assert places(api, "variable", region, "nodeId", "version", "isPublished", "isDisabled") == [
        ("old", 1, True, False),
        ("new", 3, False, True),
    ]
    refusal = problem(api.delete(f"/global-variables/{region.pk}"), 409)
    assert "workflow 'Backup' (node 'old')." in refusal["detail"]

    publish(None, workflow)
    save(None, workflow, Draft("Backup", chain(node("draft", config=READS))))

    assert places(api, "variable", region, "nodeId") == [("new",), ("draft",)]
    assert api.delete(f"/global-variables/{region.pk}").status_code == 204


def test_use_is_followed_through_machines_and_calls_in_both_directions(api):
    default, other = stored_credential(), stored_credential("Other")
    web = stored_machine(default_credential=default)
    step = node("run", "runScript", {"script": "1"}, targetMachineId="web")
    child = make_workflow("Child", chain(step))
    parent = make_workflow("Parent", call("child"))
    step["data"]["credentialId"] = str(other.pk)
    make_workflow("Own logon", chain(step))

    found = [(each["name"], each["depth"], each["how"]) for each in users(api, "credential", default)]
    used = [each["name"] for each in users(api, "workflow", parent, "?direction=uses")]
    way = users(api, "credential", default, f"/evidence?relatedKind=workflow&relatedId={parent.pk}")

    assert found == [("web", 1, "as its default credential"), ("Child", 2, None), ("Parent", 3, None)]
    assert used == ["Child", "web", "Service"]
    assert [each["via"] for each in way] == [None, str(web.pk), str(child.pk)]


def test_objects_are_counted_filtered_and_paged(api, region):
    GlobalVariable.objects.create(name="spare")
    make_workflow("Child", chain(node("say", config=READS)))
    make_workflow("Parent", call("Child"))
    broken = make_workflow("Broken", call("Gone"))

    def listed(query):
        return api.get(f"/dependencies/objects?{query}").json()

    def names(query):
        return [each["name"] for each in listed(query)["items"]]

    [counted] = listed("q=REG")["items"]
    assert (counted["usedByDirect"], counted["usedByIndirect"]) == (1, 1)
    assert names("state=problems") == ["Broken"]
    assert names("state=unused&kind=variable") == ["spare"]
    assert names(f"limit=2&cursor={listed('limit=2')['nextCursor']}") == ["Parent", "region"]
    assert listed("limit=5")["nextCursor"] is None
    assert "cursor" in problem(api.get("/dependencies/objects?cursor=x"), 400)["errors"]
    [missing] = api.get(f"/dependencies/workflow/{broken.pk}?direction=uses").json()["unresolved"]
    assert (missing["nodeId"], missing["written"]) == ("call", "Gone")


def test_what_someone_may_not_see_is_counted_and_never_named(guest):
    child = make_workflow("Child")
    make_workflow("Hush", call("Child"))
    api = Api(granted(guest, "manage", child).user)

    answers = api.get(f"/dependencies/workflow/{child.pk}"), api.delete(f"/workflows/{child.pk}")
    pages = [guest.get(admin_url("workflow", name, child)) for name in ("change", "delete")]

    assert [each.json()["hidden"] for each in answers] == [1, 1]
    assert all("Used by 1 that you may not see" in text_of(each) for each in pages)
    assert not any("Hush" in each.text for each in (*answers, *pages, api.get("/dependencies/objects")))


def test_workflows_from_before_the_index_get_theirs_after_a_migration(api, region):
    workflow = make_workflow(definition=chain(trigger(), node("old", config=READS)))
    save(None, workflow, Draft("Backup", chain(node("new", config=READS))))
    Dependency.objects.all().delete()

    for _ in range(2):
        index_missing(apps)

    assert sorted(places(api, "variable", region, "nodeId", "isPublished")) == [("new", False), ("old", True)]
