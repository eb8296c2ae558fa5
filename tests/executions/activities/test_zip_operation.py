import zipfile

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

TYPE = "zipOperation"
FILES = {"a.log": "a", "[b].log": "b", "c.txt": "c", "empty/": "", f"sub/{AWKWARD_NAME}": "deep"}


@pytest.fixture
def folder(tmp_path):
    return make_tree(tmp_path / "data", FILES)


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "out [1].zip"


def pack(archive, entries):
    with zipfile.ZipFile(archive, "w") as file:
        for name, text in entries.items():
            file.writestr(name, text)
    return archive


def entries_of(archive):
    with zipfile.ZipFile(archive) as file:
        return {name: file.read(name).decode() for name in file.namelist()}


def test_compress_stores_a_folder_under_its_name(run_step, folder, archive):
    step = run_step(TYPE, source=folder, destination=archive)

    size = archive.stat().st_size
    assert step.output == f"{archive} ({size} bytes)"
    assert step.params == {"destination": str(archive), "sizeBytes": str(size)}
    assert entries_of(archive) == {
        f"data/{name}": text for name, text in (FILES | {"": "", "sub/": ""}).items()
    }


@over_winrm
def test_extract(run_step, tmp_path, archive):
    target = tmp_path / "new/to"

    step = run_step(TYPE, operation="extract", source=pack(archive, FILES), destination=target)

    assert (step.output, step.params) == (str(target), {"destination": str(target), "sizeBytes": "0"})
    assert tree_of(target) == FILES


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*.log", {"a.log", "[b].log"}),
        ("?.*", {"a.log", "c.txt"}),
        ("[b]*", {"[b].log"}),
        ("*t*t", {"c.txt"}),
        ("s*", {"sub/", f"sub/{AWKWARD_NAME}"}),
        ("c.txt", {"c.txt"}),
    ],
)
def test_a_pattern_picks_from_the_last_segment(folder, archive, pattern, names):
    succeeds(TYPE, source=folder / pattern, destination=archive)

    assert set(entries_of(archive)) == names


def test_extract_takes_no_pattern():
    assert "config.source" in errors_on_save(TYPE, operation="extract", source="*.zip", destination="to")


@pytest.mark.parametrize(
    ("level", "shrinks"), [("optimal", True), ("Fastest", True), ("NoCompression", False)]
)
def test_the_level_decides_whether_it_shrinks(tmp_path, archive, level, shrinks):
    source = make_tree(tmp_path, {"a": "a" * 10_000}) / "a"

    params = succeeds(TYPE, source=source, destination=archive, compressionLevel=level).params

    assert (int(params["sizeBytes"]) < 10_000) is shrinks


@pytest.mark.parametrize("name", ["*.none", "missing"])
def test_no_matching_source_fails(folder, archive, name):
    assert "Nothing matches" in fails(TYPE, source=folder / name, destination=archive).error
    assert not archive.exists()


def test_the_archives_folder_must_exist(tmp_path, folder):
    assert "Not a directory" in fails(TYPE, source=folder, destination=tmp_path / "no/a.zip").error


def test_an_existing_archive_is_kept_without_force(folder, archive):
    pack(archive, {"old": "old"})

    assert "already exists" in fails(TYPE, source=folder, destination=archive).error
    assert entries_of(archive) == {"old": "old"}


def test_force_replaces_an_archive_and_does_not_pack_it_into_itself(tmp_path, archive):
    pack(archive, {"old": "old"})
    make_tree(tmp_path, {"a": "a"})

    succeeds(TYPE, source=tmp_path / "*", destination=archive, force=True)

    assert entries_of(archive) == {"a": "a"}
    assert set(tmp_path.iterdir()) == {archive, tmp_path / "a"}


@posix_only
def test_a_link_among_the_sources_is_refused(tmp_path, folder, archive):
    (folder / "sub/link").symlink_to(make_tree(tmp_path / "outside", {"a": "a"}))

    assert "is a link" in fails(TYPE, source=folder, destination=archive).error
    assert not archive.exists()


@pytest.mark.parametrize("name", ["../out", r"..\out", "a/../../out", "../to-other/out", "{}/out", r"C:\out"])
def test_an_escaping_entry_fails_before_anything_is_written(tmp_path, archive, name):
    pack(archive, {"first": "fine", name.format(tmp_path): "escaped"})

    outcome = fails(TYPE, operation="extract", source=archive, destination=tmp_path / "to", force=True)

    assert "would escape" in outcome.error
    assert list(tmp_path.iterdir()) == [archive]


@posix_only
def test_extract_does_not_write_through_a_link(tmp_path, archive):
    make_tree(tmp_path, {"outside/": "", "to/": ""})
    (tmp_path / "to/sub").symlink_to(tmp_path / "outside")
    pack(archive, {"sub/deeper/a": "a"})

    outcome = fails(TYPE, operation="extract", source=archive, destination=tmp_path / "to", force=True)

    assert "is a link" in outcome.error
    assert tree_of(tmp_path / "outside") == {}


def test_an_existing_file_fails_before_anything_is_written(folder, archive):
    pack(archive, {"first": "new", "a.log": "new"})

    assert "already exists" in fails(TYPE, operation="extract", source=archive, destination=folder).error
    assert tree_of(folder) == FILES


def test_force_overwrites_extracted_files(folder, archive):
    succeeds(
        TYPE, operation="extract", source=pack(archive, {"a.log": "new"}), destination=folder, force=True
    )

    assert tree_of(folder) == FILES | {"a.log": "new"}


@pytest.mark.parametrize(("second", "message"), [("a/b", "both as a file and as a folder"), ("./a", "twice")])
def test_entries_that_collide_fail_before_anything_is_written(tmp_path, archive, second, message):
    pack(archive, {"a": "1", second: "2"})

    assert message in fails(TYPE, operation="extract", source=archive, destination=tmp_path / "to").error
    assert not (tmp_path / "to").exists()


def test_backslashes_in_entries_are_folders(tmp_path, archive):
    pack(archive, {"./": "", "sub\\a": "a", "empty\\": ""})

    succeeds(TYPE, operation="extract", source=archive, destination=tmp_path / "to")

    assert tree_of(tmp_path / "to") == {"sub/a": "a", "empty/": ""}


def test_a_file_that_is_no_archive_is_named(tmp_path, folder):
    outcome = fails(TYPE, operation="extract", source=folder / "c.txt", destination=tmp_path / "to")

    assert outcome.error.startswith(f"Not a zip archive: {folder / 'c.txt'}")
