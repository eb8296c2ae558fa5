import json
import os
import tempfile
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.file_steps import (
    AWKWARD_NAME,
    fails,
    make_tree,
    over_winrm,
    posix_only,
    run_with,
    succeeds,
    tree_of,
)

TYPE = "folderOperation"
FILES = {".hidden": "h", "empty/": "", f"sub/{AWKWARD_NAME}": "deep"}


@pytest.fixture
def folder(tmp_path):
    return make_tree(tmp_path / "from [1]", FILES)


@pytest.mark.parametrize(("operation", "stays"), [("copy", True), ("move", False)])
def test_copy_and_move(run_step, tmp_path, folder, operation, stays):
    target = tmp_path / "to"

    step = run_step(TYPE, operation=operation, path=folder, destination=target)

    assert step.output == f"{operation}: {folder} -> {target}"
    assert step.params == {"operation": operation, "path": str(folder), "destination": str(target)}
    assert (tree_of(target), folder.exists()) == (FILES, stays)


def test_delete(run_step, tmp_path, folder):
    step = run_step(TYPE, operation="delete", path=folder)

    assert (step.output, step.params) == ("OK", {"operation": "delete", "path": str(folder)})
    assert tree_of(tmp_path) == {}


def test_exists(run_step, folder):
    step = run_step(TYPE, operation="exists", path=folder)

    assert (step.output, step.params["exists"]) == ("True", True)


def test_create(run_step, tmp_path):
    step = run_step(TYPE, operation="create", path=f"{tmp_path}/a/b/")

    assert step.output == step.params["fullName"] == str(tmp_path / "a/b")
    assert datetime.fromisoformat(step.params["creationTime"]).tzinfo
    assert tree_of(tmp_path) == {"a/b/": ""}


def test_rename(run_step, tmp_path, folder):
    step = run_step(TYPE, operation="rename", path=folder, newName="renamed")

    assert step.output == step.params["newPath"] == str(tmp_path / "renamed")
    assert (tree_of(tmp_path / "renamed"), folder.exists()) == (FILES, False)


@over_winrm
def test_list(run_step, folder):
    os.utime(folder / ".hidden", (1e9, 1e9))

    step = run_step(TYPE, operation="list", path=folder)

    items = json.loads(step.output)
    assert [list(item) for item in items] == [["name", "length", "lastWriteTime", "isFolder"]] * 3
    assert [(item["name"], item["length"], item["isFolder"]) for item in items] == [
        (".hidden", 1, False),
        ("empty", None, True),
        ("sub", None, True),
    ]
    assert datetime.fromisoformat(items[0]["lastWriteTime"]).timestamp() == 1e9
    assert (step.params["items"], step.params["count"]) == (items, 3)


@pytest.mark.parametrize(("name", "names"), [("empty", []), ("sub", [AWKWARD_NAME])])
def test_a_short_list_is_still_an_array(folder, name, names):
    items = json.loads(succeeds(TYPE, operation="list", path=folder / name).output)

    assert [item["name"] for item in items] == names


def test_a_long_list_is_whole_or_refused(tmp_path):
    names = [f"{number:04}" for number in range(5001)]
    make_tree(tmp_path, dict.fromkeys(names, ""))

    params = succeeds(TYPE, operation="list", path=tmp_path).params
    refused = fails(TYPE, operation="list", path=tmp_path, result_limit=2**18)

    assert ([item["name"] for item in params["items"]], params["count"]) == (names, 5001)
    assert "5,001 children, whose list is over the limit of 0.25 MiB" in refused.error


@pytest.mark.parametrize("operation", ["copy", "move", "delete", "rename", "list", "create"])
def test_a_file_is_not_a_directory(tmp_path, folder, operation):
    outcome = fails(TYPE, operation=operation, path=folder / ".hidden", destination=tmp_path, newName="b")

    assert outcome.error == f"Not a directory: {folder / '.hidden'}"


def test_a_file_does_not_exist_as_a_folder(folder):
    assert succeeds(TYPE, operation="exists", path=folder / ".hidden").output == "False"


def test_create_accepts_an_existing_folder(folder):
    succeeds(TYPE, operation="create", path=folder)

    assert tree_of(folder) == FILES


def test_copy_merges_into_a_namesake_in_the_receiving_folder(tmp_path, folder):
    namesake = make_tree(tmp_path / "to" / folder.name, own := {".hidden": "old", "own": "kept"})

    assert "force is off" in fails(TYPE, operation="copy", path=folder, destination=tmp_path / "to").error
    assert tree_of(namesake) == own
    succeeds(TYPE, operation="copy", path=folder, destination=tmp_path / "to", force=True)
    assert tree_of(namesake) == FILES | {"own": "kept"}


def test_move_fails_on_a_namesake_in_the_receiving_folder(tmp_path, folder):
    make_tree(tmp_path / "to" / folder.name, {"own": "kept"})

    assert "already exists" in fails(TYPE, operation="move", path=folder, destination=tmp_path / "to").error
    assert tree_of(folder) == FILES


@pytest.mark.parametrize("operation", ["copy", "move"])
@pytest.mark.parametrize("destination", ["from [1]", "from [1]/sub/new", ""])
def test_a_folder_never_goes_into_itself(tmp_path, folder, operation, destination):
    outcome = fails(TYPE, operation=operation, path=folder, destination=tmp_path / destination)

    assert "into itself" in outcome.error
    assert tree_of(folder) == FILES


def test_a_name_that_only_starts_the_same_is_another_folder(tmp_path, folder):
    succeeds(TYPE, operation="copy", path=folder, destination=f"{folder} copy")

    assert tree_of(Path(f"{folder} copy")) == FILES


@posix_only
def test_a_private_folder_stays_private_in_the_copy(tmp_path, folder):
    (folder / "sub").chmod(0o700)

    succeeds(TYPE, operation="copy", path=folder, destination=tmp_path / "to")

    assert (tmp_path / "to/sub").stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a second file system")
def test_a_folder_moves_to_another_file_system(folder):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        succeeds(TYPE, operation="move", path=folder, destination=other)

        assert (tree_of(Path(other, folder.name)), folder.exists()) == (FILES, False)


@posix_only
class TestLinksInsideTheTree:
    @pytest.fixture
    def outside(self, tmp_path):
        return make_tree(tmp_path / "outside", {"a": "kept"})

    def test_delete_removes_the_link_and_not_its_target(self, folder, outside):
        (folder / "sub/to-folder").symlink_to(outside)
        (folder / "to-file").symlink_to(outside / "a")
        (folder / "to-nothing").symlink_to(outside / "missing")

        succeeds(TYPE, operation="delete", path=folder)

        assert (folder.exists(), tree_of(outside)) == (False, {"a": "kept"})

    def test_copy_refuses_before_it_writes(self, tmp_path, folder, outside):
        (folder / "sub/link").symlink_to(outside)

        assert "is a link" in fails(TYPE, operation="copy", path=folder, destination=tmp_path / "to").error
        assert not (tmp_path / "to").exists()

    def test_a_merge_does_not_write_through_a_link(self, tmp_path, folder, outside):
        (namesake := tmp_path / "to" / folder.name).mkdir(parents=True)
        (namesake / "sub").symlink_to(outside)

        assert "is a link" in fails(TYPE, operation="copy", path=folder, destination=tmp_path / "to").error
        assert tree_of(outside) == {"a": "kept"}


@pytest.mark.parametrize(
    ("written", "name", "message"),
    [("/", "", "makes a segment"), ("/", ".", "makes a segment"), ("", "", "names nothing")],
)
def test_a_template_that_names_nothing_does_not_delete_the_parent(
    transactional_db, folder, written, name, message
):
    step = run_with({"name": name}, TYPE, operation="delete", path=f"{folder}{written}{{{{manual.name}}}}")

    assert f"{{{{manual.name}}}} {message}" in step.error
    assert tree_of(folder) == FILES
