from tests.support.api import stored_workflow
from tests.support.definitions import chain, graph, node, trigger
from workflows.verbs.editing import Draft, save

SYSTEM_OUTPUTS = [
    {"name": name, "source": "system"}
    for name in ("__executionId", "__status", "__workflowId", "__workflowName")
]


def returning(id, *names, **data):
    return node(id, "returnData", {"data": dict.fromkeys(names, "x")}, **data)


def test_the_contract_lists_inputs_and_outputs_by_id_and_by_name(api):
    declared = [{"name": "host", "required": True, "description": "Where"}, {"name": "port", "default": 80}]
    definition = chain(node("start", "manualTrigger", {"parameters": declared}), returning("end", "state"))
    workflow = stored_workflow("Web/Check", definition)
    shared = {"type": "string", "hasConflict": False, "options": []}

    body = api.get(f"/workflows/{workflow.pk}/contract").json()

    assert body == {
        "workflowId": str(workflow.pk),
        "workflowName": "Web/Check",
        "version": 1,
        "hasManualTrigger": True,
        "hasReturnData": True,
        "hasMultipleReturnDataNodes": False,
        "inputs": [
            {"name": "host", "required": True, "default": None, "description": "Where", **shared},
            {"name": "port", "required": False, "default": "80", "description": None, **shared},
        ],
        "outputs": [*SYSTEM_OUTPUTS, {"name": "state", "source": "single"}],
    }
    assert api.get("/workflows/by-name/web/check/contract").json() == body


def test_the_default_of_a_secret_is_masked_for_everyone(api):
    declared = [{"name": "pin", "type": "secret", "default": "42"}, {"name": "password", "default": "x"}]
    workflow = stored_workflow(definition=chain(node("start", "manualTrigger", {"parameters": declared})))

    body = api.get(f"/workflows/{workflow.pk}/contract").json()

    assert [each["default"] for each in body["inputs"]] == ["***", "***"]


def test_several_declarations_are_merged_and_disabled_nodes_left_out(api):
    nodes = [trigger("a", same="1", other="1"), trigger("b", same="1", other="2")]
    nodes += [returning("x", "one"), returning("y", "one", "two"), returning("z", "off", disabled=True)]
    workflow = stored_workflow(definition=graph(nodes), published=False)

    body = api.get(f"/workflows/{workflow.pk}/contract").json()

    assert [(each["name"], each["hasConflict"]) for each in body["inputs"]] == [
        ("same", False),
        ("other", True),
    ]
    assert body["outputs"][4:] == [
        {"name": "one", "source": "multiple"},
        {"name": "two", "source": "multiple"},
    ]
    assert body["hasMultipleReturnDataNodes"]


def test_a_draft_does_not_change_the_contract(api):
    workflow = stored_workflow(definition=chain(trigger(live="1")))
    save(None, workflow, Draft("Report", chain(trigger(drafted="1"))))

    assert [each["name"] for each in api.get(f"/workflows/{workflow.pk}/contract").json()["inputs"]] == [
        "live"
    ]
