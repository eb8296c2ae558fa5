"""Concurrency limits."""

import threading
import time
from contextlib import closing

import pytest
from django.db import connection

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from executions.cluster.tasks import housekeeping
from executions.models import Execution
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, read, step_reaches, wait_until, with_types
from tests.support.scripted import Scripted, act
from workflows.verbs.editing import limit_concurrency

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]


def limited(definition, limit=1, name="Test", on_limit="queue"):
    workflow = publish(definition, name, checked=False)
    limit_concurrency(None, workflow, limit, on_limit)
    return workflow


def call(name):
    return node("call", "startWorkflow", {"workflowNameOrId": name})


@pytest.mark.parametrize("limit", [1, 3])
def test_the_limit_holds_across_drivers_whatever_way_the_runs_end(limit):
    slots, overflows = threading.Semaphore(limit), []

    def occupy(config, step):
        overflows.append(not slots.acquire(blocking=False))
        time.sleep(0.01)
        slots.release()
        return Failed("no") if len(overflows) % 3 else Done()

    workflow, types = limited(chain(act("a")), limit), with_types(Scripted(a=occupy))
    with driving(types), driving(types):
        for execution in [verbs.start(None, workflow) for _ in range(30)]:
            finish(execution)

    assert overflows == [False] * 30


def test_a_parked_run_keeps_its_slot_until_it_is_cancelled():
    workflow = limited(chain(node("a", "delay", {"seconds": "{{manual.s}}"})))
    with driving():
        first = verbs.start(None, workflow, {"s": 600})
        step_reaches(first, "a", wake_at__isnull=False)
        second = verbs.start(None, workflow, {"s": 0})
        wait_until(Execution.objects.filter(pk=second.pk, status="Pending", queued_at__isnull=False).exists)

        verbs.cancel(None, first)

        assert finish(second).status == "Succeeded"


@pytest.mark.only_postgresql
def test_a_workflow_row_that_someone_keeps_locked_holds_up_no_other_workflow():
    held, other = limited(chain()), publish(chain(), "Other")
    waiting = verbs.start(None, held)
    with closing(connection.copy()) as frozen:
        frozen.set_autocommit(False)
        frozen.cursor().execute("SELECT 1 FROM workflows_workflow WHERE id = %s FOR NO KEY UPDATE", [held.pk])
        with driving():
            assert finish(verbs.start(None, other)).status == "Succeeded"
            assert Execution.objects.get(pk=waiting.pk).status == "Pending"

            frozen.rollback()

            assert finish(waiting).status == "Succeeded"


def test_lifting_the_limit_admits_the_queue():
    workflow = limited(chain(node("a", "delay", {"seconds": 600})))
    with driving():
        for _ in range(3):
            verbs.start(None, workflow)
        wait_until(lambda: Execution.objects.filter(queued_at__isnull=False).count() == 2)

        limit_concurrency(None, workflow, None)

        wait_until(lambda: Execution.objects.filter(status="Running").count() == 3)


def test_a_start_over_the_limit_can_be_skipped_and_names_the_run_in_its_way():
    workflow = limited(chain(), on_limit="skip")

    first, second = verbs.start(None, workflow), read(verbs.start(None, workflow)).execution

    assert (second.status, second.shown_outcome) == ("Skipped", None)
    assert str(first.pk) in second.error_message


def test_child_calls_queue_even_where_other_starts_are_skipped():
    limited(chain(node("a")), name="Child", on_limit="skip")
    loop = node(
        "loop", "forEach", {"childWorkflowNameOrId": "Child", "items": "[1,2,3,4]", "maxParallelism": 4}
    )

    with driving():
        assert finish(verbs.start(None, publish(chain(loop))))["loop"].params["succeeded"] == 4


def test_a_call_that_would_wait_for_its_own_caller_fails_and_names_the_cycle():
    first = limited(chain(call("B")), name="A")
    publish(chain(call("A")), "B")

    with driving():
        finished = finish(verbs.start(None, first))

    assert "The call A -> B -> A would wait for ever" in finished.execution.error_message


def test_two_runs_that_each_need_the_others_slot_both_end():
    together = threading.Barrier(2, timeout=30)

    def meet(config, step):
        if step.inputs:
            together.wait()
        return Done()

    workflows = [limited(chain(act("meet"), call(other)), name=name) for name, other in ("AB", "BA")]
    with driving(with_types(Scripted(meet=meet))):
        executions = [verbs.start(None, workflow, {"first": True}) for workflow in workflows]
        messages = [finish(execution).execution.error_message for execution in executions]

    assert any("would wait for ever" in message for message in messages)


def test_a_cycle_that_a_lowered_limit_closes_is_broken_by_housekeeping():
    first = limited(chain(node("wait", "delay", {"seconds": "{{manual.s}}"}), call("B")), 2, "A")
    publish(chain(call("A")), "B")
    with driving():
        bystander = verbs.start(None, first, {"s": 600})
        step_reaches(bystander, "wait", wake_at__isnull=False)
        caller = verbs.start(None, first, {"s": 0})
        wait_until(Execution.objects.filter(depth=2, queued_at__isnull=False).exists)
        limit_concurrency(None, first, 1)
        verbs.cancel(None, bystander)

        housekeeping()

        assert "would wait for ever" in finish(caller).execution.error_message
