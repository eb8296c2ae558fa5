"""The path rules that all file activities share."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from executions.activities import files
from executions.connectors.paths import is_link
from tests.support.definitions import chain, node, trigger
from tests.support.engine import run
from tests.support.file_steps import errors_on_save, fails, make_tree, posix_only, pretend, succeeds, tree_of
from tests.support.machines import on_target
from workflows.definition.catalog import catalog
from workflows.definition.templates import Placeholder, TemplateError

USES_OF_A_PATH = [
    ("fileOperation", "path", {"operation": "delete"}),
    ("fileOperation", "destination", {"operation": "copy", "path": "inside"}),
    ("folderOperation", "path", {"operation": "list"}),
    ("textFileEdit", "path", {"operation": "append", "content": "x"}),
    ("fileHash", "path", {}),
    ("zipOperation", "source", {"destination": "inside", "force": True}),
    ("zipOperation", "destination", {"source": "inside", "force": True}),
    ("zipOperation", "source", {"operation": "extract", "destination": "inside"}),
    ("zipOperation", "destination", {"operation": "extract", "source": "inside"}),
    ("startProgram", "filePath", {}),
    ("startProgram", "workingDirectory", {"filePath": "inside"}),
]


@pytest.mark.parametrize(("type", "key", "config"), USES_OF_A_PATH)
@pytest.mark.parametrize(
    ("path", "message"),
    [(r"\\?\C:\a", "device"), (r"C:\a*\b", "wildcards"), ("/a/../b", "'..'"), ("a\nb", "control")],
)
def test_a_path_against_the_rules_blocks_publishing(type, key, config, path, message):
    assert message in errors_on_save(type, **config, **{key: path})[f"config.{key}"]


def test_a_templated_path_is_judged_in_the_run(transactional_db, tmp_path):
    make_tree(tmp_path, {"a/": "", "b.txt": "b"})
    config = {"operation": "delete", "path": f"{tmp_path}/a/{{{{manual.name}}}}"}

    finished = run(chain(trigger(name="../b.txt"), on_target("step", "fileOperation", config, "localhost")))

    assert "empty, '.' or '..'" in finished["step"].error
    assert (tmp_path / "b.txt").exists()


@pytest.mark.parametrize(("type", "key", "config"), USES_OF_A_PATH)
def test_a_path_outside_the_roots_is_refused(tmp_path, settings, type, key, config):
    make_tree(tmp_path, {"data/a": "a", "database/a": "a"})
    settings.NODEPILOT_FILE_ROOTS = [r"D:\data", str(tmp_path / "data")]
    config = {name: tmp_path / "data/a" if value == "inside" else value for name, value in config.items()}

    assert "NODEPILOT_FILE_ROOTS" in fails(type, **config, **{key: tmp_path / "database/a"}).error


def test_a_path_under_a_root_is_allowed(tmp_path, settings):
    settings.NODEPILOT_FILE_ROOTS = [f"{tmp_path}{os.sep}"]

    succeeds("fileOperation", operation="create", path=tmp_path / "in/a.txt")

    assert tree_of(tmp_path) == {"in/a.txt": ""}


def test_a_root_cannot_be_renamed_out_of_the_roots(tmp_path, settings):
    settings.NODEPILOT_FILE_ROOTS = [str(make_tree(tmp_path / "data", {"a": ""}))]

    outcome = fails("folderOperation", operation="rename", path=tmp_path / "data", newName="other")

    assert "NODEPILOT_FILE_ROOTS" in outcome.error


@posix_only
@pytest.mark.parametrize(
    ("path", "link"),
    [("link", "link"), ("linked/a", "linked"), ("dangling", "dangling"), ("linked/", "linked")],
)
def test_a_link_anywhere_in_the_path_is_refused(tmp_path, path, link):
    make_tree(tmp_path, {"real/a": "kept"})
    (tmp_path / "link").symlink_to("real/a")
    (tmp_path / "linked").symlink_to("real")
    (tmp_path / "dangling").symlink_to("real/new")

    outcome = fails("fileOperation", operation="create", path=f"{tmp_path}/{path}")

    assert f"{link}' is a link" in outcome.error
    assert tree_of(tmp_path / "real") == {"a": "kept"}


@posix_only
def test_a_windows_path_fails_plainly_on_another_system():
    assert "does not run Windows" in fails("fileOperation", operation="exists", path=r"C:\a.txt").error


def test_a_backslash_separates_on_every_system(tmp_path):
    succeeds("fileOperation", operation="create", path=rf"{tmp_path}\a\b.txt")

    assert tree_of(tmp_path) == {"a/b.txt": ""}


def test_a_relative_path_starts_in_the_working_folder():
    assert succeeds("fileOperation", operation="exists", path="pyproject.toml").output == "True"


@posix_only
def test_a_named_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    assert "Not a file" in fails("fileHash", path=tmp_path / "pipe").error


def verdicts(function, paths):
    """Calls a guard of paths.ps1 by itself, so that a broken one can harm nothing."""
    script = "".join(Path(files.__file__).with_name(name).read_text() for name in ("shares.ps1", "paths.ps1"))
    script += "foreach ($path in {{manual.paths}} -split ';') { try { "
    script += function + " $path; 'ok' } catch { 'no' } }"
    finished = run(chain(trigger(paths=";".join(paths)), node("step", "runScript", {"script": script})))
    return finished["step"].output.split()


def test_the_root_of_a_drive_is_recognised(transactional_db, tmp_path):
    assert verdicts("Assert-NotDriveRoot", [tmp_path.anchor, str(tmp_path)]) == ["no", "ok"]


def test_names_that_windows_reads_as_something_else_are_recognised(transactional_db):
    odd = ["C:", "C:a", r"C:\a:stream", r"C:\a\...", r"C:\a \b", r"C:\nul.txt", "COM1", r"HKLM:\Software"]
    ordinary = ["C:\\", r"C:\a.b\.git\[x]", r".\console.txt", "C:/a/./b"]

    assert verdicts("Assert-WindowsName", odd + ordinary) == ["no"] * len(odd) + ["ok"] * len(ordinary)


@pytest.mark.parametrize(
    ("type", "config", "reads_only"),
    [
        ("fileOperation", {"operation": "exists"}, True),
        ("fileOperation", {"operation": "create"}, False),
        ("folderOperation", {"operation": "list"}, True),
        ("folderOperation", {"operation": "delete"}, False),
        ("fileHash", {}, True),
        ("textFileEdit", {"operation": "append", "content": "x", "dryRun": True}, True),
        ("textFileEdit", {"operation": "append", "content": "x"}, False),
        ("zipOperation", {"source": "a", "destination": "b"}, False),
        ("startProgram", {"filePath": "/a"}, False),
    ],
)
def test_only_what_changes_nothing_may_be_repeated_after_a_crash(type, config, reads_only):
    activity = catalog[type]

    assert activity.reads_only(activity.Config.model_validate({"path": "a", **config})) is reads_only


@pytest.mark.parametrize(("type", "key", "config"), USES_OF_A_PATH)
def test_every_path_refuses_an_empty_value_as_a_segment(type, key, config):
    with pytest.raises(TemplateError, match="segment"):
        catalog[type].escapers(config)[key](["/data/", Placeholder(0, 0, ""), "/a"])


def test_a_share_lies_in_a_root_only_by_whole_names(transactional_db):
    check = r"& { $Separator = '\'; if (-not (Test-AmongFolders $args[0] '//files/drop/', '/')) { throw } }"

    paths = [r"\\files\drop", r"\\files\drop\a", r"\\files\dropbox"]

    assert verdicts(check, paths) == ["ok", "ok", "no"]


DEDUPLICATED, ONE_DRIVE, JUNCTION, SYMBOLIC_LINK = 0x80000013, 0x9000601A, 0xA0000003, 0xA000000C


@posix_only
def test_of_all_reparse_points_only_links_are_refused(tmp_path, monkeypatch):
    make_tree(tmp_path, {"store/chunk": "text"})
    (tmp_path / "store/deduplicated").symlink_to("chunk")
    for name in ("cloud", "junction"):
        (tmp_path / name).symlink_to("store")
    pretend(monkeypatch, tags={"deduplicated": DEDUPLICATED, "cloud": ONE_DRIVE, "junction": JUNCTION})

    succeeds("folderOperation", operation="copy", path=tmp_path / "cloud", destination=tmp_path / "copy")

    assert tree_of(tmp_path / "copy") == {"chunk": "text", "deduplicated": "text"}
    assert "is a link" in fails("fileHash", path=tmp_path / "junction/chunk").error


def test_the_server_judges_reparse_points_alike():
    tags = [0, DEDUPLICATED, ONE_DRIVE, JUNCTION, SYMBOLIC_LINK]

    found = [
        is_link(SimpleNamespace(st_mode=0, st_file_attributes=0x400, st_reparse_tag=tag)) for tag in tags
    ]

    assert found == [False, False, False, True, True]
