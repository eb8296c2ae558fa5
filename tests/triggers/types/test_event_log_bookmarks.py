"""The source's polls, on a warm local host with the stand-in reader and without the watcher."""

import socket
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from executions.remote.scripting import run_shipped
from tests.support.file_steps import local_step
from tests.support.windows import LOADER, STAND_INS, Windows
from triggers.types.event_log import source as event_log
from triggers.types.event_log.node import EventLogTrigger
from triggers.watching.source import Checkpoint

START = datetime(2026, 1, 1, tzinfo=UTC)
COMPUTER = socket.gethostname().partition(".")[0]


def entry(record, second=None, **fields):
    time = (START + timedelta(seconds=record if second is None else second)).isoformat()
    return {"record": record, "time": time, "id": 7, "source": "app", "level": 2, "message": "text"} | fields


def forwarded(number, computer, record, second, **fields):
    return entry(record, second, number=number, computer=computer, log="System", **fields)


def stored_before_bookmarks(record, second):
    ticks = int((START - datetime(1, 1, 1, tzinfo=UTC)).total_seconds() + second) * 10**7
    return {"computer": COMPUTER, "record": record, "ticks": str(ticks), "at": START.isoformat()}


class Watch:
    """A source, and what it reports."""

    backlog = 0

    def __init__(self, folder, cursor=None, is_seamless=True, **config):
        self.events, self.warnings, self.skipped = [], [], None
        self.windows = Windows(None, state := folder / "windows.json")
        more = {"StandIns": str(STAND_INS), "StandInState": str(state)}

        def run(names, arguments):
            step = local_step("eventLogTrigger", {})
            return run_shipped(step, LOADER, *names, arguments=arguments | more, reads_only=True)

        self.source = event_log.EventLogSource(Checkpoint(cursor, START, is_seamless), self)
        self.source._runner = SimpleNamespace(run=run)
        self.source.configure(SimpleNamespace(config=EventLogTrigger.Config.model_validate(config)))

    def poll(self, log, *keys):
        """Polls until it has caught up, and returns these inputs of the new events."""
        self.windows.seed(events={"Application": log})
        seen = len(self.events)
        self.source.poll()
        while self.source._has_more:
            self.source.poll()
        return [tuple(event.inputs[key] for key in keys) for event in self.events[seen:]]

    def fire(self, event, cursor):
        self.events.append(event)

    def advance(self, cursor):
        pass

    def skip(self, start, end, count, cursor):
        self.skipped = count

    def warns(self, message):
        self.warnings.append(message)


def test_a_message_that_cannot_be_rendered_gives_way_to_its_values(tmp_path):
    watch, log = Watch(tmp_path), [entry(1, broken=True)]
    watch.poll(log)

    log += [entry(2, broken=True, data=["a", "b"]), entry(3), entry(4, broken=True)]

    assert watch.poll(log, "eventRecordId", "eventMessage") == [(2, "a\nb"), (3, "text"), (4, "")]


@pytest.mark.parametrize("config", [{}, {"eventId": 7}])
def test_forwarded_entries_fire_once_whatever_their_ids_and_times(tmp_path, monkeypatch, config):
    monkeypatch.setattr(event_log, "MOST_PER_POLL", 3)
    watch, log = Watch(tmp_path, **config), [forwarded(1, "web1", 900, 50, id=1)]
    watch.poll(log)

    log += [forwarded(2, "web2", 5, 10), forwarded(3, "web3", 5, 10), forwarded(4, "web1", 901, 60)]
    log += [forwarded(5, "web2", 5, 10), forwarded(6, "web4", None, 1)]
    fired = watch.poll(log, "eventComputer", "eventRecordId")

    assert fired == [("web2", 5), ("web3", 5), ("web1", 901), ("web2", 5), ("web4", None)]
    identities = [event.identity for event in watch.events]
    assert [identities.index(each) for each in identities] == [0, 1, 2, 0, 4]  # One was delivered twice.
    assert (watch.poll(log), watch.warnings) == ([], [])


FORWARDED = [forwarded(11, "a", 13, 1), forwarded(12, "b", 13, 2), forwarded(13, "c", None, 3)]
FORWARDED += [forwarded(14, "d", 13, 4)]


@pytest.mark.parametrize(
    ("record", "second", "fired"), [(13, 2, "cd"), (0, 3, "d"), (12, 0, "abcd"), (900, 0, "abcd")]
)
def test_a_stored_record_id_carries_on_after_its_entry(tmp_path, record, second, fired):
    watch = Watch(tmp_path, stored_before_bookmarks(record, second))

    assert watch.poll(FORWARDED, "eventComputer") == [(each,) for each in fired]


def test_an_own_entry_keeps_the_identity_that_stored_receipts_have(tmp_path):
    watch = Watch(tmp_path, stored_before_bookmarks(1, 1))

    assert watch.poll([entry(1), entry(2)], "eventComputer") == [(COMPUTER,)]
    assert watch.events[0].identity == f"{COMPUTER} 2 {stored_before_bookmarks(2, 2)['ticks']}"


def test_downtime_is_counted_from_a_stored_record_id(tmp_path):
    watch = Watch(tmp_path, stored_before_bookmarks(13, 2), is_seamless=False)

    assert (watch.poll(FORWARDED), watch.skipped) == ([], 2)


def test_it_says_when_the_log_has_wrapped_past_it(tmp_path):
    watch = Watch(tmp_path)
    watch.poll([entry(1)])

    assert watch.poll([entry(5), entry(6)], "eventRecordId") == [(5,), (6,)]
    assert watch.warnings == ["3 entries were overwritten before they could be read."]
