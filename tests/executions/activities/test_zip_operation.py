import struct
import zipfile

import pytest

from tests.support.file_steps import (
    AWKWARD_NAME,
    errors_on_save,
    fails,
    make_tree,
    over_winrm,
    posix_only,
    run_with,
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
    assert step.params == {"destination": str(archive), "sizeBytes": size}
    assert entries_of(archive) == {
        f"data/{name}": text for name, text in (FILES | {"": "", "sub/": ""}).items()
    }


@over_winrm
def test_extract(run_step, tmp_path, archive):
    target = tmp_path / "new/to"

    step = run_step(TYPE, operation="extract", source=pack(archive, FILES), destination=target)

    assert (step.output, step.params) == (str(target), {"destination": str(target), "sizeBytes": 0})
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

    assert (params["sizeBytes"] < 10_000) is shrinks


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


def refusal_of(archive, **config):
    target = archive.with_name("to")
    error = fails(TYPE, operation="extract", source=archive, destination=target, force=True, **config).error
    assert not target.exists()
    return error


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("a/b", "as a file and as a folder"),
        ("A/", "as a file and as a folder"),
        ("./a", "twice"),
        ("A", "twice"),
    ],
)
def test_entries_that_collide_fail_before_anything_is_written(archive, second, message):
    assert message in refusal_of(pack(archive, {"a": "1", second: "2"}))


def test_folders_that_differ_in_case_lose_nothing(tmp_path, archive):
    succeeds(
        TYPE, operation="extract", source=pack(archive, {"a/1": "", "A/2": ""}), destination=tmp_path / "to"
    )

    assert sorted(path.name for path in tmp_path.glob("to/*/*")) == ["1", "2"]


def test_a_changed_byte_fails_before_anything_is_written(archive):
    pack(archive, {"first": "fine", "second": "stored text"})
    archive.write_bytes(archive.read_bytes().replace(b"stored text", b"stored test"))

    assert refusal_of(archive).startswith("The entry 'second' is damaged")


def test_a_large_entry_passes_its_checksum_unless_it_is_over_the_limit(tmp_path, archive):
    content = bytes(range(256)) * 10_000
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a", content)

    assert "limit of 2 MiB (maxExtractedMB)" in refusal_of(archive, maxExtractedMB=2)
    succeeds(TYPE, operation="extract", source=archive, destination=tmp_path / "to", maxExtractedMB=3)
    assert (tmp_path / "to/a").read_bytes() == content


@pytest.mark.parametrize("claimed", [0, 10, 20_000])
def test_an_entry_that_misstates_its_size_is_damaged(archive, claimed):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a", "a" * 12_345)
    archive.write_bytes(archive.read_bytes().replace(struct.pack("<I", 12_345), struct.pack("<I", claimed)))

    assert "is damaged" in refusal_of(archive)


def test_a_link_does_not_become_a_file_that_holds_its_target(archive):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16

    assert "is a link" in refusal_of(pack(archive, {link: "target"}))


@pytest.mark.parametrize("charset", ["cp437", "utf-8"])
def test_a_name_without_the_utf8_flag_is_read_as_windows_or_macos_wrote_it(tmp_path, archive, charset):
    name = "Größe".encode(charset)
    pack(archive, {"X" * len(name): "a", "flagged ö": "b"})
    archive.write_bytes(archive.read_bytes().replace(b"X" * len(name), name))

    succeeds(TYPE, operation="extract", source=archive, destination=tmp_path / "to")

    assert tree_of(tmp_path / "to") == {"Größe": "a", "flagged ö": "b"}


def test_backslashes_in_entries_are_folders(tmp_path, archive):
    pack(archive, {"./": "", "sub\\a": "a", "empty\\": ""})

    succeeds(TYPE, operation="extract", source=archive, destination=tmp_path / "to")

    assert tree_of(tmp_path / "to") == {"sub/a": "a", "empty/": ""}


def test_a_file_that_is_no_archive_is_named(tmp_path, folder):
    outcome = fails(TYPE, operation="extract", source=folder / "c.txt", destination=tmp_path / "to")

    assert outcome.error.startswith(f"Not a zip archive: {folder / 'c.txt'}")


def test_a_value_that_is_the_whole_source_is_no_wildcard(transactional_db, folder, tmp_path):
    def compress(source):
        return run_with({"it": str(folder / "*.log")}, TYPE, source=source, destination=tmp_path / "a.zip")

    assert "holds a wildcard" in compress("{{manual.it}}").error
    assert compress("{{manual.it | raw}}").status == "Succeeded"
