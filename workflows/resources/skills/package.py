"""Reads a skill's ZIP, in memory."""

import io
import re
import stat
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass

from nodepilot.core.errors import Refusal
from workflows.definition.problems import shorten
from workflows.definition.text import NotText, decode

MOST_BYTES = 10 * 1024 * 1024
MOST_FILES = 200
MOST_MANIFEST_BYTES = 64_000
MANIFEST = "SKILL.md"

# Far more than folders and litter can explain, and not worth reading one by one.
_ABSURDLY_MANY_ENTRIES = 20_000
_LITTER = {"__macosx", ".ds_store", "thumbs.db", "desktop.ini"}
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError, OverflowError)
_FRONT_MATTER = re.compile(r"\A\n*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


class BadPackage(Refusal):
    def __init__(self, message: str) -> None:
        super().__init__(f"package: {message}", field="package")


@dataclass(frozen=True)
class Package:
    name: str
    description: str
    instructions: str
    files: dict[str, bytes]
    """All but SKILL.md."""


def require_small(size: int) -> None:
    if size > MOST_BYTES:
        raise BadPackage("the ZIP is over the limit of 10 MB.")


def read_package(data: bytes) -> Package:
    require_small(len(data))
    if data.count(b"PK\x01\x02") > _ABSURDLY_MANY_ENTRIES:
        raise BadPackage(f"the ZIP is over the limit of {MOST_FILES} files.")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except _DAMAGE:
        raise BadPackage("this is not a ZIP file, or it is damaged.") from None
    with archive:
        entries = _unwrapped(_files_in(archive))
        if sum(entry.file_size for entry in entries.values()) > MOST_BYTES:
            raise BadPackage("unpacked, the ZIP is over the limit of 10 MB.")
        if entries[MANIFEST].file_size > MOST_MANIFEST_BYTES:
            raise BadPackage(f"{MANIFEST} is over the limit of {MOST_MANIFEST_BYTES:,} bytes.")
        files = {path: _content(archive, entries[path], path) for path in sorted(entries)}
    return Package(*_read_manifest(files.pop(MANIFEST)), files)


def clean_path(path: str) -> str:
    """One spelling for what Windows (backslashes), macOS (split accents) and `zip -r ./` write."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def decode_text(content: bytes) -> str | None:
    """With LF line ends and no BOM. None if it is not text."""
    try:
        text = decode(content)
    except NotText:
        return None
    return None if "\0" in text else text.replace("\r\n", "\n")


def _files_in(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    files: dict[str, zipfile.ZipInfo] = {}
    seen: set[str] = set()
    for entry in archive.infolist():
        name = _name_of(entry)
        if flaw := _flaw_in(entry, name):
            raise BadPackage(f"{shorten(name)!r} {flaw}.")
        path = clean_path(name)
        if not path or name.endswith("/") or _LITTER.intersection(path.casefold().split("/")):
            continue
        if path.casefold() in seen:
            raise BadPackage(f"{shorten(path)!r} is in the ZIP twice, whatever the case of its letters.")
        seen.add(path.casefold())
        files[path] = entry
        if len(files) > MOST_FILES:
            raise BadPackage(f"the ZIP is over the limit of {MOST_FILES} files.")
    return files


def _name_of(entry: zipfile.ZipInfo) -> str:
    name = entry.orig_filename
    if not entry.flag_bits & _UTF8_NAME:
        # It was read in the OEM code page, but macOS writes UTF-8 without saying so.
        with suppress(NotText):
            name = decode(name.encode("cp437"))
    return name.replace("\\", "/")


def _flaw_in(entry: zipfile.ZipInfo, name: str) -> str:
    if re.match(r"/|[A-Za-z]:", name):
        return "is an absolute path"
    if ".." in name.split("/"):
        return "leads out of the package with '..'"
    if re.search(r"[\x00-\x1f:]", name):
        return "has a colon or a control character in its name"
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a device, not a plain file"
    if entry.flag_bits & _ENCRYPTED:
        return "is protected by a password"
    # Python unpacks the other methods without a bound.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is not compressed with Deflate, the usual method"
    return ""


def _unwrapped(files: dict[str, zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """Zipping a folder, rather than what is in it, puts that folder around everything."""
    if MANIFEST not in files and len({path.partition("/")[0] for path in files}) == 1:
        files = {path.partition("/")[2]: entry for path, entry in files.items()}
    if MANIFEST not in files:
        raise BadPackage(f"there is no {MANIFEST} at the top of the ZIP.")
    return files


def _content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: str) -> bytes:
    try:
        with archive.open(entry) as file:
            # With a size, so that a file which understates its own is not unpacked any further.
            return file.read(entry.file_size + 1)
    except _DAMAGE:
        raise BadPackage(f"{shorten(path)!r} is damaged, or larger than the ZIP says.") from None


def _read_manifest(content: bytes) -> tuple[str, str, str]:
    import yaml

    if (text := decode_text(content)) is None:
        raise BadPackage(f"{MANIFEST} is not text in UTF-8 or UTF-16.")
    if not (parts := _FRONT_MATTER.match(text)):
        raise BadPackage(f"{MANIFEST} must begin with its name and description between two lines of '---'.")
    try:
        # This loader makes only text, lists and maps, so `name: 404` is a name too.
        header = yaml.load(parts[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {text.count(chr(10), 0, parts.start(1)) + mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", "it cannot be read")
        raise BadPackage(f"{MANIFEST}{line}: the front matter is not valid YAML: {problem}.") from None
    name, description = (
        header.get(key) if isinstance(header, dict) else "" for key in ("name", "description")
    )
    if not (isinstance(name, str) and len(name) <= 64 and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)):
        raise BadPackage(f"{MANIFEST} needs a name like disk-triage: lower case, at most 64 characters.")
    if not (isinstance(description, str) and 1 <= len(description.strip()) <= 1024):
        raise BadPackage(f"{MANIFEST} needs a description of 1 to 1,024 characters.")
    return name, description.strip(), parts[2].strip()
