import pytest

from nodepilot.core.errors import Forbidden, Refusal
from nodepilot.core.models import AuditEntry
from tests.support.api import stored_credential, stored_folder, stored_machine, stored_workflow
from tests.support.definitions import chain, compare, edge, envelope, graph, node, output_of, trigger
from tests.support.portability import (
    bring_in,
    declared,
    file_with,
    guid,
    ids_in,
    script_on,
    stored_server,
    stored_skill,
    team,
)
from workflows.definition.leftovers import PLACEHOLDER
from workflows.models import Workflow
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.models.import_report import ImportReport
from workflows.verbs.grants import grant
from workflows.verbs.publishing import enable

pytestmark = pytest.mark.django_db

WEB = declared("machine", guid(1), "WEB", identity="WEB.invalid:5985:http")


def call(target, id="call"):
    return node(id, "startWorkflow", {"workflowNameOrId": target})


def only_dependency(result):
    (dependency,) = result.as_json()["report"]["dependencies"]
    return dependency


def test_every_kind_is_matched_in_every_kind_of_slot():
    here = [stored_machine(), stored_credential(), stored_skill(), stored_server(), stored_workflow("Child")]
    dependencies = [
        WEB,
        declared("credential", guid(2), "service", identity="\\SVC"),
        declared("skill", guid(3), "triage", version="1.0", sha256="AB" * 32),
        declared("mcpServer", guid(4), "Tickets", identity="stdio"),
        declared("workflow", guid(5), "child"),
    ]

    def definition(machine, credential, skill, server, child):
        tools = [
            {"name": "mcp", "mcpServerId": server, "mcpToolName": "search"},
            {"name": "workflow_run", "workflowIds": [child]},
        ]
        request = {"url": "https://a.invalid", "credentialId": credential}
        once = {"key": "k", "lookup": {"activityType": "restApi", "config": request}}
        inner = node("inner", "forEach", {"items": "1", "inline": graph([script_on(machine), call(child)])})
        return chain(
            script_on(machine, credentialId=credential),
            team(targetMachineId=machine, credentialId=credential, skillIds=[skill], tools=tools),
            node("agent", "aiAgent", {"task": "Look.", "agent": {"skillIds": [skill], "tools": tools}}),
            node("post", "restApi", request | {"method": "POST", "once": once}),
            node("each", "forEach", {"items": "1", "childWorkflowNameOrId": child}),
            node("outer", "forEach", {"items": "1", "inline": graph([inner])}),
        )

    result = bring_in(file_with(dependencies, A=definition(*(guid(n).upper() for n in range(1, 6)))))

    assert result.imported[0].workflow.latest.definition == definition(*(str(each.pk) for each in here))
    assert [each.state for each in result.report.dependencies] == ["matched"] * 5
    assert "outer/inner/it" in [each.use.place.node for each in result.report.dependencies[0].uses]


@pytest.mark.parametrize(
    ("machines", "dependencies", "state", "reason", "candidates"),
    [
        ([], [WEB], "missing", "no matching resource", 0),
        ([{"port": 5986}, {"use_tls": True}], [WEB], "missing", "no matching resource", 2),
        ([{}, {}], [WEB], "ambiguous", "multiple matching resources", 2),
        ([{"id": guid(1)}], None, "missing", "dependency metadata is absent or duplicated", 1),
        ([{}], [WEB, WEB], "missing", "dependency metadata is absent or duplicated", 0),
        ([{}], [7, {"kind": []}], "missing", "dependency metadata is absent or duplicated", 0),
        ([{}], [WEB | {"targetId": guid(9)}], "missing", "explicit target is unavailable or inaccessible", 1),
    ],
)
def test_nothing_is_guessed(machines, dependencies, state, reason, candidates):
    for fields in machines:
        stored_machine(**fields)

    result = bring_in(file_with(dependencies, A=chain(script_on(guid(1)))))

    dependency, workflow = only_dependency(result), result.imported[0].workflow
    assert (dependency["state"], len(dependency["candidates"])) == (state, candidates)
    assert f"({guid(1)}) at nodes[1].data.targetMachineId: {reason}" in result.errors[0]
    assert result.errors[0].startswith("workflows[0] (A): unresolved machine '")
    assert ids_in(workflow) == [PLACEHOLDER]
    with pytest.raises(Refusal) as raised:
        enable(None, workflow)
    assert raised.value.code == "unresolved_workflow_dependency"


@pytest.mark.parametrize("fields", [{"version": "1.0a"}, {"sha256": "cd" * 32}, {"is_enabled": False}])
def test_a_skill_must_be_the_same_package_and_enabled(fields):
    stored_skill(**{"version": "1.0A"} | fields)
    skill = declared("skill", guid(3), "triage", version="1.0A", sha256="ab" * 32)

    result = bring_in(file_with([skill], A=chain(team(skillIds=[guid(3)]))))

    assert only_dependency(result)["state"] == "missing"


def test_a_target_id_overrides_a_match():
    stored_machine()
    other = stored_machine("other")

    result = bring_in(file_with([WEB | {"targetId": str(other.pk)}], A=chain(script_on(guid(1)))))

    assert ids_in(result.imported[0].workflow) == [str(other.pk)]


def test_the_folder_and_every_target_take_a_right(make_user):
    guest, folder, machine, hidden = (
        make_user(None),
        stored_folder(),
        stored_machine(),
        stored_workflow("Hid"),
    )
    grant(None, folder, guest, "edit")
    dependencies = [WEB, declared("workflow", guid(5), "Other", targetId=str(hidden.pk))]
    content = file_with(dependencies, A=chain(script_on(guid(1)), call(guid(5))))

    with pytest.raises(Forbidden):
        bring_in(content, guest)
    before = bring_in(content, guest, folder=folder)
    grant(None, machine, guest, "use")
    after = bring_in(content, guest, folder=folder)

    assert ids_in(before.imported[0].workflow) == [PLACEHOLDER, PLACEHOLDER]
    assert [each.candidates for each in before.report.dependencies] == [[], []]
    assert ids_in(after.imported[0].workflow) == [str(machine.pk), PLACEHOLDER]


def test_a_call_reaches_the_new_copy_and_never_a_namesake():
    stored_workflow("Child"), stored_workflow("Broken")
    dependencies = [declared("workflow", guid(1), "Child"), declared("workflow", guid(2), "Broken")]
    parent = chain(call(guid(1)), call(guid(2), "b"), call("child", "byName"), call("{{manual.x}}", "d"))
    content = file_with(dependencies, Parent=parent, Child=chain(), Broken=graph([None]))
    content["workflows"][1]["sourceId"], content["workflows"][2]["sourceId"] = guid(1), guid(2)

    result = bring_in(content)

    parent, child = (each.workflow for each in result.imported)
    calls = [each.config["workflowNameOrId"] for each in parent.latest.graph.nodes[1:]]
    assert calls == [str(child.pk), PLACEHOLDER, "child", "{{manual.x}}"]
    assert "the referenced workflow in this import was not created" in result.errors[0]
    assert [each for each in result.as_json()["warnings"] if "by name" in each] == [
        "workflows[0] (Parent): node 'byName', config.workflowNameOrId: calls 'child' by name, so it reaches "
        "the workflow that had this name already, and not the imported 'Child (Imported 2)'"
    ]


def test_the_originals_masks_and_custom_nodes_are_kept_listed_and_block_publishing():
    custom = node("mine", "custom:disk", {"__customDefinitionId": guid(7), "credentialId": guid(8)})
    nodes = [trigger(), script_on("web", script="***"), team(instructions="***"), custom]
    definition = graph(nodes, "start>it>team", edge("team", "mine", compare(output_of("it"), "==", "***")))

    result = bring_in(envelope(A=definition))

    report = result.as_json()["report"]
    assert result.imported[0].workflow.latest.definition == definition
    assert [
        (each.get("node") or each["edge"], each["field"]) for each in report["workflows"][0]["masked"]
    ] == [
        ("it", "config.script"),
        ("team", "config.members[1].instructions"),
        ("team-mine", "data.conditionExpression.right.value"),
    ]
    assert report["workflows"][0]["customNodes"] == [{"node": "mine", "type": "custom:disk"}]
    assert sorted(each.code for each in result.imported[0].blockers) == [
        "custom-activity",
        *["masked-value"] * 3,
    ]
    assert "whole scripts" in report["notes"][0]


def test_names_that_mean_nothing_here_are_warned_about():
    Connection.objects.create(name="Known"), Calendar.objects.create(name="Office")
    steps = [node(name, "sql", {"connectionRef": name, "query": "SELECT 1"}) for name in ("known", "crm")]
    schedules = [
        node(name, "scheduleTrigger", {"cronExpression": "0 6 * * *", "calendar": name})
        for name in ("office", "AT", "Plant")
    ]
    content = envelope(A=graph([*schedules, *steps]))
    content["workflows"][0]["tags"] = ["x"]

    warnings = bring_in(content).as_json()["warnings"]

    assert [each.removeprefix("workflows[0] (A): ") for each in warnings if "no active edge" not in each] == [
        "These keys mean nothing here, and were left out: tags",
        "node 'Plant', config.calendar: there is no calendar 'Plant' here",
        "node 'crm', config.connectionRef: there is no connection 'crm' here",
    ]


def test_a_dry_run_reports_the_same_and_writes_nothing():
    content = file_with([WEB], A=chain(script_on(guid(1))), B=graph([None]))

    preview = bring_in(content, dry_run=True)

    assert [model.objects.count() for model in (Workflow, ImportReport, AuditEntry)] == [0, 0, 0]
    assert preview.errors == bring_in(content).errors != []


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([{"sourceId": PLACEHOLDER}], "must not be all zeros"),
        ([{"sourceId": guid(1)}, {"sourceId": guid(1).upper()}], "the same sourceId"),
        ([{"dependencies": [{}] * 20_001}], "the limit is 20,000"),
    ],
)
def test_unsound_metadata_refuses_the_file(items, message):
    with pytest.raises(Refusal, match=message):
        bring_in(
            {"exportVersion": 1, "workflows": [{"name": "A", "definition": chain(), **i} for i in items]}
        )
