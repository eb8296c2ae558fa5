import os
import shutil
import threading
import time

import pytest
from django.utils import timezone

from nodepilot.core.errors import Forbidden
from tests.support.definitions import chain, node
from tests.support.engine import run
from tests.support.watching import inputs_of, reaches, watched
from triggers.types.file_watcher import folder as folders
from triggers.types.file_watcher import source as files
from triggers.types.file_watcher.folder import Folder, name_pattern, watchable_path
from triggers.types.file_watcher.notifications import Notifications
from workflows.definition.structure import read_graph
from workflows.uses import approve

MODES = pytest.mark.parametrize("mode", ["native", "polling"])


@pytest.fixture
def inbox(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_IDLE_SECONDS", 0.1)
    monkeypatch.setattr(files, "_BUSY_SECONDS", 0.02)
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def watching(folder, name="Test", **config):
    quick = {"directory": str(folder), "settleSeconds": 0.1, "pollingIntervalSeconds": 0.5}
    return reaches(watched("fileWatcherTrigger", quick | config, name), health="healthy")


def seen(source, least=0):
    return [(each["fileAction"], each["fileName"]) for each in inputs_of(source, least)]


def drop(path, text="x"):
    """As one step, so that a slow test machine cannot make two events of it."""
    staged = next(each for each in path.parents if each.name == "inbox").with_name("staged")
    staged.write_text(text)
    staged.replace(path)


@MODES
def test_each_thing_that_happens_to_a_file_fires_once(watchers, inbox, mode):
    (inbox / "old.csv").write_text("was there")
    (inbox / "deep").mkdir()
    watchers.start()
    source = watching(inbox, mode=mode, filter="*.CSV", watchType="Any", includeSubdirectories=True)
    file = inbox / "deep" / "ü [1].v2.csv"

    (inbox / "ignored.txt").write_text("x")
    drop(file)
    seen(source, 1)
    with file.open("a") as appended:
        appended.write("more")
    seen(source, 2)
    file.rename(inbox / "renamed.csv")
    seen(source, 3)
    (inbox / "old.csv").chmod(0o600)
    (inbox / "renamed.csv").unlink()

    assert seen(source, 4) == [
        ("created", file.name),
        ("changed", file.name),
        ("renamed", "renamed.csv"),
        ("deleted", "renamed.csv"),
    ]
    created, _, renamed, _ = inputs_of(source)
    assert (created["filePath"], created["fileDirectory"]) == (str(file), str(file.parent))
    assert (created["fileNameWithoutExtension"], renamed["fileOldPath"]) == ("ü [1].v2", str(file))


@MODES
def test_an_upload_under_another_name_and_a_file_that_comes_again_count_as_created(watchers, inbox, mode):
    (inbox / "a.part").write_text("1")
    watchers.start()
    source = watching(inbox, mode=mode, filter="*.csv")

    (inbox / "a.part").rename(inbox / "a.csv")
    seen(source, 1)
    drop(inbox / "a.csv", "the next one")
    seen(source, 2)
    (inbox / "a.csv").rename(inbox / "done.csv")
    drop(inbox / "z.csv")

    assert seen(source, 3) == [("created", "a.csv"), ("created", "a.csv"), ("created", "z.csv")]


@pytest.mark.skipif(not hasattr(os, "O_PATH"), reason="only Linux reports that a file is closed")
def test_a_file_that_is_still_open_does_not_fire_when_its_writer_pauses(watchers, inbox):
    watchers.start()
    source = watching(inbox, settleSeconds=0.3)

    with (inbox / "slow").open("wb", buffering=0) as slow:
        slow.write(b"first half")
        drop(inbox / "quick")
        assert seen(source, 1) == [("created", "quick")]
        slow.write(b"second half")

    assert seen(source, 2)[1:] == [("created", "slow")]


def test_a_rescan_finds_what_no_event_announced(watchers, inbox, monkeypatch):
    monkeypatch.setattr(Notifications, "dispatch", lambda self, event: None)
    monkeypatch.setattr(files, "RESCAN_SECONDS", 0.3)
    watchers.start()
    source = watching(inbox, mode="native")

    drop(inbox / "unannounced")

    assert seen(source, 1) == [("created", "unannounced")]


def test_a_lost_folder_is_reported_and_what_arrived_meanwhile_fires_when_it_returns(watchers, inbox):
    (inbox / "old").write_text("x")
    watchers.start()
    source = watching(inbox, watchType="any")

    away = inbox.rename(inbox.with_name("away"))
    assert reaches(source, health="failing").last_error.endswith("does not exist.")
    (away / "meanwhile").write_text("x")
    away.rename(inbox)
    assert seen(source, 1) == [("created", "meanwhile")]

    shutil.rmtree(inbox)
    inbox.mkdir()
    seen(source, 3)
    drop(inbox / "later")
    assert seen(source, 4)[3:] == [("created", "later")]
    reaches(source, health="healthy")


def test_a_handover_loses_no_file_but_a_restart_skips_and_counts(watchers, inbox):
    stop_first, stop_second = watchers.start(), watchers.start()
    source = watching(inbox, settleSeconds=0.3)
    names = [f"{number:02}" for number in range(30)]

    handover = threading.Timer(0.4, stop_first)
    handover.start()
    for name in names:
        drop(inbox / name)
        time.sleep(0.03)
    handover.join()
    assert sorted(name for _, name in seen(source, 30)) == names

    # Whichever watcher saw the others, the one that is left sees this.
    drop(inbox / "last")
    seen(source, 31)
    quiet_from = timezone.now()
    stop_second()
    drop(inbox / "unwatched-1")
    drop(inbox / "unwatched-2")
    watchers.start()
    reaches(source, fires_skipped=2)
    window = source.skipped_windows.get()
    assert window.names == [str(inbox / "unwatched-1"), str(inbox / "unwatched-2")]
    assert quiet_from <= window.start < window.end
    drop(inbox / "watched")
    assert seen(source, 32)[31:] == [("created", "watched")]


def test_a_folder_that_hangs_delays_no_other_source(watchers, inbox, monkeypatch):
    released, scan = threading.Event(), Folder.scan
    hanging = inbox.with_name("hanging")
    hanging.mkdir()
    monkeypatch.setattr(
        Folder, "scan", lambda self: (self.path != str(hanging) or released.wait(90)) and scan(self)
    )
    stuck = watched("fileWatcherTrigger", {"directory": str(hanging)}, "Stuck")
    watchers.start()
    source = watching(inbox)

    drop(inbox / "a")

    assert seen(source, 1) == [("created", "a")]
    reaches(stuck, health="starting")
    released.set()


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("inbox", "full path"),
        ("/", "system folder"),
        ("/./etc//ssh", "system folder"),
        (r"c:\WINDOWS\Temp", "system folder"),
        ("/srv/../etc", "'..'"),
        (r"\\?\C:\in", "device path"),
        (r"\\.\pipe\x", "device path"),
    ],
)
def test_a_folder_that_must_not_be_watched_is_refused(path, reason):
    with pytest.raises(ValueError, match=reason):
        watchable_path(path)


def test_shares_and_ordinary_folders_are_accepted_and_only_wildcards_are_special():
    paths = [r"\\files\drop", r"D:\in", "/etcetera", "/usr/local/inbox"]

    assert [watchable_path(f" {path} ") for path in paths] == paths
    assert name_pattern("[a]?.*").match("[A]1.txt")
    assert name_pattern("*.*").match("no dot")


def test_publishing_a_file_watcher_takes_the_right_to_run_on_the_server(make_user, inbox):
    graph = read_graph(chain(node("start", "fileWatcherTrigger", {"directory": str(inbox)})))

    with pytest.raises(Forbidden, match="run steps on the server itself"):
        approve(make_user("Viewer"), graph, "publish")


def test_without_its_event_the_step_lists_the_folder_and_can_fail(
    transactional_db, inbox, settings, monkeypatch
):
    def step(folder, parameters=None):
        config = {"directory": str(folder), "filter": "*.csv"}
        return run(chain(node("start", "fileWatcherTrigger", config)), parameters)["start"]

    for name in ("a.csv", "b.txt"):
        (inbox / name).touch()
    (link := inbox.with_name("link")).symlink_to(inbox)

    probe = step(inbox, {"other": "1"})
    assert (probe.output.splitlines()[1:], probe.params) == ([str(inbox / "a.csv")], {})
    assert step(inbox / "gone", {"filePath": "/x"}).params == {"filePath": "/x"}
    assert "does not exist" in step(inbox / "gone").error
    assert "is a link" in step(link).error
    monkeypatch.setattr(folders, "MOST_FILES", 1)
    assert "more than the limit" in step(inbox).error
    settings.NODEPILOT_FILE_ROOTS = [str(inbox / "sub")]
    assert "NODEPILOT_FILE_ROOTS" in step(inbox).error
