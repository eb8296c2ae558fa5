from datetime import datetime

import pytest

from tests.support.file_steps import (
    AWKWARD_NAME,
    errors_on_save,
    fails,
    make_tree,
    over_winrm,
    posix_only,
    succeeds,
    tree_of,
)

TYPE = "fileOperation"


@pytest.mark.parametrize(("operation", "left"), [("copy", {AWKWARD_NAME: "a"}), ("move", {})])
def test_copy_and_move(run_step, tmp_path, operation, left):
    path, target = str(make_tree(tmp_path, {AWKWARD_NAME: "a"}) / AWKWARD_NAME), str(tmp_path / "b[1]")

    step = run_step(TYPE, operation=operation.upper(), path=path, destination=target)

    assert step.output == f"{operation}: {path} -> {target}"
    assert step.params == {"operation": operation, "path": path, "destination": target}
    assert tree_of(tmp_path) == {"b[1]": "a", **left}


def test_delete(run_step, tmp_path):
    path = str(make_tree(tmp_path, {"[a]": "", "a": ""}) / "[a]")

    step = run_step(TYPE, operation="delete", path=path)

    assert (step.output, step.params) == ("OK", {"operation": "delete", "path": path})
    assert tree_of(tmp_path) == {"a": ""}


def test_exists(run_step, tmp_path):
    path = str(make_tree(tmp_path, {"a": ""}) / "a")

    step = run_step(TYPE, operation="exists", path=path)

    assert (step.output, step.params) == ("True", {"operation": "exists", "path": path, "exists": True})


def test_create(run_step, tmp_path):
    path = str(tmp_path / "new" / "a.txt")

    step = run_step(TYPE, operation="create", path=path)

    assert datetime.fromisoformat(step.params.pop("creationTime")).tzinfo
    assert (step.output, step.params) == (path, {"operation": "create", "path": path, "fullName": path})
    assert tree_of(tmp_path) == {"new/a.txt": ""}


@over_winrm
def test_rename(run_step, tmp_path):
    path, renamed = str(make_tree(tmp_path, {"a": "a"}) / "a"), str(tmp_path / AWKWARD_NAME)

    step = run_step(TYPE, operation="rename", path=path, newName=AWKWARD_NAME)

    assert step.output == renamed
    assert step.params == {"operation": "rename", "path": path, "newPath": renamed, "newName": AWKWARD_NAME}
    assert tree_of(tmp_path) == {AWKWARD_NAME: "a"}


@pytest.mark.parametrize("operation", ["copy", "move"])
class TestCopyAndMove:
    def test_an_existing_folder_receives_the_file_and_only_force_overwrites(self, tmp_path, operation):
        make_tree(tmp_path, files := {"a": "new", "to/a": "old"})
        config = {"operation": operation, "path": tmp_path / "a", "destination": tmp_path / "to"}

        assert "force is off" in fails(TYPE, **config).error
        assert tree_of(tmp_path) == files
        succeeds(TYPE, **config, force=True)
        assert tree_of(tmp_path / "to") == {"a": "new"}

    @pytest.mark.parametrize(
        ("destination", "message"),
        [("", "same file"), ("no/b", "Not a directory"), ("no/", "Not a directory"), ("to", "in the way")],
    )
    def test_an_impossible_destination_changes_nothing(self, tmp_path, operation, destination, message):
        make_tree(tmp_path, files := {"a": "a", "to/a/": ""})

        outcome = fails(
            TYPE, operation=operation, path=tmp_path / "a", destination=f"{tmp_path}/{destination}"
        )

        assert message in outcome.error
        assert tree_of(tmp_path) == files

    @posix_only
    def test_a_link_in_the_receiving_folder_is_not_written_through(self, tmp_path, operation):
        make_tree(tmp_path, {"a": "new", "other": "kept", "to/": ""})
        (tmp_path / "to/a").symlink_to(tmp_path / "other")

        outcome = fails(TYPE, operation=operation, path=tmp_path / "a", destination=tmp_path / "to")

        assert "is a link" in outcome.error
        assert (tmp_path / "other").read_text() == "kept"


@pytest.mark.parametrize("operation", ["copy", "move", "delete", "rename"])
@pytest.mark.parametrize("name", ["missing", "folder"])
def test_the_source_must_be_a_file(tmp_path, operation, name):
    path = make_tree(tmp_path, {"folder/": ""}) / name

    outcome = fails(TYPE, operation=operation, path=path, destination=tmp_path / "b", newName="b")

    assert outcome.error.startswith(f"Not a file: {path}")
    assert outcome.params == {}


@pytest.mark.parametrize("name", ["missing", "folder", "file/below"])
def test_only_a_file_exists(tmp_path, name):
    outcome = succeeds(TYPE, operation="exists", path=make_tree(tmp_path, {"folder/": "", "file": ""}) / name)

    assert (outcome.output, outcome.params["exists"]) == ("False", False)


def test_create_empties_an_existing_file_only_with_force(tmp_path):
    path = make_tree(tmp_path, {"a": "old"}) / "a"

    assert "force is off" in fails(TYPE, operation="create", path=path).error
    assert tree_of(tmp_path) == {"a": "old"}
    succeeds(TYPE, operation="create", path=path, force=True)
    succeeds(TYPE, operation="create", path=path)
    assert tree_of(tmp_path) == {"a": ""}


def test_rename_fails_on_a_taken_name(tmp_path):
    make_tree(tmp_path, files := {"a": "a", "b": "b"})

    assert "is taken" in fails(TYPE, operation="rename", path=tmp_path / "a", newName="b").error
    assert tree_of(tmp_path) == files


def test_an_error_of_the_system_comes_without_powershells_wrapping(tmp_path):
    make_tree(tmp_path, {"file": ""})

    error = fails(TYPE, operation="create", path=tmp_path / "file/below").error

    assert str(tmp_path / "file") in error
    assert "Exception calling" not in error


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"operation": "copy"}, "config.destination"),
        ({"operation": "move", "path": "{{manual.a}}"}, "config.destination"),
        ({"operation": "rename"}, "config.newName"),
        ({"operation": "rename", "newName": r"sub\b"}, "config.newName"),
        ({"operation": "list"}, "config.operation"),
        ({"operation": "delete", "path": " "}, "config.path"),
    ],
)
def test_what_an_operation_needs_is_checked_before_publishing(config, field):
    assert list(errors_on_save(TYPE, **{"path": "a", **config})) == [field]
