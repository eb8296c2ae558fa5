"""Retries, timeouts, waits and cancelling."""

import threading
from datetime import timedelta

import pytest

from executions import verbs
from executions.activities.contract import Done, Failed, Failure, Wait
from executions.cluster.inline import driving
from executions.models import Step
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, read, run, step_reaches, wait_until, with_types
from tests.support.scripted import Clock, Scripted, act, until_stopped

pytestmark = pytest.mark.django_db(transaction=True)

THRICE = {"maxAttempts": 3, "initialDelayMs": 0}


def test_a_step_is_retried_until_it_works_and_keeps_its_earlier_errors():
    outcomes = iter([Failed("one"), Failed("two"), Done("three")])

    step = run(chain(act("a", retry=THRICE)), types=[Scripted(a=lambda *_: next(outcomes))])["a"]

    assert (step.status, step.attempt_count, step.output, step.error) == ("Succeeded", 3, "three", "")
    assert '"error":"one"' in step.failed_attempts_json
    assert '"error":"two"' in step.failed_attempts_json


@pytest.mark.parametrize(
    ("kind", "on_unknown", "attempts"),
    [
        (Failure.TRANSIENT, False, 3),
        (Failure.PERMANENT, True, 1),
        (Failure.UNKNOWN, False, 1),
        (Failure.UNKNOWN, True, 3),
    ],
)
def test_the_kind_of_failure_decides_whether_it_is_retried(kind, on_unknown, attempts):
    scripted = Scripted(a=lambda *_: Failed("no", kind))

    step = run(chain(act("a", retry=THRICE | {"onUnknown": on_unknown})), types=[scripted])["a"]

    assert (step.status, step.attempt_count, len(scripted.calls)) == ("Failed", attempts, attempts)


def test_an_unresolved_template_is_not_retried():
    step = run(chain(node("a", "log", {"message": "{{manual.absent}}", "retry": THRICE})))["a"]

    assert step.attempt_count == 1
    assert step.error.startswith("Unresolved template variable(s): {{manual.absent}}")


@pytest.mark.parametrize(
    ("backoff", "pauses"),
    [("fixed", [60, 60, 60]), ("linear", [60, 120, 180]), ("exponential", [60, 120, 200])],
)
def test_the_pauses_follow_the_backoff_and_hold_no_driver(backoff, pauses):
    retry = {"maxAttempts": "4", "backoff": backoff, "initialDelayMs": 60_000, "maxDelayMs": 200_000}
    execution = verbs.start(None, publish(chain(act("a", fail="no", retry=retry)), checked=False))
    clock = Clock()

    with driving(with_types(Scripted()), clock):
        for attempt, pause in enumerate(pauses, 1):
            step = step_reaches(
                execution, "a", attempt_count=attempt, wake_at__isnull=False, execution__owner=None
            )
            assert (step.status, step.reason) == (
                "Running",
                f"Attempt {attempt} of 4 failed; pausing {pause} seconds.",
            )
            clock.skip(pause)
        assert finish(execution)["a"].attempt_count == 4


def test_a_step_that_times_out_is_stopped_and_retried():
    scripted = Scripted(a=until_stopped)

    step = run(chain(act("a", timeoutSeconds=0.3, retry=THRICE)), types=[scripted])["a"]

    assert (step.status, step.error, step.attempt_count) == ("Failed", "Timed out after 0.3 seconds.", 3)


def test_a_timeout_also_ends_a_wait():
    step = run(chain(node("a", "delay", {"seconds": 600, "timeoutSeconds": 0.05})))["a"]

    assert step.error == "Timed out after 0.05 seconds."


def test_a_wait_that_ended_in_time_does_not_time_out_because_no_worker_was_there():
    execution = verbs.start(None, publish(chain(node("a", "delay", {"seconds": 60, "timeoutSeconds": 90}))))
    with driving():
        step_reaches(execution, "a", wake_at__isnull=False)
    clock = Clock()
    clock.skip(3600)

    with driving(clock=clock):
        assert finish(execution).status == "Succeeded"


def test_the_run_goes_on_without_a_step_that_ignores_its_timeout():
    entered, release, clock = threading.Event(), threading.Event(), Clock()

    def stubborn(config, step):
        entered.set()
        release.wait()
        return Done()

    execution = verbs.start(
        None, publish(chain(act("a", timeoutSeconds=600, retry=THRICE), node("b")), checked=False)
    )
    with driving(with_types(Scripted(a=stubborn)), clock):
        entered.wait(30)
        wait_until(lambda: clock.skip(600) or read(execution).status == "Failed", pause=0.1)
    release.set()

    finished = read(execution)
    assert "may still be running" in finished["a"].error
    assert (finished["a"].attempt_count, finished["b"].status) == (1, "Succeeded")


def test_waiting_for_a_resource_is_shown_and_does_not_count_towards_the_timeout():
    free, clock = threading.Event(), Clock()

    def patient(config, step):
        with step.queued("Waiting for a host."):
            free.wait()
        step.stop.check()
        return Done()

    execution = verbs.start(None, publish(chain(act("a", timeoutSeconds=60)), checked=False))
    with driving(with_types(Scripted(a=patient)), clock):
        step_reaches(execution, "a", reason="Waiting for a host.")
        clock.skip(600)
        finish(verbs.start(None, publish(chain())))
        free.set()
        assert finish(execution).status == "Succeeded"


def test_a_run_timeout_cancels_the_run_with_the_outcome_failed():
    finished = run(chain(act("a"), node("b")), types=[Scripted(a=until_stopped)], timeout_seconds=1)

    assert (finished.status, finished.execution.outcome) == ("Cancelled", "failed")
    assert finished.execution.error_message == "The run timed out after 1 second."
    assert (finished["a"].status, finished["b"].status) == ("Cancelled", "Skipped")


def test_a_run_timeout_reaches_a_parked_run():
    assert run(chain(node("a", "delay", {"seconds": 600})), timeout_seconds=1.5).status == "Cancelled"


def test_cancel_stops_the_running_step_and_skips_the_rest(make_user):
    execution = verbs.start(None, publish(chain(act("a"), node("b")), checked=False))
    with driving(with_types(Scripted(a=until_stopped))):
        step_reaches(execution, "a", in_doubt=True)
        verbs.cancel(make_user("Operator", "olga"), execution)
        finished = finish(execution)

    assert (finished.status, finished.execution.outcome) == ("Cancelled", "cancelled")
    assert (finished["a"].status, finished["b"].status) == ("Cancelled", "Skipped")
    assert finished["b"].reason == "The run ended early. Cancelled by olga."


def test_pending_and_parked_runs_are_cancelled_without_a_worker():
    workflow = publish(chain(node("a", "delay", {"seconds": 600}), node("b")))
    parked = verbs.start(None, workflow)
    with driving():
        step_reaches(parked, "a", wake_at__isnull=False)
    pending = verbs.start(None, workflow)

    verbs.cancel(None, parked)
    verbs.cancel(None, pending)

    assert read(pending).status == read(parked).status == "Cancelled"
    assert read(parked).statuses == {"start": "Succeeded", "a": "Cancelled", "b": "Skipped"}


def test_cancelling_an_ended_run_changes_nothing():
    execution = run(chain()).execution

    verbs.cancel(None, execution)

    assert read(execution).status == "Succeeded"


def test_a_full_driver_does_what_is_due_before_it_parks_a_run_again(settings):
    settings.NODEPILOT_RUNS_PER_TASK = 1

    finished = run(chain(node("a", "delay", {"seconds": 0.1})))

    assert (finished.status, finished.execution.epoch) == ("Succeeded", 2)


def test_a_wait_survives_a_change_of_driver_with_its_state_and_its_input():
    def twice(config, step):
        if step.state is None:
            return Wait("Later.", {"kept": [1]}, step.now + timedelta(hours=1))
        return Done(f"{step.state} {config.text}")

    types, clock = with_types(Scripted(a=twice)), Clock()
    execution = verbs.start(
        None, publish(chain(act("a", text="{{manual.x}}")), checked=False), {"x": "first"}
    )
    with driving(types, clock):
        step_reaches(execution, "a", reason="Later.", execution__owner=None)
    clock.skip(3600)
    with driving(types, clock):
        step = finish(execution)["a"]

    assert (step.output, step.attempt_count, step.sealed_input, step.sealed_wait) == (
        "{'kept': [1]} first",
        1,
        "",
        "",
    )


def test_an_effect_happens_only_after_the_step_and_all_before_it_are_committed():
    def look(config, step):
        return Done(
            str(step.query(lambda: list(Step.objects.order_by("position").values_list("status", "in_doubt"))))
        )

    finished = run(chain(node("a"), act("b"), node("c")), types=[Scripted(b=look)])

    assert finished["b"].output == str(
        [("Succeeded", False), ("Succeeded", False), ("Running", True), ("Pending", False)]
    )


@pytest.mark.parametrize("behaviour", [lambda *_: 1 / 0, lambda *_: None, lambda *_: exit(3)])
def test_a_faulty_activity_fails_only_its_step(behaviour):
    finished = run(chain(act("a"), node("b")), types=[Scripted(a=behaviour)])

    assert finished["a"].error.startswith("Unexpected ")
    assert finished["b"].status == "Succeeded"


def test_a_result_that_cannot_be_stored_fails_the_run_instead_of_stalling_it():
    unstorable = Scripted(a=lambda config, step: Wait("Later.", {1, 2}, step.now + timedelta(hours=1)))

    finished = run(chain(act("a")), types=[unstorable])

    assert finished.status == "Failed"
    assert "engine failed" in finished.execution.error_message
