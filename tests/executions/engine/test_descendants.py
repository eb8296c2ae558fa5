"""The limits on the runs that descend from one start."""

import pytest

from executions import verbs
from executions.cluster.inline import driving
from executions.engine import descendants
from executions.models import Execution
from executions.models.capacity import DescendantCount
from executions.retrying.verbs import retry
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, run, wait_until

pytestmark = [pytest.mark.postgresql, pytest.mark.usefixtures("transactional_db")]


def loop(id, items, step, **config):
    return node(id, "forEach", {"items": list(range(items)), "inline": chain(step), **config})


def start(id, name, **config):
    return node(id, "startWorkflow", {"workflowNameOrId": name, **config})


@pytest.mark.parametrize(("limit", "status", "children"), [(8, "Succeeded", 8), (7, "Failed", 5)])
def test_a_loop_that_would_pass_the_limit_starts_no_item(settings, limit, status, children):
    settings.NODEPILOT_RUNS_PER_START = limit

    finished = run(chain(loop("outer", 2, loop("inner", 3, node("a")))))

    assert (finished.status, Execution.objects.exclude(parent=None).count()) == (status, children)
    refusal = "Starting 3 run(s) of its body would pass the limit of 7 runs that descend from one start"
    assert (refusal in finished.execution.error_message) == (status == "Failed")


def test_the_count_outlasts_the_process_and_a_retry_but_each_start_has_its_own(settings):
    settings.NODEPILOT_RUNS_PER_START = 2
    publish(chain(), "Child")
    workflow = publish(chain(start("a", "Child"), start("b", "Child"), start("c", "Child")))

    with driving():
        first = finish(verbs.start(None, workflow))
        descendants._allowance.cache_clear()
        again = finish(retry(None, first.execution, from_failed=True))
        anew = finish(verbs.start(None, workflow))

    for each in (first, again, anew):
        assert [each[id].status for id in "abc"] == ["Succeeded", "Succeeded", "Failed"]
        assert "NODEPILOT_RUNS_PER_START" in each["c"].error
    assert Execution.objects.exclude(parent=None).count() == 4


def test_the_items_of_a_loop_do_not_each_write_the_count():
    publish(chain(), "Child")

    run(chain(loop("loop", 5, start("call", "Child"), maxParallelism=5)))

    assert DescendantCount.objects.get().runs == 5 + 100


def test_workflows_that_start_each_other_are_stopped(settings):
    settings.NODEPILOT_CIRCULAR_RUNS_PER_START = 3
    ping, _ = (
        publish(chain(*(start(id, other, waitForCompletion=False) for id in "ab")), name, checked=False)
        for name, other in (("Ping", "Pong"), ("Pong", "Ping"))
    )

    with driving():
        verbs.start(None, ping)
        wait_until(lambda: not Execution.objects.live().exists())

    assert Execution.objects.count() == 1 + 2 + 4 + 8 + 3
    failed = Execution.objects.filter(status="Failed").first()
    assert "The workflows start each other in a circle" in failed.error_message


def test_calls_that_wait_may_walk_a_tree_past_the_limit_on_circles(settings):
    settings.NODEPILOT_CIRCULAR_RUNS_PER_START = 1
    below = {"items": "{{manual.item}}", "childWorkflowNameOrId": "Branch"}
    walk = publish(chain(node("each", "forEach", below)), "Walk", checked=False)
    down = start("down", "Walk", parameters={"item": "{{manual.item}}"})
    publish(chain(down), "Branch", checked=False)

    with driving():
        finished = finish(verbs.start(None, walk, {"item": [[[[], []]]]}))

    assert (finished.status, Execution.objects.count()) == ("Succeeded", 1 + 2 * 4)
