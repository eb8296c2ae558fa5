"""The file and log tools, on real files and in a real PowerShell."""

import os
import random

import pytest

from executions.agents.tools import logs as log_tools
from executions.agents.tools.excerpts import masked_between
from nodepilot.core.redaction import Redactor
from tests.support.agents import Bench, tool
from tests.support.file_steps import AWKWARD_NAME, make_tree, posix_only

pytestmark = posix_only

SECRET = "hunter2-Zq9xK-swordfish"


@pytest.fixture
def call(logs):
    names = ("files_list", "files_read", "files_search", "logs_collect", "logs_search")
    with Bench(*(tool(name, logs) for name in names), secrets=[SECRET], workingDirectory=logs) as bench:
        yield bench


def test_allowed_files_are_listed_read_and_searched(call, logs):
    make_tree(logs, {AWKWARD_NAME: "odd"})

    listing = call("files_list", path=logs).splitlines()

    assert [line.split("\t")[:2] for line in listing[1:]] == [
        ["app.log", "file"],
        [AWKWARD_NAME, "file"],
        ["link.txt", "link"],
        ["linked", "link"],
        ["old", "folder"],
    ]
    assert call("files_list", path=".", filter="*.LOG").startswith("1 of 1 entries")
    assert call("files_read", path=AWKWARD_NAME) == "Bytes 0 to 3 of 3:\nodd"
    assert call("files_read", path="app.log", offset=-4) == "Bytes 22 to 26 of 26:\nend\n"
    assert call("files_search", path="app.log", query="error") == "byte 6: ERROR disk full"
    assert call("files_search", path="app.log", query="E.*R") == "No line matches."
    assert call("files_read", path="gone.log").startswith("Failed: Not a file")


def test_no_spelling_and_no_link_leads_out_of_the_allowed_paths(call, logs):
    os.mkfifo(logs / "pipe")
    attempts = [
        ("files_read", f"{logs}-private/note.txt", "outside this tool's allowedPaths"),
        ("files_read", f"{logs}-private/missing.txt", "outside this tool's allowedPaths"),
        ("files_read", "../logs-private/note.txt", "'..' is not allowed"),
        ("files_read", f"{logs}\\..\\logs-private\\note.txt", "'..' is not allowed"),
        ("files_read", "link.txt", "is a link"),
        ("files_read", "pipe", "device, pipe or socket"),
        ("files_list", "linked", "is a link"),
        ("files_list", logs.parent, "outside"),
        ("logs_collect", "linked/note.txt", "is a link"),
    ]

    for name, path, why in attempts:
        told = call(name, path=path)
        assert told.startswith("Refused: "), told
        assert why in told
    assert "is a link" in call("files_search", path="link.txt", query="P")
    assert call("files_list", path=".", filter="../logs-private/*").startswith("0 of 0")


def test_nodepilots_own_files_stay_unread_even_when_they_are_allowed(call, logs, settings):
    settings.NODEPILOT_HOME = make_tree(logs / "home", {"encryption.key": "pretended"})
    settings.NODEPILOT_AGENT_PROTECTED_PATHS = [str(logs / "app.log")]

    assert "belongs to NodePilot" in call("files_read", path="home/encryption.key")
    assert "belongs to NodePilot" in call("files_read", path="app.log")


def test_the_admins_file_roots_narrow_what_an_author_allows(call, logs, settings):
    settings.NODEPILOT_FILE_ROOTS = [str(logs / "old")]

    assert "NODEPILOT_FILE_ROOTS" in call("files_read", path="app.log")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_log_reads_the_same_however_it_was_saved(call, logs, encoding):
    (logs / "saved.log").write_bytes("Grüße\r\nFehler: Größe\r\n".encode(encoding))
    call("logs_collect", path="saved.log")

    assert call("files_read", path="saved.log").partition("\n")[2] == "Grüße\r\nFehler: Größe\r\n"
    assert call("files_search", path="saved.log", query="fehler").endswith(": Fehler: Größe")
    assert call("logs_search", artifactId="log-1", query="fehler").endswith(": Fehler: Größe")


def test_a_large_log_is_searched_from_either_end_and_across_blocks(call, logs):
    filler = "." * 99 + "\n"
    head = filler * 41943 + "a needle across blocks\n"
    (logs / "big.log").write_text(head + "".join(f"hit {number} hit\n" for number in range(30)))

    first = call("files_search", path="big.log", query="hit").splitlines()
    last = call("files_search", path="big.log", query="hit", order="last").splitlines()
    collected = call("logs_collect", path="big.log")

    assert (len(first), first[0], first[-1]) == (21, f"byte {len(head)}: hit 0 hit", "…(there are more)")
    assert last[0].endswith("hit 29 hit")
    assert collected == f"Collected {(logs / 'big.log').stat().st_size:,} bytes. artifactId: log-1"
    assert call("files_search", path="big.log", query="needle") == "byte 4194300: a needle across blocks"
    assert call("logs_search", artifactId="log-1", query="needle") == "byte 4194300: a needle across blocks"
    assert call("logs_search", artifactId="log-1", query="HIT").splitlines() == first


def test_collecting_stops_at_the_steps_limit(call, monkeypatch):
    monkeypatch.setattr(log_tools, "MOST_COLLECTED_BYTES", 40)

    assert call("logs_collect", path="app.log").startswith("Collected 26 bytes")
    assert call("logs_collect", path="app.log").startswith("Refused: the file has 26 bytes")
    assert call("logs_search", artifactId="log-2", query="x").startswith("Failed: There is no collected log")


def test_an_offset_cannot_cut_a_secret_into_readable_halves(call, logs):
    (logs / "config").write_text("x" * 8185 + SECRET + " tail")

    assert call("files_read", path="config").endswith("x***")
    assert call("files_read", path="config", offset=8192).endswith(":\n*** tail")


def test_wherever_a_text_is_cut_no_part_of_a_secret_shows():
    mask, chance = Redactor(["SECRET"]).mask, random.Random(9)
    for _ in range(500):
        text = "".join(chance.choices(["a", "b", "*", "\n", "SECRET"], k=12))
        first, last = sorted(chance.randrange(len(text) + 1) for _ in range(2))

        shown = masked_between(text[:first], text[first:last], text[last:], mask)

        assert not set(shown) & set("SECRET")
        assert shown.count("a") == text[first:last].count("a")
