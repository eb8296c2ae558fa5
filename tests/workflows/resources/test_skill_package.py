import random
import stat
import struct
import zipfile
from types import SimpleNamespace

import pytest

from executions.activities.contract import StepError
from executions.agents.tools.contract import ToolFailed
from executions.agents.tools.skills import load_skill
from tests.support.skills import add_skill, manifest, zipped
from workflows.resources.skills.package import MOST_BYTES, BadPackage, read_package
from workflows.resources.verbs import switch_resource

TEXT = manifest(instructions="Größe prüfen.\nThen report.")
CLEAN = {"SKILL.md": TEXT, "resources/größe.md": "codes", "scripts/list.ps1": "Get-Service"}


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def with_directory_field(data, offset, layout, value):
    """Overwrites a field of the last file's entry in the ZIP's directory."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def as_macos_writes_it():
    name = "resources/gro\u0308ße.md"
    placeholder = "x" * len(name.encode())
    files = {"skill/": "", "skill/.DS_Store": "", "__MACOSX/skill/._SKILL.md": "\0"}
    files |= {f"skill/{path.replace('resources/größe.md', placeholder)}": CLEAN[path] for path in CLEAN}
    # UTF-8 with split accents, and without the flag that says it is UTF-8.
    return zipped(files).replace(placeholder.encode(), name.encode())


@pytest.mark.parametrize(
    "data",
    [
        zipped({"My skill\\" + path.replace("/", "\\"): text for path, text in CLEAN.items()}),
        zipped({f"./{path}": text for path, text in CLEAN.items()}, zipfile.ZIP_STORED),
        zipped(CLEAN | {"SKILL.md": TEXT.replace("\n", "\r\n").encode("utf-8-sig")}),
        zipped(CLEAN | {"SKILL.md": TEXT.encode("utf-16")}),
        as_macos_writes_it(),
    ],
    ids=["Windows", "dot", "BOM and CRLF", "UTF-16", "macOS"],
)
def test_a_zip_as_people_make_it_reads_like_a_clean_one(data):
    package = read_package(data)

    assert package == read_package(zipped(CLEAN))
    assert (package.name, package.instructions) == ("disk-triage", "Größe prüfen.\nThen report.")
    assert list(package.files) == ["resources/größe.md", "scripts/list.ps1"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"/etc/x": ""}, "'/etc/x' is an absolute path"),
        ({"C:\\x": ""}, "absolute path"),
        ({"\\\\host\\share": ""}, "absolute path"),
        ({"resources\\..\\..\\x": ""}, "leads out of the package"),
        ({"__MACOSX/../x": ""}, "leads out of the package"),
        ({"a.txt:stream": ""}, "colon"),
        ({link("resources/key"): "target"}, "'resources/key' is a link"),
        ({"Scripts\\LIST.ps1": ""}, "twice"),
        ({f"resources/{number}": "" for number in range(198)}, "limit of 200 files"),
        ({"SKILL.md": manifest(instructions="x" * 64_000)}, "limit of 64,000 bytes"),
        ({"SKILL.md": "Just text"}, "must begin with its name"),
        ({"SKILL.md": TEXT.encode("cp1252")}, "not text in UTF-8"),
        ({"SKILL.md": manifest("Disk_Triage")}, "needs a name"),
        ({"SKILL.md": manifest("x" * 65)}, "needs a name"),
        ({"SKILL.md": "---\n- a list\n---\n"}, "needs a name"),
        ({"SKILL.md": manifest(description="")}, "needs a description"),
        ({"SKILL.md": manifest(description="x" * 1025)}, "needs a description"),
        ({"SKILL.md": manifest(description="Use when: full")}, "line 3: the front matter is not valid YAML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_package_is_refused_with_the_cause(files, words):
    with pytest.raises(BadPackage, match=words):
        read_package(zipped(CLEAN | files))


def test_a_bad_archive_is_refused_with_the_cause():
    bomb = zipped(CLEAN | {"resources/zeros": bytes(MOST_BYTES)})
    archives = {
        "not a ZIP": b"Hello",
        "package: the ZIP is over the limit of 10 MB": bytes(MOST_BYTES + 1),
        "unpacked, the ZIP is over the limit of 10 MB": bomb,
        "larger than the ZIP says": with_directory_field(bomb, 24, "<I", 10),
        "password": with_directory_field(zipped(CLEAN), 8, "<H", 1),
        "Deflate": zipped(CLEAN, zipfile.ZIP_BZIP2),
        "no SKILL.md": zipped({"a/b/SKILL.md": TEXT}),
    }

    for words, data in archives.items():
        with pytest.raises(BadPackage, match=words):
            read_package(data)


def test_a_package_at_every_limit_is_accepted():
    head = manifest("x" * 64, "y" * 1024, "")
    files = {"SKILL.md": head.ljust(64_000, "z"), "big": bytes(MOST_BYTES - 64_000)}

    assert len(read_package(zipped(files | {str(number): "" for number in range(198)})).files) == 199


def test_damage_anywhere_is_a_refusal_or_harmless():
    chance, clean, refused = random.Random(1), zipped(CLEAN), 0
    for _ in range(1000):
        damaged = bytearray(clean)
        for _ in range(3):
            damaged[chance.randrange(len(clean))] = chance.randrange(256)
        try:
            assert read_package(bytes(damaged)).instructions == "Größe prüfen.\nThen report."
        except BadPackage:
            refused += 1

    assert refused > 500


def test_a_step_reads_the_files_of_an_enabled_skill(db):
    step = SimpleNamespace(query=lambda function: function())
    skill = add_skill(
        files={"resources/a.md": "\ufeffone\r\n", "resources/b.png": b"\x89\0", "scripts/c.sh": "ls"}
    )

    loaded = load_skill(step, str(skill.pk))

    assert (loaded.resources, loaded.scripts) == (["resources/a.md", "resources/b.png"], ["scripts/c.sh"])
    assert loaded.read_resource("resources\\A.md") == loaded.read_resource("a.md") == "one\n"
    assert loaded.read_script("c.sh") == "ls"
    for path in ("resources/a.md", "../resources/a.md"):
        with pytest.raises(ToolFailed, match=r"It has: scripts/c\.sh"):
            loaded.read_script(path)
    with pytest.raises(ToolFailed, match="not text"):
        loaded.read_resource("b.png")
    with pytest.raises(StepError, match="There is no skill"):
        load_skill(step, "nonsense")
    switch_resource(None, skill, enabled=False)
    with pytest.raises(StepError, match="is disabled"):
        load_skill(step, str(skill.pk))
