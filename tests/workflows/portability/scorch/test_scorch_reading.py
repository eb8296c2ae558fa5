import io
import tracemalloc

import pytest

from nodepilot.core.errors import Refusal
from tests.support.scorch import activity, event, export, folder, runbook
from workflows.portability.formats import read_files
from workflows.portability.scorch import bundling, elements

SOUND = export(folder("Büro", runbook("Grüße", event("It", "€ 5\nnext"))), variables={"Größe": "ö"})


def read(content):
    content = content.encode() if isinstance(content, str) else content
    return read_files([("a.ois_export", io.BytesIO(content))])


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{SOUND}'


@pytest.mark.parametrize(
    "content",
    [
        *(SOUND.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        declared("utf-16").encode("utf-8"),
        declared("utf-8").encode("utf-16"),
        declared("windows-1252").encode("cp1252"),
        f"\n\n{declared('utf-8')}\n\n".replace("\n", "\r\n").replace("><", ">\r\n  <").encode(),
    ],
    ids=range(8),
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert read(content).as_json() == read(SOUND).as_json()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + SOUND, "has a DTD"),
        (("<!DOCTYPE ExportData>" + SOUND).encode("utf-16"), "has a DTD"),
        (SOUND[:-40], "cut off at line 2"),
        (SOUND.encode("utf-16")[:301], "cut off at line 1"),
        (SOUND.encode("cp1252"), "not valid UTF-8"),
        (SOUND.replace("</Policy>", "</Runbook>"), "mismatched tag at line 2"),
        ("<html><p>Sign in</p></html>", "begins with <html>"),
        ('{"nodes": []}', "it is not XML"),
        (b"PK\x03\x04", "compressed archive"),
        ("", "is empty"),
        ("<ExportData/>", "holds no runbook"),
        ("<ExportData>" + "<a>" * 200, "nested too deeply"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_cause(content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


def test_the_size_limits_are_named(monkeypatch):
    monkeypatch.setattr(elements, "MOST_PART_BYTES", 1)
    with pytest.raises(Refusal, match="A runbook in the file is over the limit"):
        read(export(runbook("Big", event("It", "x" * 100_000))))
    monkeypatch.setattr(bundling, "MOST_EXPORT_BYTES", 10)
    with pytest.raises(Refusal, match="The export is over the limit"):
        read(SOUND)


def test_the_reader_lets_go_of_each_runbook():
    file = io.BytesIO(export(*(runbook(f"R{at}", event("It", "x" * 50_000)) for at in range(200))).encode())

    tracemalloc.start()
    count = sum(1 for _ in elements.parts_of(file))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (count, peak < len(file.getvalue()) / 10) == (200, True)


def test_what_is_left_out_is_said():
    schedules = f"<Schedules>{folder('Schedules', activity('Nights', 'Schedule'))}</Schedules>"

    bundle = read(
        export(runbook("Twice"), runbook("Twice"), runbook("Gone", Deleted="TRUE"), settings=schedules)
    )

    assert ["same id" in item.refusal for item in bundle.items] == [False, True]
    assert bundle.notes == ["The export's Schedules have no counterpart here, so 1 of them are left out."]
