"""The routes behind the designer. tests/browser shows them in use."""

import json
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from executions.designer.api.steps import PAGE_CHARACTERS, PAGE_CHILDREN
from executions.engine.step_state import shown
from executions.masking.sealing import seal_with
from executions.models import Step
from nodepilot.core.redaction import Redactor
from tests.support.admin import make_run, make_step, make_workflow
from tests.support.api import Api, problem
from tests.support.definitions import chain, node
from tests.support.engine import run as run_to_end
from workflows.models import Workflow

pytestmark = pytest.mark.django_db


@pytest.fixture
def api(make_user):
    return Api(make_user("Operator"))


def test_an_unsaved_definition_is_validated_and_not_stored(api):
    workflow = make_workflow()
    path = f"/designer/workflows/{workflow.pk}/validate"
    definition = chain(node("typo", "log", {"message": "{{globals.none}}"}), node("empty", "log", {}))

    found = api.post(path, {"definitionJson": json.dumps(definition)}).json()

    assert [(each["level"], each["node"], each["field"]) for each in found] == [
        ("error", "empty", "config.message"),
        ("warning", "typo", "config.message"),
    ]
    assert "cut off" in problem(api.post(path, {"definitionJson": '{"nodes": ['}), 400)["detail"]
    assert workflow.versions.count() == 1


def test_the_parameters_are_typed_and_leave_out_a_secrets_default(api):
    declared = [
        {"name": "host", "default": "web01"},
        {"name": "password", "default": "hunter2"},
        {"name": "pin", "type": "secret", "default": "12", "required": True},
        {"name": "id", "type": "number", "default": "9223372036854775807"},
        {"name": "dry", "type": "boolean", "default": "false"},
        {"name": "size", "type": "select", "options": ["all", 2]},
    ]
    workflow = make_workflow(definition=chain(node("start", "manualTrigger", {"parameters": declared})))

    asked = api.get(f"/designer/workflows/{workflow.pk}/parameters").json()["parameters"]

    assert [(each["type"], each["default"], each["options"]) for each in asked] == [
        ("string", "web01", []),
        ("secret", None, []),
        ("secret", None, []),
        ("number", 9223372036854775807, []),
        ("boolean", False, []),
        ("select", None, ["all", 2]),
    ]
    assert not any(each["required"] for each in asked)


def test_a_poll_repeats_only_the_steps_that_the_caller_has_not_seen_ended(api):
    run = make_run(make_workflow(), status="Running")
    Step.objects.bulk_create(
        Step(execution=run, position=position, node_id=f"s{position}", status="Succeeded", output="x" * 100)
        for position in range(2000)
    )
    settled = (1 << 2000) - 1 - (1 << 7) - (1 << 1999)

    with CaptureQueriesContext(connection) as queries:
        answer = api.get(f"/designer/runs/{run.pk}?settled={settled:x}")

    assert sorted(step["nodeId"] for step in answer.json()["steps"]) == ["s1999", "s7"]
    assert answer.json()["run"]["lacksWorker"] is True
    assert len(answer.content) < 2000
    assert len(queries) < 20
    assert len(api.get(f"/designer/runs/{run.pk}").json()["steps"]) == 2000
    assert "settled" in problem(api.get(f"/designer/runs/{run.pk}?settled=-1"), 400)["detail"]


def test_the_pages_of_a_text_add_up_to_it(api):
    run, text = make_run(make_workflow()), "ü😀." * PAGE_CHARACTERS + "end"
    make_step(run, output=text)
    path = f"/designer/runs/{run.pk}/steps/0"

    first = api.get(path).json()["texts"]["output"]
    others = [api.get(f"{path}/text?name=output&page={page}").json()["text"] for page in (2, 3, 4, 5)]

    assert (first["pages"], "".join([first["text"], *others])) == (4, text)
    problem(api.get(f"/designer/runs/{run.pk}/steps/{10**30}"), 404)


def test_an_output_that_was_cut_for_display_is_paged_whole_and_stays_masked(api):
    run, text = make_run(make_workflow()), "x" * (PAGE_CHARACTERS - 3) + "a former secret, the end"
    whole = seal_with({"output": text, "error": "", "params": {}}, ["a former secret"])
    make_step(run, output=shown(text, Redactor([])), sealed_result=whole)
    path = f"/designer/runs/{run.pk}/steps/0"

    first, second = api.get(path).json()["texts"]["output"], api.get(f"{path}/text?page=2").json()

    assert (first["text"][-4:], second) == ("x***", {"text": ", the end", "pages": 2})


def test_a_script_shows_its_items_warnings_and_line_exact_and_masked(api):
    run, items = make_run(make_workflow()), [Decimal("12345678901234567.89"), "a former secret"]
    result = {"output": "", "error": "", "params": {}, "items": items, "withheld": {"p": "it is a process"}}
    sealed = seal_with(result, ["a former secret"])
    make_step(run, type="runScript", sealed_result=sealed, warnings_json='["Low"]', error_line=3)

    step = api.get(f"/designer/runs/{run.pk}/steps/0").json()

    assert step["texts"]["items"]["text"] == '[\n  12345678901234567.89,\n  "***"\n]'
    assert (step["warnings"], step["errorLine"], step["withheld"]) == (["Low"], 3, {"p": "it is a process"})


@pytest.mark.django_db(transaction=True)
def test_no_route_shows_what_is_sensitive_or_named_like_a_secret(make_user):
    # Values this short are masked only in their own field. A long output is read from the sealed result.
    data = {"user": {"pin": "q#7", "password": "z#9", "name": "visible"}, "filler": "x" * PAGE_CHARACTERS}
    some = node("some", "returnData", {"data": data, "sensitive": ["json.user.pin", "user.pin"]})
    whole = node("whole", "returnData", {"data": {"a": "w#5", "b": data["filler"] + "y"}, "sensitive": True})
    ended, api = run_to_end(chain(some, whole)).execution, Api(make_user("Admin"))

    paths = [f"/workflows/{ended.workflow_id}/variables", f"/designer/runs/{ended.pk}/text"]
    answers = [api.get(path).json() for path in paths]
    for position in (1, 2):
        # The input is the config, which an editor can read anyway.
        answers.append(api.get(f"/designer/runs/{ended.pk}/steps/{position}").json()["texts"] | {"input": ""})

    assert "visible" in str(answers[0])
    assert "visible" in answers[2]["output"]["text"]
    assert [secret for secret in ("q#7", "z#9", "w#5") if secret in str(answers)] == []


def test_only_editors_see_a_steps_input_and_variables(api, make_user):
    run, viewer = make_run(make_workflow(), status="Paused"), Api(make_user("Viewer"))
    make_step(run, status="Paused", input_json='{"script":"hidden"}', variables_json='{"manual.a":"hidden"}')
    path = f"/designer/runs/{run.pk}/steps/0"

    assert api.get(path).text.count("hidden") == 2
    assert "hidden" not in viewer.get(path).text
    problem(viewer.get(f"{path}/text?name=input"), 403)


def test_a_viewer_gets_the_drawing_of_a_loops_body_without_its_settings(make_user):
    body = {"nodes": [node("inner", "log", {"message": "hidden"})], "edges": []}
    workflow = make_workflow(definition=chain(node("loop", "forEach", {"items": "a", "inline": body})))

    text = Api(make_user("Viewer")).get(f"/workflows/{workflow.pk}").json()["definitionJson"]

    assert json.loads(text)["nodes"][1]["data"]["config"] == {
        "items": "***",
        "inline": {"nodes": [node("inner", "log", {"message": "***"})], "edges": []},
    }


def test_child_runs_come_in_pages_with_the_failed_first(api):
    run, callee = make_run(make_workflow()), make_workflow("Callee")
    for index in range(PAGE_CHILDREN + 1):
        status = "Failed" if index == 20 else "Succeeded"
        make_run(callee, parent=run, parent_position=0, item_index=index, status=status)
    path = f"/designer/runs/{run.pk}/steps/0/children"

    first, second = api.get(path).json(), api.get(f"{path}?page=2").json()

    assert (first["pages"], [each["itemIndex"] for each in first["items"][:2]]) == (2, [20, 0])
    assert [(each["itemIndex"], each["workflowName"]) for each in second["items"]] == [(25, "Callee")]


def test_a_new_workflow_opens_locked_on_a_page_that_allows_nothing_inline(client, make_user):
    client.force_login(user := make_user("Operator"))

    response = client.post("/admin/workflows/workflow/new/", {"name": "Fresh"}, follow=True)

    workflow = Workflow.objects.get(name="Fresh")
    assert response.redirect_chain == [(f"/admin/workflows/workflow/{workflow.pk}/designer/", 302)]
    assert (workflow.checked_out_by, workflow.latest.definition) == (user, {"nodes": [], "edges": []})
    policy = response["Content-Security-Policy"]
    assert "style-src 'self' 'nonce-" in policy
    assert "unsafe" not in policy
