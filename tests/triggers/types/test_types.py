from contextlib import closing

import pytest

from executions.cluster.inline import driving
from executions.models import Execution
from tests.support.definitions import chain, graph, node
from tests.support.engine import finish, publish, run, wait_until
from tests.support.watching import Watchers

pytestmark = pytest.mark.django_db(transaction=True)


def manual(*parameters):
    return node("start", "manualTrigger", {"parameters": list(parameters)})


def test_a_manual_trigger_publishes_only_what_it_declares():
    declared = manual({"name": "given"}, {"name": "defaulted", "default": 3}, {"name": "omitted"})

    finished = run(chain(declared, node("read", "log", {"message": "{{manual.omitted}}"})), {"given": "x"})

    assert finished["start"].params == {"given": "x", "defaulted": "3", "omitted": ""}
    assert "no such input" in finished["read"].error


def test_a_schedule_trigger_passes_through_in_a_manual_run():
    finished = run(
        chain(node("start", "scheduleTrigger", {"cronExpression": "0 * * * *"}), node("a")), {"x": "1"}
    )

    assert (finished.status, finished["start"].params) == ("Succeeded", {"x": "1"})


def test_of_two_schedules_only_the_one_that_fired_runs_its_branch():
    def schedule(id, expression):
        return node(id, "scheduleTrigger", {"cronExpression": expression, "onlyWhenFired": True})

    schedules = [schedule("yearly", "@yearly"), schedule("often", "* * * * * ?")]
    publish(
        graph(
            [*schedules, node("a"), node("b", config={"message": "{{often.param.firedAt}}"})],
            "yearly>a",
            "often>b",
        )
    )

    with closing(Watchers()) as watchers, driving():
        watchers.start()
        finished = finish(wait_until(Execution.objects.first))

    assert finished.statuses == {"yearly": "Skipped", "a": "Skipped", "often": "Succeeded", "b": "Succeeded"}
