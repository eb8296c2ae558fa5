"""forEach with a body of its own."""

import pytest

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from executions.models import Execution
from executions.retrying import verbs as retrying
from nodepilot.core.errors import Forbidden, Refusal
from tests.support.api import Api
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, read, run, set_global, step_reaches, wait_until, with_types
from tests.support.scripted import Scripted, act, until_stopped
from workflows.definition.validation import validate
from workflows.models import Workflow
from workflows.uses import approve

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]


def loop(*body, id="loop", items="a\nb", edges=None, **config):
    path = [">".join(each["id"] for each in body)] if edges is None else edges
    return node(id, "forEach", {"items": items, "inline": graph(list(body), *path), **config})


def returns(id="out", **data):
    return node(id, "returnData", {"data": data})


RESULTS = returns("end", all="{{loop.json}}")


def results(finished):
    return finished.returned["all"]


def test_a_body_sees_its_item_the_inputs_and_the_ancestors_of_the_loop():
    body = returns(
        text="{{before.output}} {{manual.item.n}} {{manual.index}} {{manual.who}}", run="{{run.id}}"
    )

    finished = run(chain(trigger(who="Ada"), node("before"), loop(body, items='[{"n":1},{"n":2}]'), RESULTS))

    run_id = str(finished.execution.pk)
    assert results(finished) == [{"text": f"before {n} {n - 1} Ada", "run": run_id} for n in (1, 2)]
    assert finished["loop"].output == "forEach: 2/2 succeeded"


def test_a_body_does_not_see_a_branch_beside_the_loop():
    nodes = [trigger(), node("beside"), loop(node("peek", "log", {"message": "{{beside.output}}"}))]

    finished = run(graph(nodes, "start>beside", "start>loop"), checked=False)

    assert "not an ancestor" in finished["loop"].error


def test_loops_nest_and_edges_in_a_body_read_steps_around_it():
    choose = [edge("first", "yes", compare(output_of("before"), "==", "before"))]
    inner = loop(
        node("first"),
        returns("yes", pair="{{mid.output}}{{manual.item}}"),
        id="inner",
        items="1\n2",
        edges=choose,
    )
    outer = loop(
        node("mid", "log", {"message": "{{manual.item}}"}), inner, returns(last="{{inner.json[1].pair}}")
    )

    finished = run(chain(node("before"), outer, RESULTS))

    assert results(finished) == [{"last": "a2"}, {"last": "b2"}]
    assert {tuple(each.loops) for each in Execution.objects.all()} == {(), ("loop",), ("loop", "inner")}
    assert set(Execution.objects.values_list("depth", flat=True)) == {0}


def test_no_items_end_the_loop_once_with_an_empty_list():
    finished = run(chain(loop(node("never"), items="[]"), RESULTS))

    assert (finished.execution.outcome, results(finished), Execution.objects.count()) == ("ok", [], 1)


def test_batches_are_arrays_that_keep_their_items_types():
    finished = run(
        chain(loop(returns(batch="{{manual.item}}"), items='[1,"2",{"a":3}]', batchSize=2), RESULTS)
    )

    assert results(finished) == [{"batch": [1, "2"]}, {"batch": [{"a": 3}]}]


@pytest.mark.parametrize("setting", [{"continueOnError": True}, {"onError": "tolerate"}])
def test_a_failed_item_or_a_partial_one_makes_the_run_partial(setting):
    on_step, on_loop = ({}, setting) if "continueOnError" in setting else (setting, {})
    scripted = Scripted(work=lambda config, _: Failed("no") if config.text == "a" else Done())

    finished = run(chain(loop(act("work", text="{{manual.item}}", **on_step), **on_loop)), types=[scripted])

    assert (finished.status, finished.execution.outcome) == ("Succeeded", "partial")


def test_bodies_take_no_slot_and_stay_out_of_lists_and_figures(make_user):
    workflow = publish(chain(loop(node("work"), maxParallelism=2)))
    Workflow.objects.update(max_concurrent_executions=1)
    with driving():
        finished = finish(verbs.start(None, workflow))
    api = Api(make_user("Viewer"))

    assert finished.execution.outcome == "ok"
    assert api.get("/executions").json()["total"] == api.get("/workflows").json()[0]["totalCount"] == 1
    bodies = api.get(f"/executions?parentId={finished.execution.pk}").json()["items"]
    assert [each["scope"] for each in bodies] == [["loop"], ["loop"]]
    with pytest.raises(Refusal, match="one item of a loop"):
        retrying.retry(None, Execution.objects.get(pk=bodies[0]["id"]))


def test_a_secret_from_around_the_loop_reaches_the_body_and_stays_masked():
    set_global("key", "hunter2-hunter2", secret=True)
    scripted = Scripted()
    before = act("before", text="{{globals.key}}")

    run(chain(before, loop(act("work", text="{{before.output}}"), items="a")), types=[scripted])

    assert scripted.texts("work") == ["hunter2-hunter2"]
    assert read(Execution.objects.exclude(scope="").get())["work"].output == "***"


def test_cancelling_the_run_reaches_the_body():
    workflow = publish(chain(loop(act("work"))), checked=False)
    with driving(with_types(Scripted(work=until_stopped))):
        execution = verbs.start(None, workflow)
        body = wait_until(execution.children.first)
        step_reaches(body, "work", in_doubt=True)
        verbs.cancel(None, execution)

        assert finish(execution).status == finish(body).status == "Cancelled"


def test_a_retry_from_the_failed_steps_repeats_no_finished_item():
    failures = iter([Failed("once")])
    scripted = Scripted(work=lambda config, _: next(failures, Done()) if config.text == "b" else Done())
    workflow = publish(chain(loop(act("work", text="{{manual.item}}"))), checked=False)
    with driving(with_types(scripted)):
        first = finish(verbs.start(None, workflow))
        second = finish(retrying.retry(None, first.execution, from_failed=True))

    assert (first.status, second.status, scripted.texts("work")) == ("Failed", "Succeeded", ["a", "b", "b"])


def test_publishing_checks_the_rights_for_steps_in_a_body(make_user):
    workflow = publish(chain(loop(node("script", "runScript", {"script": "1"}))))

    with pytest.raises(Forbidden, match=r"on the server itself \(node 'script'\)"):
        approve(make_user("Operator"), workflow.latest.graph, "publish")


@pytest.mark.parametrize(
    ("looping", "level", "field", "says"),
    [
        (loop(node("a", "log", {})), "error", "config.inline.nodes[0].data.config.message", "node 'a'"),
        (loop(node("a"), edges=["a>gone"]), "broken", "config.inline.edges[0].target", "no node 'gone'"),
        (loop(node("a", "log", {"message": "{{x.output}}"})), "error", "config.inline.nodes[0]", "no step"),
        (
            loop(node("a"), childWorkflowNameOrId="B"),
            "error",
            "config.childWorkflowNameOrId",
            "must be empty",
        ),
        (node("loop", "forEach", {"items": "a"}), "error", "config.childWorkflowNameOrId", "is required"),
    ],
)
def test_problems_in_a_body_name_their_place(looping, level, field, says):
    (problem,) = validate(chain(looping)).problems

    assert (problem.level, problem.node) == (level, "loop")
    assert problem.field.startswith(field)
    assert says in problem.message


def test_templates_that_read_the_body_or_the_ancestors_give_no_warning():
    reads = node("b", "log", {"message": "{{a.output}} {{before.output}} {{manual.item}}"})
    nodes = [trigger(), node("before"), loop(node("a"), reads)]

    assert validate(graph(nodes, "start>before", edge("before", "loop", "before.success"))).problems == []


def test_the_node_limit_counts_the_bodies():
    body = [node(f"n{number}") for number in range(1100)]

    (problem,) = validate(chain(loop(*body, edges=[]), loop(*body, id="second", edges=[]))).problems

    assert "the limit is 2,000" in problem.message
