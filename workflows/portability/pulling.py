"""Reads workflows from a running NodePilot, ours or the original, whose API gives editors them unmasked."""

from collections.abc import Sequence

from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB, is_too_deep
from workflows.definition.values import Json, parse_or_missing, to_text
from workflows.portability.bundle import MOST_FILE_BYTES, MOST_WORKFLOWS, Bundle, Item
from workflows.portability.exporting import calls_in, dependencies_of
from workflows.portability.resources import Resource, described
from workflows.portability.source import Denied, Source
from workflows.resources.registry import named_kinds


def pull(source: Source, wanted: Sequence[str] = (), *, with_called: bool = False) -> Bundle:
    """`wanted` are names or ids; none means all. The items are like an export's, but nothing is masked."""
    try:
        listed = source.rows("/workflows/names")
    except Denied:
        listed = source.rows("/workflows")
    names = {guid: to_text(row.get("name")) for guid, row in listed.items()}
    queue = list(dict.fromkeys(_the_one(names, each) for each in wanted) or names)
    if not queue:
        raise Refusal(f"{source.url} shows this account no workflow.")
    describer, items, size = _Describer(source, names), list[Item](), 0
    for guid in queue:
        raw, refusal = _fetch(source, guid)
        size += len(text := to_text(raw.get("definitionJson")))
        if len(queue) > MOST_WORKFLOWS or size > MOST_FILE_BYTES:
            limits = f"{MOST_WORKFLOWS} workflows or {MOST_FILE_BYTES // MIB} MiB"
            raise Refusal(f"This is over the limit of {limits} for one import. Name the workflows to fetch.")
        definition = parse_or_missing(text)
        if is_too_deep(definition):
            definition = None
        raw["dependencies"] = [describer.describe(*each) for each in dependencies_of(definition)]
        items.append(Item(len(items), {"name": names[guid], **raw, "sourceId": guid}, refusal=refusal))
        for called in calls_in(definition) if with_called else ():
            if len(found := _called(names, called)) != 1:
                describer.notes.append(f"'{shorten(called)}' is called, but names no single workflow there.")
            elif found[0] not in queue:
                queue.append(found[0])
    return Bundle(items, source.url, list(map(storable, dict.fromkeys(describer.notes))))


def _fetch(source: Source, guid: str) -> tuple[dict[str, Json], str]:
    """The workflow, or why it must be skipped."""
    try:
        raw = source.get(f"/workflows/{guid}")
    except Denied as refusal:
        return {}, str(refusal)
    if not isinstance(raw, dict):
        return {}, "The other instance did not answer with a workflow."
    if isinstance(capabilities := raw.get("capabilities"), dict) and capabilities.get("canEdit") is False:
        return {}, "The account may not edit it on the other instance, which would mask all its settings."
    return raw, ""


class _Describer:
    """Says what the other instance's ids stand for, as its export would."""

    def __init__(self, source: Source, names: dict[str, str]) -> None:
        self.notes: list[str] = []
        self._source = source
        self._rows: dict[str, dict[str, Json]] = {
            "workflow": {pk: {"name": name} for pk, name in names.items()}
        }

    def describe(self, kind: str, guid: str) -> dict[str, Json]:
        if kind not in self._rows:
            try:
                self._rows[kind] = self._source.rows(f"/{named_kinds()[kind].route}")
            except Denied as refusal:
                self._rows[kind] = {}
                self.notes.append(f"{refusal} What it lists has to be chosen by hand.")
        if (row := self._rows[kind].get(guid)) is None:
            return Resource(kind, guid).as_dependency()
        if declared := named_kinds().get(kind):
            return described(declared, guid, declared.from_listing(row)).as_dependency()
        return Resource(kind, guid, row["name"]).as_dependency()


def _called(names: dict[str, str], text: str) -> list[str]:
    exact = [guid for guid, name in names.items() if text == name or text.lower() == guid]
    return exact or [guid for guid, name in names.items() if text.casefold() == name.casefold()]


def _the_one(names: dict[str, str], text: str) -> str:
    if len(found := _called(names, text)) > 1:
        raise Refusal(f"Several workflows there are named '{shorten(text)}'. Use an id: {', '.join(found)}.")
    if not found:
        raise Refusal(f"The other instance shows this account no workflow '{shorten(text)}'.")
    return found[0]
