"""Reads files of either format, our own or SCOrch's, and tells them apart by their content."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import IO

from nodepilot.core.errors import Refusal
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB
from workflows.portability.bundle import MOST_FILE_BYTES, MOST_WORKFLOWS, Bundle, read_bundle
from workflows.portability.scorch.elements import HEAD_BYTES, looks_like_xml


def read_files(files: Sequence[tuple[str, IO[bytes]]]) -> Bundle:
    """By name. Each must be seekable."""
    source = shorten(", ".join(PurePath(name).name for name, _ in files), 300)
    formats = {_is_scorch(name, file) for name, file in files}
    if len(formats) > 1:
        raise Refusal("Import SCOrch exports and NodePilot files separately.")
    if formats == {True}:
        return read_scorch(files, source)
    items, size = [], 0
    for name, file in files:
        try:
            items += read_bundle(file, PurePath(name).stem)
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}", refusal.code) from None
        if (size := size + file.tell()) > MOST_FILE_BYTES:
            raise Refusal(f"The upload is over the limit of {MOST_FILE_BYTES // MIB} MiB.")
    if len(items) > MOST_WORKFLOWS:
        raise Refusal(f"The files hold {len(items):,} workflows; the limit is {MOST_WORKFLOWS}.")
    return Bundle(items, source)


def read_path(path: Path) -> Bundle:
    try:
        with path.open("rb") as file:
            if file.seekable():
                return read_files([(str(path), file)])
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                return read_files([(str(path), copy)])
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}.") from None


def read_scorch(files: Sequence[tuple[str, IO[bytes]]], source: str) -> Bundle:
    # Few processes ever need the translator.
    from workflows.portability.scorch.bundling import read_exports

    return read_exports(files, source)


def _is_scorch(name: str, file: IO[bytes]) -> bool:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return looks_like_xml(head) or name.lower().endswith(".ois_export")
