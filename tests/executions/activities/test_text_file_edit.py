import os
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from executions.activities.files import text_file_edit
from tests.support.file_steps import (
    AWKWARD_NAME,
    AWKWARD_TEXT,
    errors_on_save,
    fails,
    posix_only,
    run_remotely,
    run_with,
    succeeds,
)

TYPE = "textFileEdit"
LINES = "one\ntwo\nthree\n"
APPEND = {"operation": "append", "content": "x"}
NOBODY = 65534
"""The account of the WS-Man server's processes, when the tests run as root."""

is_root = os.name == "posix" and os.geteuid() == 0


@pytest.fixture
def path(tmp_path):
    (tmp_path / AWKWARD_NAME).write_bytes(LINES.encode())
    return tmp_path / AWKWARD_NAME


def replacing(pattern, text, **more):
    return {"operation": "replace", "matchPattern": pattern, "replace": text, **more}


@pytest.mark.parametrize(
    ("config", "edited", "changed"),
    [
        ({"operation": "append", "content": AWKWARD_TEXT}, f"{LINES}{AWKWARD_TEXT}\n", 2),
        ({"operation": "prepend", "content": "x"}, f"x\n{LINES}", 1),
        ({"operation": "insert", "content": "x", "lineNumber": 2}, "one\nx\ntwo\nthree\n", 1),
        ({"operation": "replaceLine", "content": "x", "lineNumber": 3}, "one\ntwo\nx\n", 1),
        ({"operation": "delete", "lineRange": [2, 99]}, "one\n", 2),
        (replacing("two", AWKWARD_TEXT), f"one\n{AWKWARD_TEXT}\nthree\n", 1),
    ],
    ids=lambda value: value["operation"] if isinstance(value, dict) else "",
)
def test_each_operation(run_step, path, config, edited, changed):
    if is_root:
        os.chown(path, NOBODY, NOBODY)

    step = run_step(TYPE, path=path, **config)

    operation = config["operation"].lower()
    assert path.read_bytes().decode() == edited
    assert step.output == f"{operation}: {changed} line(s) changed in {path}"
    assert step.params == {
        "operation": operation,
        "path": str(path),
        "linesBefore": 3,
        "linesAfter": edited.count("\n"),
        "linesChanged": changed,
        "encoding": "utf8",
        "lineEnding": "lf",
        "dryRun": False,
        "backupPath": "",
    }


@pytest.mark.parametrize(
    ("before", "config", "after", "changed"),
    [
        ("a", APPEND, "a\r\nx\r\n", 1),
        ("", APPEND, "x\r\n", 1),
        ("a\n", APPEND | {"content": "x\r\ny\n"}, "a\nx\ny\n", 2),
        ("a\n", APPEND | {"content": ""}, "a\n\n", 1),
        ("a\nb\r\n", APPEND, "a\nb\r\nx\r\n", 1),
        ("a\nb\r\n", APPEND | {"lineEnding": "crlf"}, "a\r\nb\r\nx\r\n", 1),
        ("a\nb\r\n", {"operation": "replaceLine", "content": "x", "lineNumber": 1}, "x\nb\r\n", 1),
        ("a\nb\r\nc\r\nd", {"operation": "delete", "lineNumber": 4}, "a\nb\r\nc", 1),
        ("a\r\nk=1\r\nb\nk=2\n", replacing("k=.*", "k=3", useRegex=True), "a\r\nk=3\r\nb\nk=3\n", 2),
        ("a\r\nb\nc\r\nd\n", replacing("\nb\nc\n", "-"), "a-d\n", 1),
        ("k=1\r\nb\r\n", replacing("(?m)^(k=.*)$", "$1;", useRegex=True), "k=1;\r\nb\r\n", 1),
        ("a\r\nb\r\n", replacing(r"a\r\n", "", useRegex=True), "b\r\n", 1),
        ("a\r\nb\r\n", replacing("b$", "c", useRegex=True), "a\r\nc\r\n", 1),
        ("k=1\r\nb\r\n", replacing(r"(?m)^k=[^\r\n]*$", "k=2", useRegex=True), "k=2\r\nb\r\n", 1),
        ("a\r\nb\r\n", replacing(r"(?m)[^\r\n]?(?<!^)$", "-", useRegex=True), "--\r\n--\r\n", 4),
        ("a\r\nb\r\nc\r\n", replacing(r"(?m)^a\r?\nb$", "x", useRegex=True), "x\r\nc\r\n", 1),
        ("a\r\nb\r\na\r\nb\r\n", replacing(r"a\r\nb$", "x", useRegex=True), "a\r\nb\r\nx\r\n", 1),
        ("$$\r\nb\r\n", replacing(r"\$[$]\r\nb\Z", "x", useRegex=True), "x\r\n", 1),
        ("a\r\n", APPEND | {"lineEnding": "lf"}, "a\nx\n", 1),
        ("a\n", APPEND | {"lineEnding": "crlf"}, "a\r\nx\r\n", 1),
        ("a\rb\n", APPEND, "a\rb\nx\n", 1),
        (" X \n", APPEND | {"appendIfMissing": True, "content": "x\ny"}, " X \n", 0),
        ("axb\n", APPEND | {"appendIfMissing": True}, "axb\nx\n", 1),
        ("aXb\n", APPEND | {"appendIfMissing": True, "appendIfMissingExact": False}, "aXb\n", 0),
        ("a\nb", {"operation": "prepend", "content": "x"}, "x\na\nb", 1),
        ("a\n", {"operation": "insert", "content": "x", "lineNumber": 10**12}, "a\nx\n", 1),
        ("a\nb", {"operation": "replaceline", "content": "", "lineNumber": 2}, "a\n\n", 1),
        ("a\n", {"operation": "delete", "lineNumber": 1}, "", 1),
        ("a.\nab\nA.\n", {"operation": "delete", "matchPattern": "a."}, "ab\nA.\n", 1),
        ("a\r\nab\r\n", {"operation": "delete", "matchPattern": "^a$", "useRegex": True}, "ab\r\n", 1),
        ("a A a\n", replacing("a", ""), " A \n", 2),
        ("A a\n", replacing("a", "x", ignoreCase=True, occurrences="first"), "x a\n", 1),
        ("a\r\nb\r\n", replacing("a\nb", "x\ny"), "x\r\ny\r\n", 1),
        ("k=1\nk=2\n", replacing(r"^k=(\d)", "$1=k", useRegex=True), "1=k\nk=2\n", 1),
        ("k=1\r\nb\r\n", replacing("k=.*", "k=2", useRegex=True), "k=2\r\nb\r\n", 1),
        ("a \n\n", replacing(r"\s+$", "", useRegex=True), "a\n", 1),
        ("a\nb\r\n", replacing("none", "x"), "a\nb\r\n", 0),
    ],
)
def test_an_edit(path, before, config, after, changed):
    path.write_bytes(before.encode())

    params = succeeds(TYPE, path=path, **config).params

    assert (path.read_bytes().decode(), params["linesChanged"]) == (after, changed)


@pytest.mark.parametrize(
    ("before", "wanted", "after", "used"),
    [
        (("\ufeff", "utf-8"), "auto", ("\ufeff", "utf-8"), "utf8-bom"),
        (("\ufeff", "utf-16-le"), "auto", ("\ufeff", "utf-16-le"), "utf16le"),
        (("\ufeff", "utf-16-be"), "auto", ("\ufeff", "utf-16-be"), "utf16be"),
        (("", "utf-16-le"), "utf16le", ("", "utf-16-le"), "utf16le"),
        (("", "utf-8"), "utf8-bom", ("\ufeff", "utf-8"), "utf8-bom"),
        (("\ufeff", "utf-16-le"), "utf8", ("", "utf-8"), "utf8"),
    ],
)
def test_the_encoding_is_kept_or_converted(path, before, wanted, after, used):
    path.write_bytes(f"{before[0]}Grüße 😀\n".encode(before[1]))

    params = succeeds(TYPE, path=path, encoding=wanted, **APPEND).params

    assert (path.read_bytes(), params["encoding"]) == (f"{after[0]}Grüße 😀\nx\n".encode(after[1]), used)


@pytest.mark.parametrize(
    ("content", "config", "message"),
    [
        ("Grüße".encode("cp1252"), APPEND | {"encoding": "utf8"}, "not valid utf8"),
        ("Grüße".encode("cp1252"), APPEND | {"content": "Łódź"}, "ansi (code page 1252) cannot hold"),
        (b"\x89PNG\r\n\x1a\n\0\0", APPEND, "not valid ansi"),
        ("text".encode("utf-16-le"), APPEND, "not valid utf8"),
        ("text".encode("utf-32"), APPEND, "not valid utf16le"),
        (b"text", APPEND | {"encoding": "utf16le"}, "not valid utf16le"),
        ("ü".encode(), APPEND | {"encoding": "ascii"}, "not valid ascii"),
        (b"a", APPEND | {"encoding": "ascii", "content": "ü"}, "ascii cannot hold"),
        (b"a" * (2**20 + 1), APPEND | {"maxFileSizeMB": 1}, "limit of 1 MiB (maxFileSizeMB)"),
        (b"a\n", {"operation": "replaceLine", "content": "x", "lineNumber": 2}, "out of range"),
        (b"a\n", {"operation": "delete", "lineRange": [2, 3]}, "out of range"),
        (b"a\n", replacing("(", "", useRegex=True), "not a valid regular expression"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_edit_leaves_the_file_alone(path, content, config, message):
    path.write_bytes(content)

    assert message in fails(TYPE, path=path, backupSuffix=".bak", **config).error
    assert (path.read_bytes(), list(path.parent.iterdir())) == (content, [path])


@pytest.mark.parametrize("operation", ["replace", "delete"])
@pytest.mark.parametrize(
    "text", ["a" * 99 + "!", ("a" * 22 + "!\n") * 10_000], ids=["one line", "many lines"]
)
def test_an_endless_regex_fails_at_the_time_limit(path, monkeypatch, operation, text):
    monkeypatch.setattr(text_file_edit, "REGEX_SECONDS", 0.1)
    path.write_text(text)

    outcome = fails(TYPE, path=path, **replacing("(a|aa)+$|!", "", useRegex=True, operation=operation))

    assert "limit of 0.1 seconds" in outcome.error


@pytest.mark.parametrize("config", [APPEND, replacing("a", "b", createIfMissing=True)])
def test_a_missing_file_fails(tmp_path, config):
    assert "does not exist" in fails(TYPE, path=tmp_path / "a", **config).error


def test_a_created_file_ends_with_a_line_break_and_has_no_backup(tmp_path):
    config = {"operation": "prepend", "content": "x", "createIfMissing": True, "backupSuffix": ".bak"}

    params = succeeds(TYPE, path=tmp_path / "new/a", **config).params

    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [b"x\r\n"]
    assert (params["linesBefore"], params["backupPath"]) == (0, "")


def test_a_dry_run_only_reports(path):
    outcome = succeeds(TYPE, path=path, dryRun=True, backupSuffix=".bak", **APPEND)

    assert outcome.output == f"dryRun: append would change 1 line(s) in {path}"
    assert (outcome.params["dryRun"], outcome.params["linesAfter"]) == (True, 4)
    assert [each.read_text() for each in path.parent.iterdir()] == [LINES]


def test_the_backup_is_the_version_before_the_last_change(path):
    succeeds(TYPE, path=path, backupSuffix=".bak", **APPEND)
    params = succeeds(TYPE, path=path, backupSuffix=".bak", **APPEND).params

    assert params["backupPath"] == f"{path}.bak"
    assert path.with_name(f"{path.name}.bak").read_text() == f"{LINES}x\n"


def test_an_edit_that_changes_nothing_makes_no_backup(path):
    params = succeeds(TYPE, path=path, backupSuffix=".bak", **replacing("two", "two")).params

    assert (params["backupPath"], list(path.parent.iterdir())) == ("", [path])


@posix_only
def test_a_reader_keeps_seeing_the_whole_old_file(path):
    with path.open() as reader:
        succeeds(TYPE, path=path, operation="delete", lineNumber=1)

        assert (reader.read(), path.read_text()) == (LINES, "two\nthree\n")


@posix_only
def test_the_file_and_its_backup_keep_mode_and_owner(path):
    path.chmod(0o750)
    if is_root:
        os.chown(path, 1234, 5678)
    before = path.stat()

    succeeds(TYPE, path=path, backupSuffix=".bak", **APPEND)

    found = [(s.st_mode, s.st_uid, s.st_gid) for s in map(os.stat, path.parent.iterdir())]
    assert found == [(before.st_mode, before.st_uid, before.st_gid)] * 2


@pytest.mark.skipif(not (is_root and shutil.which("setpriv")), reason="needs a second account")
def test_an_edit_that_would_change_the_owner_is_refused(transactional_db, path):
    assert "same owner and group" in run_remotely(TYPE, path=path, **APPEND).error
    assert [each.read_text() for each in path.parent.iterdir()] == [LINES]


def test_the_file_keeps_its_acl(path):
    anyone = 0xFFFFFFFF
    entries = [(0x01, 6, anyone), (0x02, 4, 1234), (0x04, 0, anyone), (0x10, 4, anyone), (0x20, 0, anyone)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("needs POSIX ACLs")

    succeeds(TYPE, path=path, **APPEND)

    assert os.getxattr(path, "system.posix_acl_access") == acl


def test_parallel_edits_of_one_file_lose_nothing(path):
    added = [f"line {number}" for number in range(12)]

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda line: succeeds(TYPE, path=path, operation="append", content=line), added))

    assert sorted(path.read_text().splitlines()[3:]) == sorted(added)


@pytest.mark.parametrize(
    ("config", "fields"),
    [
        ({"operation": "append"}, ["content"]),
        ({"operation": "insert", "content": "{{manual.a}}"}, ["lineNumber"]),
        ({"operation": "replaceLine", "content": "x", "lineNumber": 0}, ["lineNumber"]),
        ({"operation": "replace"}, ["matchPattern", "replace"]),
        ({"operation": "delete"}, ["matchPattern"]),
        ({"operation": "delete", "lineNumber": 1, "lineRange": [1, 2]}, ["matchPattern"]),
        ({"operation": "delete", "lineRange": [3, 2]}, ["lineRange"]),
        ({"operation": "delete", "lineNumber": "{{manual.a}}"}, []),
        (APPEND | {"backupSuffix": "/other"}, ["backupSuffix"]),
        (APPEND | {"lineNumber": 0}, []),
    ],
)
def test_what_an_operation_needs_is_checked_before_publishing(config, fields):
    assert list(errors_on_save(TYPE, path="a", **config)) == [f"config.{field}" for field in fields]


def test_an_edit_over_winrm(transactional_db, path):
    if is_root:
        os.chown(path, NOBODY, NOBODY)

    step = run_remotely(TYPE, path=path, **replacing("two", AWKWARD_TEXT))

    assert (step.error, path.read_text()) == ("", f"one\n{AWKWARD_TEXT}\nthree\n")


def test_an_ansi_file_changes_only_where_it_is_edited(path):
    others = bytes(range(0x80, 0x100))
    path.write_bytes(b"K\xf6ln\r\nb=2\r\n" + others)

    params = succeeds(TYPE, path=path, **replacing("b=2", "b=€")).params

    assert (path.read_bytes(), params["encoding"]) == (b"K\xf6ln\r\nb=\x80\r\n" + others, "ansi")


@pytest.mark.parametrize(
    ("replacement", "line"), [("$1{{manual.new}}", "=5$1$$"), ("{{manual.new}}", "5$1$$")]
)
def test_values_in_a_regex_and_its_replacement_are_text(transactional_db, path, replacement, line):
    key = r"a.b [c] (d)+ #\e-&~"
    path.write_text(f"{key}=1\n{key.replace('.', 'x')}=1\n")
    config = replacing("(?m)^{{manual.key}}(=).*", replacement, useRegex=True)

    step = run_with({"key": key, "new": "5$1$$"}, TYPE, path=path, **config)

    assert (step.error, path.read_text()) == ("", f"{line}\n{key.replace('.', 'x')}=1\n")
