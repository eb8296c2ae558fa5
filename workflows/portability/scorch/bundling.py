"""Makes one bundle of SCOrch exports. They are read twice, since variables come last in a file."""

import os
from collections.abc import Iterator, Sequence
from typing import IO

from nodepilot.core.errors import Refusal
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB
from workflows.definition.values import compact
from workflows.portability.bundle import Bundle, Global, Item
from workflows.portability.scorch.contents import Contents, own_folders, read_contents
from workflows.portability.scorch.elements import MOST_EXPORT_BYTES, Part, Unreadable, parts_of
from workflows.portability.scorch.runbooks import translate


def read_exports(files: Sequence[tuple[str, IO[bytes]]], source: str) -> Bundle:
    """Each file must be seekable. Its name, if it has one, begins a refusal."""
    if sum(file.seek(0, os.SEEK_END) for _, file in files) > MOST_EXPORT_BYTES:
        raise Refusal(f"The export is over the limit of {MOST_EXPORT_BYTES // MIB} MiB.")
    contents = read_contents(_parts(files))
    if not (contents.runbooks or contents.variables):
        raise Refusal("The export holds no runbook and no variable.")
    policies = (part for part in _parts(files) if part.element.tag == "Policy")
    seen: set[str] = set()
    items = [
        _item(index, part, contents, seen)
        for index, part in enumerate(part for part in policies if not part.element.flag("Deleted"))
    ]
    notes = [
        f"The export's {shorten(section)} have no counterpart here, so {count:,} of them are left out."
        for section, count in contents.left_out.items()
    ]
    variables = [
        Global(each.name, each.written, each.value, each.description, each.is_secret)
        for each in contents.variables.values()
    ]
    return Bundle(items, source, notes, variables)


def _parts(files: Sequence[tuple[str, IO[bytes]]]) -> Iterator[Part]:
    for name, file in files:
        try:
            yield from parts_of(file)
        except Refusal as refusal:
            raise Refusal(f"{name}: {refusal}" if name else str(refusal), refusal.code) from None


def _item(index: int, part: Part, contents: Contents, seen: set[str]) -> Item:
    policy = part.element
    name, policy_id = policy.text("Name"), policy.guid("UniqueID")
    if policy_id and policy_id in seen:
        return Item(index, {"name": name}, refusal="A runbook with the same id came earlier, and is used.")
    seen.add(policy_id)
    try:
        workflow, notes = translate(policy, contents)
    except Unreadable as why:
        return Item(index, {"name": name, "sourceId": policy_id}, refusal=str(why))
    # As text, thousands of definitions take a fraction of the memory.
    raw = workflow | {"definition": compact(workflow["definition"])}
    return Item(index, raw, folders=own_folders(part.folders), warnings=notes, is_translated=True)
