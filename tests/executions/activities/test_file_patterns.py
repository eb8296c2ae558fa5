"""Listing, copying, moving and deleting by `pattern`."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from executions.activities.contract import Failure
from executions.activities.files import matching_files
from executions.connectors.stopping import StopToken
from tests.support.engine import wait_until
from tests.support.file_steps import (
    AWKWARD_NAME,
    errors_on_save,
    fails,
    make_tree,
    posix_only,
    pretend,
    run_with,
    succeeds,
    tree_of,
)

TYPE = "fileOperation"
FILES = {"a.htm": "a", "b.html": "b", f"{AWKWARD_NAME}.htm": "c", "plain": "d", "sub.htm/e.htm": "e"}


@pytest.fixture
def folder(tmp_path):
    return make_tree(tmp_path / "from [1]", FILES)


def listed(folder, **config):
    items = succeeds("folderOperation", operation="list", path=folder, **config).params["items"]
    return [item["name"].replace("\\", "/") for item in items]


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({"pattern": "?.htm"}, ["a.htm"]),
        ({"pattern": "*[x]*"}, [f"{AWKWARD_NAME}.htm"]),
        ({"pattern": "*~1*"}, []),
        ({"pattern": "*.*"}, ["a.htm", "b.html", f"{AWKWARD_NAME}.htm", "plain", "sub.htm"]),
        ({"pattern": "?.htm", "includeSubdirectories": True}, ["a.htm", "sub.htm/e.htm"]),
    ],
)
def test_a_pattern_matches_whole_names(folder, config, names):
    assert listed(folder, **config) == names


def test_the_age_is_that_of_the_last_write(folder):
    for name, days in (("a.htm", 40), ("b.html", 2)):
        os.utime(folder / name, (time.time(), time.time() - days * 86_400))

    assert listed(folder, pattern="*", olderThanDays=30) == ["a.htm"]
    assert listed(folder, pattern="*", olderThanDays=1.5, newerThanDays=30) == ["b.html"]


@pytest.mark.parametrize("type", [TYPE, "folderOperation"])
def test_delete_takes_only_the_matching_files_and_names_them(folder, type):
    params = succeeds(type, operation="delete", path=folder, pattern="*.htm").params

    assert params["files"] == [{"path": str(folder / name)} for name in ("a.htm", f"{AWKWARD_NAME}.htm")]
    assert (params["count"], params["failed"]) == (2, [])
    assert tree_of(folder).keys() == {"b.html", "plain", "sub.htm/e.htm"}


@pytest.mark.parametrize("operation", ["copy", "move"])
def test_subfolders_are_kept_and_the_destination_is_not_searched(folder, operation):
    make_tree(to := folder / "archive", {"z.htm": "z"})

    params = succeeds(
        TYPE, operation=operation, path=folder, pattern="?.htm", destination=to, includeSubdirectories=True
    ).params

    names = ["a.htm", "sub.htm/e.htm"]
    assert params["files"] == [{"path": str(folder / each), "destination": str(to / each)} for each in names]
    assert tree_of(to) == {"a.htm": "a", "sub.htm/e.htm": "e", "z.htm": "z"}
    assert (folder / "a.htm").exists() == (operation == "copy")


def test_no_match_is_an_empty_list(folder, tmp_path):
    params = succeeds(TYPE, operation="move", path=folder, pattern="*.x", destination=tmp_path / "to").params

    assert (params["files"], params["count"], (tmp_path / "to").exists()) == ([], 0, False)
    assert "does not exist" in fails(TYPE, operation="delete", path=folder / "no", pattern="*").error


def test_a_taken_name_stops_all_unless_forced(folder, tmp_path):
    config = {"operation": "move", "path": folder, "pattern": "*", "destination": tmp_path / "to"}
    make_tree(tmp_path / "to", {"plain": "old"})

    assert "force is off" in fails(TYPE, **config).error
    assert tree_of(folder) == FILES
    assert succeeds(TYPE, **config, force=True).params["count"] == 4
    assert (tmp_path / "to/plain").read_text() == "d"


@pytest.mark.parametrize(("most_failures", "moved"), [(100, ["a.htm", "plain"]), (1, ["a.htm"])])
def test_a_failure_halfway_says_which_files_were_touched(folder, tmp_path, monkeypatch, most_failures, moved):
    pretend(monkeypatch, locked=["b.html"])
    monkeypatch.setattr(matching_files, "MOST_FAILURES", most_failures)
    (folder / f"{AWKWARD_NAME}.htm").unlink()

    outcome = fails(TYPE, operation="move", path=folder, pattern="*", destination=tmp_path / "to")

    assert [each["path"] for each in outcome.params["files"]] == [str(folder / name) for name in moved]
    assert sorted(tree_of(tmp_path / "to")) == moved
    in_use = {"path": str(folder / "b.html"), "error": "It is being used by another process."}
    assert (outcome.params["failed"], outcome.kind) == ([in_use], Failure.PERMANENT)
    assert ("1 were not tried" in outcome.error) == (most_failures == 1)


def test_a_file_that_is_written_to_after_it_was_found_stays(tmp_path, monkeypatch):
    logs = make_tree(tmp_path / "logs", {"a.log": "old", "b.log": "old"})
    for each in logs.iterdir():
        os.utime(each, (0, time.time() - 40 * 86_400))
    pretend(monkeypatch, slow="a.log", waiting=(waiting := tmp_path / "waiting"))

    with ThreadPoolExecutor() as threads:
        step = threads.submit(succeeds, TYPE, operation="delete", path=logs, pattern="*", olderThanDays=30)
        wait_until(waiting.exists)
        (logs / "b.log").write_text("new")
        waiting.unlink()

    assert (step.result().params["count"], tree_of(logs)) == (1, {"b.log": "new"})


def test_a_step_that_is_stopped_says_that_files_may_be_gone(folder, tmp_path, monkeypatch):
    pretend(monkeypatch, slow="b.html", waiting=(waiting := tmp_path / "waiting"))
    stop = StopToken()

    with ThreadPoolExecutor() as threads:
        step = threads.submit(fails, TYPE, stop=stop, operation="delete", path=folder, pattern="*")
        wait_until(waiting.exists)
        stop.request()

    assert "Some files may already have been deleted" in step.result().error
    assert (step.result().kind, (folder / "a.htm").exists()) == (Failure.UNKNOWN, False)


def test_a_folder_that_was_half_copied_is_not_tried_again(folder, tmp_path, monkeypatch):
    pretend(monkeypatch, locked=["b.html"])

    outcome = fails("folderOperation", operation="copy", path=folder, destination=tmp_path / "to")

    assert "another process. Some or all of the folder is now at" in outcome.error
    assert outcome.kind is Failure.PERMANENT


def test_files_that_could_not_all_be_named_are_left_alone(folder):
    outcome = fails(TYPE, result_limit=200, operation="delete", path=folder, pattern="*")

    assert ("none was deleted" in outcome.error, tree_of(folder)) == (True, FILES)


@posix_only
def test_no_link_is_followed(folder, tmp_path):
    (folder / "linked").symlink_to(make_tree(tmp_path / "other", {"x.htm": "x"}))
    config = {"path": folder, "pattern": "x.*", "includeSubdirectories": True}

    assert "is a link" in fails(TYPE, operation="copy", destination=tmp_path / "to", **config).error
    assert succeeds(TYPE, operation="delete", **config).params["count"] == 0
    assert tree_of(tmp_path / "other") == {"x.htm": "x"}


def test_a_value_is_never_a_wildcard_and_an_empty_one_takes_nothing(transactional_db, folder):
    def delete(pattern, value):
        return run_with({"it": value}, "folderOperation", operation="delete", path=folder, pattern=pattern)

    assert "holds a wildcard" in delete("{{manual.it}}", "*").error
    assert "holds a wildcard" in delete("{{manual.it}}.htm", "?").error
    assert "is empty" in delete("{{manual.it}}*", "").error
    assert "is empty" in delete("{{manual.it | raw}}", "").error
    assert tree_of(folder) == FILES
    assert delete("{{manual.it | raw}}", "?.htm").params["files"] == [{"path": str(folder / "a.htm")}]


@pytest.mark.parametrize(
    ("config", "key"),
    [
        ({"olderThanDays": 0}, "olderThanDays"),
        ({"includeSubdirectories": True}, "includeSubdirectories"),
        ({"pattern": " "}, "pattern"),
        ({"pattern": "*.log", "olderThan": 30}, "olderThan"),
        ({"filter": "*.log"}, "filter"),
        ({"pattern": "*.log;*.txt"}, "pattern"),
        ({"pattern": "a*.log, b*.log"}, "pattern"),
        ({"pattern": "* v1.2, *.pdf"}, None),
        ({"pattern": r"a\*"}, "pattern"),
        ({"pattern": "*", "olderThanDays": 5, "newerThanDays": 5}, "newerThanDays"),
        ({"pattern": "{{manual.it}}*", "olderThanDays": 5}, None),
    ],
)
def test_a_filter_that_cannot_work_blocks_publishing(config, key):
    errors = errors_on_save("folderOperation", operation="delete", path="a", **config)

    assert list(errors) == ([f"config.{key}"] if key else [])
