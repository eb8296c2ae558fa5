from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from executions.remote.scripting import shipped_request
from nodepilot.core.errors import Forbidden
from tests.support.definitions import chain, node
from tests.support.engine import run, wait_until
from tests.support.watching import inputs_of, reaches, watched
from tests.support.windows import AWKWARD_NAME, LOADER, STAND_INS, Windows, pretended_windows
from triggers.models.sources import TriggerSource
from triggers.types.event_log import scripts
from triggers.types.event_log import source as event_log
from workflows.definition.structure import read_graph
from workflows.definition.validation import validate
from workflows.models import Credential
from workflows.resources.credentials.verbs import save_credential
from workflows.uses import approve

AUDIT_FAILURE = 0x10000000000000 - 2**63


@pytest.fixture
def windows(transactional_db, tmp_path):
    with pretended_windows(tmp_path) as made:
        yield made


@pytest.fixture
def poll(monkeypatch):
    """Sources poll only when the test lets them, since each poll starts PowerShell."""
    turns = []

    def pause(source):
        while not (source._has_more or source.stopping.wait(0.02) or (turns and turns.pop())):
            pass

    monkeypatch.setattr(event_log.EventLogSource, "pause", pause)
    return lambda: turns.append(True)


def entry(record, message="disk full", minutes_ago=0, **fields):
    time = (timezone.now() - timedelta(minutes=minutes_ago)).isoformat()
    usual = {"id": 7, "source": AWKWARD_NAME, "level": 2, "keywords": 0}
    return usual | {"record": record, "time": time, "message": message} | fields


def messages(source, least=0):
    return [each["eventMessage"] for each in inputs_of(source, least)]


def test_it_fires_for_matching_entries_through_a_handover_and_a_cleared_log(
    windows, watchers, poll, monkeypatch
):
    monkeypatch.setattr(event_log, "MOST_PER_POLL", 4)
    log = [entry(1, "disk from before")]
    windows.seed(events={"System": log})
    stop_first, stop_second = watchers.start(), watchers.start()
    config = {"logName": "system", "source": AWKWARD_NAME.upper(), "eventId": "7", "level": "critical"}
    source = watched("eventLogTrigger", config | {"messagePattern": "^disk"}, targetMachineId="target")
    reaches(source, health="healthy")

    log += [
        entry(2, id=8),
        entry(3, source="other"),
        entry(4, level=3),
        entry(5, "no disk"),
        entry(6, "disk ü"),
    ]
    log += [entry(7, None, level=1, data=["disk", "values"])]
    windows.seed(events={"System": log})
    poll()
    assert messages(source, 2) == ["disk ü", "disk\nvalues"]
    first = inputs_of(source)[0]
    assert (first["eventSource"], first["eventEntryType"], first["eventId"]) == (AWKWARD_NAME, "Error", 7)
    assert first["eventTimeWritten"] == log[5]["time"].replace("+00:00", "0Z")

    # Cleared, and grown past the old position, between two polls and while the watcher changes.
    log = [entry(1, "disk after clearing"), *(entry(record, id=1) for record in range(2, 9))]
    windows.seed(events={"System": log})
    stop_first()
    assert messages(source, 3)[2:] == ["disk after clearing"]
    assert "was cleared" in reaches(source, cursor_json__contains='"number": 8').last_error

    stop_second()
    windows.seed(events={"System": [*log, entry(9), entry(10)]})
    watchers.start()
    reaches(source, fires_skipped=2, fires=3)


def test_a_wrong_password_costs_one_logon_and_it_recovers_with_the_right_one(windows, watchers, poll):
    windows.seed(events={"Application": []})
    save_credential(None, Credential.objects.get(), "wrong password")
    watchers.start()
    source = watched("eventLogTrigger", {}, targetMachineId="target")

    assert "now on hold" in reaches(source, health="failing").last_error
    poll()
    wait_until(lambda: "has been on hold" in TriggerSource.objects.get().last_error)
    assert windows.server.failed_logons == 1

    save_credential(None, Credential.objects.get(), windows.server.password)
    poll()
    reaches(source, health="healthy")


def test_without_its_event_the_step_lists_the_latest_entries(windows, settings):
    settings.NODEPILOT_EVENT_LOGS = ["Application", "Security"]
    failure = {"level": 0, "keywords": AUDIT_FAILURE, "source": "Microsoft-Windows-Security-Auditing"}
    windows.seed(events={"Security": [entry(1, "old", 9, **failure), entry(2, "new", **failure), entry(3)]})

    probe = windows.step(
        "eventLogTrigger", logName="Security", entryType="failure", source="security-auditing"
    )

    assert (probe.output.splitlines()[0], probe.params) == ("1 matching entries in the last 5 minutes.", {})
    assert probe.output.endswith("FailureAudit Microsoft-Windows-Security-Auditing 7: new")
    assert "channel could not be found" in windows.step("eventLogTrigger").error


def test_on_a_windows_server_it_reads_that_server_s_own_log(watchers, poll, tmp_path, monkeypatch):
    state = tmp_path / "windows.json"
    more = {"StandIns": str(STAND_INS), "StandInState": str(state)}
    monkeypatch.setattr(
        scripts,
        "shipped_request",
        lambda names, arguments, most: shipped_request((LOADER, *names), arguments | more, most),
    )
    monkeypatch.setattr(scripts, "sys", SimpleNamespace(platform="win32"))
    server = Windows(None, state)
    server.seed(events={"Application": []})
    watchers.start()
    source = reaches(watched("eventLogTrigger", {}), health__in=["healthy", "failing"])
    assert source.last_error == ""

    server.seed(events={"Application": [entry(1)]})
    poll()

    assert messages(source, 1) == ["disk full"]


def test_a_server_without_windows_says_so(watchers):
    watchers.start()

    assert "needs Windows" in reaches(watched("eventLogTrigger", {}), health="failing").last_error
    assert "needs Windows" in run(chain(node("start", "eventLogTrigger")))["start"].error


@pytest.mark.parametrize("config", [{"logName": "Security"}, {"messagePattern": "("}, {"entryType": "loud"}])
def test_a_bad_setting_blocks_publishing(config):
    errors = validate(chain(node("start", "eventLogTrigger", config))).errors

    assert [each.field for each in errors] == [f"config.{key}" for key in config]


@pytest.mark.parametrize(("target", "right"), [("", "on the server itself"), ("target", "use the machine")])
def test_publishing_takes_the_right_to_the_log_s_machine(windows, make_user, target, right):
    graph = read_graph(chain(node("start", "eventLogTrigger", targetMachineId=target)))

    with pytest.raises(Forbidden, match=right):
        approve(make_user("Viewer"), graph, "publish")
