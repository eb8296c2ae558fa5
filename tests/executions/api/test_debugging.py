"""Debug runs and step tests, through the API and on the real engine."""

import json

import pytest

from executions import verbs
from executions.cluster.inline import driving
from executions.models import Execution
from tests.support.api import Api
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, read, set_global, step_reaches, wait_until

pytestmark = pytest.mark.django_db(transaction=True)


def say(id, message, **data):
    return node(id, "log", {"message": message}, **data)


def debug(api, workflow, **parameters):
    answer = api.post(f"/workflows/{workflow.pk}/execute", {"debug": True, "parameters": parameters})
    assert (answer.status_code, answer.json()["triggeredBy"]) == (202, "debug")
    return Execution.objects.get(pk=answer.json()["id"])


def resume(api, run, step, mode="continue", **overrides):
    step_reaches(run, step, status="Paused")
    return api.post(f"/executions/{run.pk}/resume", {"stepId": step, "mode": mode, **overrides})


def test_a_pause_shows_the_variables_survives_a_restart_and_takes_overrides(api):
    set_global("key", "hunter2-hunter2", secret=True)
    reads = "{{a.output}} {{manual.who}}"
    workflow = publish(chain(node("a"), say("b", reads, breakpoint=True), say("c", reads, breakpoint=True)))
    with driving():
        run = debug(api, workflow, who="Ada")
        wait_until(Execution.objects.filter(status="Paused", owner=None).exists)
    paused = next(step for step in api.get(f"/executions/{run.pk}/steps").json() if step["pausedAt"])
    variables = json.loads(paused["variablesSnapshot"])

    assert api.get(f"/executions/{run.pk}/paused-steps").json() == [paused["stepId"]] == ["b"]
    assert (variables["a.output"], variables["manual.who"], variables["globals.key"]) == ("a", "Ada", "***")
    assert resume(api, run, "b", overrides={"a.output": "x", "{{manual.WHO}}": "y"}).status_code == 204
    assert resume(api, run, "b").status_code == 409
    with driving():
        step_reaches(run, "c", status="Paused")
    with driving():
        resume(api, run, "c")
        finished = finish(run)
    assert (finished.status, finished["b"].output, finished["c"].output) == ("Succeeded", "x y", "x y")


def test_step_over_pauses_at_the_next_step_and_continue_runs_on(api):
    with driving():
        run = debug(api, publish(chain(node("a", breakpoint=True), node("b"), node("c"))))
        resume(api, run, "a", "stepOver")
        resume(api, run, "b")

        assert finish(run)["c"].paused_at is None


def test_stop_cancels_the_run(api):
    with driving():
        run = debug(api, publish(chain(node("a", breakpoint=True), node("b"))))
        resume(api, run, "a", "stop")

        assert finish(run).statuses == {"start": "Succeeded", "a": "Cancelled", "b": "Skipped"}


def test_other_branches_go_on_and_ordinary_runs_ignore_breakpoints(api):
    workflow = publish(graph([trigger(), node("a", breakpoint=True), node("b")], "start>a", "start>b"))
    with driving():
        run = debug(api, workflow)
        step_reaches(run, "b", status="Succeeded")

        assert read(run)["a"].status == "Paused"
        assert finish(verbs.start(None, workflow)).status == "Succeeded"


def test_a_conditional_breakpoint_in_a_loop_pauses_only_its_item(api):
    body = graph([say("a", "{{manual.item}}", breakpoint=True, breakpointCondition="{{manual.item}}")])
    with driving():
        run = debug(api, publish(chain(node("loop", "forEach", {"items": "No\n0\nyes", "inline": body}))))
        item = wait_until(run.children.filter(status="Paused").first)
        resume(api, item, "a")

        assert (item.item_index, finish(run).status) == (2, "Succeeded")


def test_only_the_starter_or_an_admin_resumes_and_only_visible_variables_change(api, make_user):
    with driving():
        run = debug(api, publish(chain(node("a", breakpoint=True), node("later"))))

        assert resume(Api(make_user("Operator", "other")), run, "a").status_code == 403
        assert "is no variable" in resume(api, run, "a", overrides={"later.output": ""}).json()["detail"]
        assert resume(Api(make_user("Admin")), run, "a").status_code == 204


def test_no_run_starts_if_another_version_is_published_than_expected(api):
    path = f"/workflows/{publish(chain()).pk}/execute"

    refused = api.post(path, {"expectedVersion": 2})

    assert (refused.status_code, refused.json()["currentVersion"], Execution.objects.count()) == (409, 1, 0)
    assert api.post(path, {"expectedVersion": 1}).status_code == 202


def test_changing_a_steps_output_leaves_its_json(api):
    source = node("a", "transform", {"expression": '{"id": 7}'})
    workflow = publish(chain(source, say("b", "{{a.output}} {{a.json.id}}", breakpoint=True)))
    with driving():
        run = debug(api, workflow)
        step_reaches(run, "b", status="Paused")
        resume(api, run, "b", overrides={"a.output": "changed"})

        assert finish(run)["b"].output == "changed 7"


def test_debugging_and_testing_take_the_rights_that_the_steps_need(api):
    workflow = publish(chain(node("script", "runScript", {"script": "1"})))

    assert api.post(f"/workflows/{workflow.pk}/execute", {"debug": True}).json()["code"] == "missing_right"
    assert api.post(f"/workflows/{workflow.pk}/steps/script/test").json()["code"] == "missing_right"


def test_a_step_is_tested_alone_with_mocks_or_the_data_of_an_earlier_run(api):
    workflow = publish(chain(say("a", "{{manual.who}}"), say("b", "got {{a.output}}"), node("c")))
    path = f"/workflows/{workflow.pk}/steps/b/test"
    with driving():
        earlier = finish(verbs.start(None, workflow, {"who": "Ada"})).execution
        bare = api.post(path).json()
        mocked = api.post(path, {"mockVariables": {"a.output": "mock"}}).json()
        replayed = api.post(path, {"executionId": str(earlier.pk)}).json()
        changed = {"executionId": str(earlier.pk), "configOverride": {"message": "{{manual.who}}!"}}
        assert api.post(path, changed).status_code == 423
        api.post(f"/workflows/{workflow.pk}/lock")
        overridden = api.post(path, changed).json()

    assert (bare["success"], "Unresolved template" in bare["errorMessage"]) == (False, True)
    assert [each["output"] for each in (mocked, replayed, overridden)] == ["got mock", "got Ada", "Ada!"]
    assert (mocked["success"], mocked["outputParameters"]["level"]) == (True, "info")
    statuses = read(Execution.objects.get(pk=mocked["executionId"])).statuses
    assert statuses == {"start": "Skipped", "a": "Skipped", "b": "Succeeded", "c": "Skipped"}
    assert api.get("/executions").json()["total"] == 1


def test_a_loop_and_a_step_in_its_body_can_be_tested_with_earlier_data(api):
    body = graph([node("inner", "returnData", {"data": {"v": "{{a.output}} {{manual.item}}"}})])
    workflow = publish(chain(node("a"), node("loop", "forEach", {"items": "x\ny", "inline": body})))
    with driving():
        given = {"executionId": str(finish(verbs.start(None, workflow)).execution.pk)}
        inner, loop = (
            api.post(f"/workflows/{workflow.pk}/steps/{id}/test", given) for id in ("inner", "loop")
        )

    assert (inner.json()["output"], loop.json()["output"]) == ('{"v":"a x"}', "forEach: 2/2 succeeded")


def test_a_step_test_says_when_no_worker_takes_it(api, settings):
    settings.NODEPILOT_STEP_TEST_PICKUP_SECONDS = 0

    answer = api.post(f"/workflows/{publish(chain(node('a'))).pk}/steps/a/test").json()

    assert "No worker" in answer["errorMessage"]
    assert not Execution.objects.live().exists()
