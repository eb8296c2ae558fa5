"""UNC paths. A share is a folder here, by the stand-ins of tests/support/windows/files.ps1."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from executions.connectors.paths import plain_path
from tests.support.engine import wait_until
from tests.support.file_steps import (
    fails,
    make_tree,
    posix_only,
    pretend,
    run_remotely,
    run_with,
    succeeds,
    tree_of,
)
from workflows.models import Machine

pytestmark = posix_only
SHARE = r"\\files\drop"


@pytest.fixture
def share(tmp_path, monkeypatch):
    folder = make_tree(tmp_path / "share", {"a.txt": "a\n"})
    others = {r"\\files\gone": tmp_path / "gone", r"\\files\closed": "denied"}
    pretend(monkeypatch, shares={SHARE: folder, **others}, waiting=tmp_path / "waiting")
    return folder


def test_every_file_step_works_on_a_share(share):
    succeeds("fileOperation", operation="copy", path=rf"{SHARE}\a.txt", destination="//files/drop/b.txt")
    succeeds("textFileEdit", operation="append", path=rf"{SHARE}\b.txt", content="b")
    succeeds("zipOperation", source=rf"{SHARE}\b.*", destination=rf"{SHARE}\b.zip")
    succeeds("zipOperation", operation="extract", source=rf"{SHARE}\b.zip", destination=rf"{SHARE}\out")
    succeeds("fileHash", path=rf"{SHARE}\b.zip")
    succeeds("fileOperation", operation="delete", path=SHARE, pattern="b.*")

    assert succeeds("folderOperation", operation="list", path=SHARE).params["count"] == 2
    assert tree_of(share) == {"a.txt": "a\n", "out/b.txt": "a\nb\n"}


def test_a_whole_drive_is_not_cleared_through_its_administrative_share(tmp_path, monkeypatch):
    drive = make_tree(tmp_path / "drive", {"logs/a.log": "a"})
    pretend(monkeypatch, shares={r"\\files\c$": drive})
    config = {"operation": "delete", "pattern": "*.log", "includeSubdirectories": True}

    assert "root of a drive" in fails("fileOperation", path="//files/c$/", **config).error
    assert succeeds("fileOperation", path=r"\\files\c$\logs", **config).params["count"] == 1


def test_a_program_starts_from_a_share(share):
    (share / "run").write_text("#!/bin/sh\ncat a.txt")
    (share / "run").chmod(0o755)

    assert (
        succeeds("startProgram", filePath=rf"{SHARE}\run", workingDirectory=SHARE).params["stdout"] == "a\n"
    )


@pytest.mark.parametrize(
    "path",
    [r"\\.\C:\a", "//?/UNC/a/b", r"\??\C:\a", r"\\a\pipe\b", r"\\a\IPC$", r"\\a\.\pipe", r"\\a", r"\\a@80\b"],
)
def test_devices_and_what_names_no_share_stay_refused(path):
    with pytest.raises(ValueError, match=r"device|must begin|wildcards"):
        plain_path(path)


def test_a_runs_data_chooses_only_a_known_server(transactional_db, share):
    def exists(path, value):
        step = run_with({"it": value}, "fileOperation", operation="exists", path=path)
        return step.output or step.error

    assert exists(r"\\files\{{manual.it}}", r"drop\a.txt") == "True"
    assert "'files' comes from the run's data" in exists("{{manual.it}}", rf"{SHARE}\a.txt")
    assert "'files.test' comes from the run's data" in exists(r"\\files{{manual.it}}\drop\a.txt", ".test")

    Machine.objects.create(name="File server", hostname="FILES")
    assert exists("{{manual.it}}", rf"{SHARE}\a.txt") == "True"


def test_with_roots_they_alone_decide(transactional_db, share, settings):
    settings.NODEPILOT_FILE_ROOTS = ["/", "//FILES/drop/"]

    assert run_with({"it": rf"{SHARE}\a.txt"}, "fileHash", path="{{manual.it}}").status == "Succeeded"
    assert "NODEPILOT_FILE_ROOTS" in fails("fileHash", path=r"\\files\dropbox\a.txt").error


def test_a_share_that_is_gone_is_not_a_missing_file(share):
    assert succeeds("fileOperation", operation="exists", path=rf"{SHARE}\no\b.txt").output == "False"
    assert "cannot be reached" in fails("fileOperation", operation="exists", path=r"\\files\gone\a").error


def test_a_denied_second_hop_is_explained(transactional_db, share):
    denied = r"Access to the path '\\files\closed\a' is denied."
    config = {"operation": "exists", "path": r"\\files\closed\a"}

    error = run_remotely("fileOperation", **config).error

    assert error.startswith(f"{denied} The likely cause is the second hop")
    assert "CredSSP" in error
    assert fails("fileOperation", **config).error == denied


def test_edits_take_turns_by_a_file_that_every_machine_sees(share):
    import fcntl

    with ThreadPoolExecutor() as pool:
        # As another machine's step, which holds no mutex here.
        with open(share / ".nodepilot-a.txt.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            edit = pool.submit(
                succeeds, "textFileEdit", operation="append", path=rf"{SHARE}\a.txt", content="c"
            )
            wait_until(share.with_name("waiting").exists)
            (share / "a.txt").write_text("a\nb\n")
        edit.result()

    assert (os.listdir(share), tree_of(share)) == (["a.txt"], {"a.txt": "a\nb\nc\n"})


def test_another_system_says_that_it_has_no_shares():
    assert "does not run Windows" in fails("fileHash", path="//files/drop/a").error


def test_a_wait_and_a_query_follow_the_same_rules(transactional_db, share):
    given, wait = {"it": rf"{SHARE}\a.txt"}, {"conditionType": "pathExists"}

    assert run_with(given, "waitForCondition", path=given["it"], **wait).status == "Succeeded"
    assert "from the run's data" in run_with(given, "waitForCondition", path="{{manual.it}}", **wait).error
    query = {"source": "file", "jsonPath": "$"}
    assert "from the run's data" in run_with(given, "jsonQuery", path="{{manual.it}}", **query).error
    assert "does not run Windows" in run_with(given, "jsonQuery", path=given["it"], **query).error
