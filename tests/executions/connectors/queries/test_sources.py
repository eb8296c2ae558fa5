import os

import pytest

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.sources import MOST_BYTES, File, Inline

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX paths, links and pipes")


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (r"\\server\share\a.json", "UNC"),
        ("//server/share/a.json", "UNC"),
        ("/data/*.json", "wildcards"),
        ("/data/a?.json", "wildcards"),
        ("/data/../a.json", r"'\.\.'"),
        (r"C:..\a.json", r"'\.\.'"),
        ("/data/a\x00.json", "control characters"),
        pytest.param(r"C:\data\a.json", "does not run Windows", marks=posix_only),
    ],
)
def test_a_path_against_the_rules_is_refused(path, message):
    with pytest.raises(QueryError, match=message):
        File.at(path)


def test_dots_and_brackets_in_a_name_are_ordinary(tmp_path):
    (tmp_path / "a..b [1].json").write_bytes(b"1")

    assert File.at(str(tmp_path / "a..b [1].json")).read() == b"1"


def test_a_relative_path_starts_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert File.at("a.json").path == tmp_path / "a.json"


@posix_only
@pytest.mark.parametrize(("path", "link"), [("link.json", "link.json"), ("linked/a.json", "linked")])
def test_a_link_anywhere_in_the_path_is_refused(tmp_path, path, link):
    (tmp_path / "a.json").write_bytes(b"1")
    (tmp_path / "link.json").symlink_to("a.json")
    (tmp_path / "linked").symlink_to(tmp_path)

    with pytest.raises(QueryError, match=f"{link}' is a link"):
        File.at(str(tmp_path / path)).read()


def test_roots_restrict_by_folder_and_not_by_spelling(tmp_path):
    roots = [str(tmp_path / "data")]

    assert File.at(str(tmp_path / "data/in/a.json"), roots).path.name == "a.json"
    with pytest.raises(QueryError, match="NODEPILOT_FILE_ROOTS"):
        File.at(str(tmp_path / "database/a.json"), roots)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(QueryError, match=r"a\.json' does not exist"):
        File(tmp_path / "a.json").read()
    with pytest.raises(QueryError, match="Not a file"):
        File(tmp_path).read()


@posix_only
def test_a_named_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(QueryError, match="Not a file"):
        File(tmp_path / "pipe").read()


def test_a_file_may_have_8_mib(tmp_path):
    path = tmp_path / "a.json"
    path.write_bytes(b" " * MOST_BYTES)
    assert len(File(path).read()) == MOST_BYTES

    path.write_bytes(b" " * (MOST_BYTES + 1))
    with pytest.raises(QueryError, match="limit of 8 MiB"):
        File(path).read()


def test_inline_text_is_measured_in_bytes():
    with pytest.raises(QueryError, match="limit of 8 MiB"):
        Inline("ä" * (MOST_BYTES // 2 + 1)).read()


def test_inline_text_loses_its_byte_order_mark():
    assert Inline("\ufeff{}").read() == "{}"
