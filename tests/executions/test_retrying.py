"""Retrying a run that has ended."""

from itertools import pairwise

import pytest

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from executions.retrying import verbs as retrying
from nodepilot.core.errors import Conflict, Forbidden, Refusal
from tests.support.definitions import chain, edge, graph, node, trigger
from tests.support.engine import finish, publish, set_global, wait_until, with_types
from tests.support.scripted import Scripted, act
from workflows.verbs import publishing
from workflows.verbs.editing import Draft
from workflows.verbs.grants import grant

pytestmark = pytest.mark.django_db(transaction=True)


class World(Scripted):
    """A step fails while its text is in `broken`."""

    def __init__(self, *broken):
        super().__init__()
        self.broken = set(broken)

    def run(self, config, step):
        self.calls.append(config.text)
        return Failed("broken") if config.text in self.broken else Done(config.text)

    def play(self, start):
        self.calls = []
        with driving(with_types(self)):
            return finish(start())

    def start(self, definition, **parameters):
        return self.play(lambda: verbs.start(None, publish(definition, checked=False), parameters))

    def retry(self, finished, *mended, from_failed=True):
        self.broken -= set(mended)
        return self.play(lambda: retrying.retry(None, finished.execution, from_failed=from_failed))


def named(*names):
    return [act(name, text=name) for name in names]


def on_success(*names):
    return [edge(a, b, f"{a}.success") for a, b in pairwise(names)]


def test_from_the_start_repeats_everything_with_the_same_inputs_secret_ones_too():
    world = World("b")
    first = world.start(chain(act("a", text="{{manual.password}}"), *named("b")), password="very secret")

    second = world.retry(first, "b", from_failed=False)

    assert (second.status, world.calls) == ("Succeeded", ["very secret", "b"])
    assert second.execution.triggered_by == f"retry:{first.execution.pk}"


def test_from_the_failed_steps_keeps_what_succeeded_and_its_data():
    set_global("pw", "very secret", secret=True)
    world = World("b")
    nodes = [
        trigger(),
        act("a", text="{{globals.pw}}"),
        node("id", "generateText"),
        *named("b"),
        act("c", text="{{a.output}} {{id.output}}"),
    ]
    first = world.start(graph(nodes, *on_success("start", "a", "id", "b", "c")))

    second = world.retry(first, "b")

    assert (second.status, world.calls) == ("Succeeded", ["b", f"very secret {first['id'].output}"])
    assert (second["a"].output, second["a"].attempt_count) == ("***", 0)
    assert second["a"].reason == "Kept from the run that this one retries."


def test_an_effect_behind_the_failed_step_is_not_repeated_but_what_only_reads_is_brought_up_to_date():
    world = World("a")
    result = node("result", "returnData", {"data": {"ok": "{{a.success}}"}})
    nodes = [
        trigger(),
        *named("a", "always", "handler"),
        node("tell", "log", {"message": "{{a.success}}"}),
        result,
    ]
    first = world.start(graph(nodes, "start>a>always>tell>result", edge("a", "handler", "a.failed")))

    second = world.retry(first, "a")

    assert (world.calls, second["handler"].status) == (["a"], "Skipped")
    assert (second["tell"].output, second.returned) == ("true", {"ok": True})


def test_a_retry_of_a_retry_remembers_every_earlier_success():
    world = World("b", "c")
    first = world.start(graph([trigger(), *named("a", "b", "c")], *on_success("start", "a", "b", "c")))
    cancelled = retrying.retry(None, world.retry(first, "b").execution, from_failed=True)
    verbs.cancel(None, cancelled)

    last = world.retry(finish(cancelled), "c")

    assert (last.status, world.calls) == ("Succeeded", ["c"])


@pytest.mark.parametrize(("continue_on_error", "expected"), [(False, ["y2", "z1", "z2"]), (True, ["y2"])])
def test_a_loop_carries_on_inside_its_failed_item(continue_on_error, expected):
    steps = [act(f"part{n}", text=f"{{{{manual.item}}}}{n}") for n in (1, 2)]
    publish(chain(*steps), "Child", checked=False)
    loop = {"childWorkflowNameOrId": "Child", "items": "x\ny\nz", "continueOnError": continue_on_error}
    loop["parameters"] = {"differs": "{{run.id}}"}
    world = World("y2")

    second = world.retry(world.start(chain(node("loop", "forEach", loop))), "y2")

    assert (second.execution.outcome, second["loop"].params["succeeded"], world.calls) == (
        "ok",
        3,
        expected,
    )


def test_the_loser_of_a_race_is_not_given_a_second_chance_to_have_its_effect():
    world = World("after")
    nodes = [
        trigger(),
        *named("winner", "loser", "after"),
        node("slow", "delay", {"seconds": 1}),
        node("j", "junction", {"mode": "waitAny"}),
    ]
    first = world.start(graph(nodes, "start>winner>j>after", "start>slow>loser>j"))

    second = world.retry(first, "after")

    assert (second.status, world.calls) == ("Succeeded", ["after"])


@pytest.mark.parametrize(("from_failed", "version"), [(True, 1), (False, 2)])
def test_only_a_retry_from_the_start_takes_a_newer_version(from_failed, version):
    world = World("a")
    first = world.start(chain(*named("a")))
    publishing.publish(None, first.execution.workflow, Draft("Test", chain()))

    assert world.retry(first, from_failed=from_failed).execution.version.number == version


def test_what_cannot_be_retried_is_refused():
    fine = World().start(chain()).execution
    with pytest.raises(Refusal, match="No step of this run failed"):
        retrying.retry(None, fine, from_failed=True)
    with pytest.raises(Refusal, match="has not ended"):
        retrying.retry(None, verbs.start(None, fine.workflow))
    publishing.disable(None, fine.workflow)
    with pytest.raises(Refusal, match="is disabled"):
        retrying.retry(None, fine)


def test_a_workflow_is_deleted_with_its_retries():
    world = World("a")
    workflow = world.retry(world.start(chain(*named("a")))).execution.workflow

    verbs.delete_workflow(None, workflow)

    assert workflow.pk is None


def test_a_runner_cannot_resume_a_version_that_has_been_replaced(make_user):
    failed, runner = World("a").start(chain(*named("a"))).execution, make_user(None)
    grant(None, failed.workflow, runner, "run")
    publishing.publish(None, failed.workflow, Draft("Test", chain()))

    with pytest.raises(Forbidden, match="no longer published"):
        retrying.retry(runner, failed, from_failed=True)


def test_a_run_is_carried_on_only_once():
    world = World("a")
    first = world.start(chain(*named("a")))
    second = world.retry(first, "a")

    with pytest.raises(Conflict, match=str(second.execution.pk)):
        retrying.retry(None, first.execution, from_failed=True)


def test_a_step_that_finished_just_as_it_was_cancelled_is_not_repeated():
    scripted = Scripted(a=lambda _, step: step.stop.wait() and Done("made"))
    first = verbs.start(None, publish(chain(act("a"), act("b", text="{{a.output}}")), checked=False))
    with driving(with_types(scripted)):
        wait_until(lambda: scripted.calls)
        verbs.cancel(None, first)
        assert finish(first)["a"].reason.endswith("It had already done its work.")

        assert finish(retrying.retry(None, first, from_failed=True)).status == "Succeeded"

    assert scripted.calls == [("a", ""), ("b", "made")]
