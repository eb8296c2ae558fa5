import threading
from contextlib import contextmanager, suppress

import pytest

from executions.connectors.sharing import Shares
from executions.connectors.stopping import Stopped, StopToken, TimeIsUp, within
from tests.support.engine import wait_until


class Job:
    """Asks for a place, and keeps it until it is ended. It has one, or waits, when this returns."""

    def __init__(self, shares, owner):
        self.has_place, self.waits_for, self._stop = False, None, StopToken()
        self._thread = threading.Thread(target=self._work, args=(shares, owner), daemon=True)
        self._thread.start()
        wait_until(lambda: self.has_place or self.waits_for, pause=0.001)

    def end(self):
        self._stop.request()
        self._thread.join()

    def is_served(self):
        return wait_until(lambda: self.has_place, pause=0.001)

    def _work(self, shares, owner):
        with suppress(Stopped), shares.place(owner, self._stop, self._waiting):
            self.has_place = True
            self._stop.wait()

    @contextmanager
    def _waiting(self, holder):
        self.waits_for = holder
        yield


@pytest.fixture
def ask():
    jobs = []

    def ask(shares, owners):
        jobs.extend(Job(shares, owner) for owner in owners)
        return jobs[-len(owners) :]

    yield ask
    for job in jobs:
        job.end()


def test_the_last_fifth_serves_newcomers_at_once_and_waiters_learn_who_has_most(ask):
    jobs = ask(Shares(10), "a" * 9 + "bbcd")

    assert [job.waits_for for job in jobs] == [*[None] * 8, "a", None, "a", None, "a"]


def test_a_free_place_goes_to_the_owner_that_has_fewest(ask):
    first, second, *_, older, newer, newest = ask(Shares(4), "aaaaabb")

    first.end()
    second.end()

    assert newer.is_served()
    assert newest.is_served()
    assert not older.has_place


@pytest.mark.parametrize("freed", [0, 9])
def test_a_newcomer_gets_the_next_place_when_busy_owners_have_all_the_kept_ones(ask, freed):
    *busy, newcomer = ask(Shares(10), "a" * 8 + "bc" + "abc" + "n")

    busy[freed].end()

    assert newcomer.is_served()


def test_owners_take_turns_at_a_single_place(ask):
    a1, a2, a3, b1, b2, c1 = ask(Shares(1), "aaabbc")

    for job in (a1, b1, c1, a2, b2, a3):
        assert job.is_served()
        job.end()


def test_a_stopped_waiter_neither_takes_nor_frees_a_place(ask):
    shares = Shares(1)
    holder, stopped = ask(shares, "ab")

    stopped.end()
    [patient] = ask(shares, "b")
    holder.end()

    assert (stopped.has_place, patient.waits_for, patient.is_served()) == (False, "a", True)


def test_a_wait_does_not_count_towards_a_time_limit_inside_a_step(monkeypatch):
    timers = []
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timers.append(timer))

    def work():
        with within(600, StopToken()) as stop:
            with stop.not_counting(suppress)():
                assert [timer.finished.is_set() for timer in timers] == [True]
            assert 0 < timers[1].interval <= 600
            timers[1].function()
            stop.check()

    with pytest.raises(TimeIsUp):
        work()
