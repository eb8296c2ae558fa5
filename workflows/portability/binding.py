"""Decides what each id in an imported definition means here. Where that is not certain, it means nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, replace

from nodepilot.core.fields import storable
from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.picks import Path, value_at
from workflows.definition.problems import shorten
from workflows.definition.slots import as_guid, slots_in
from workflows.definition.values import Json, to_text
from workflows.portability.bundle import Item
from workflows.portability.places import Place, fingerprint, place_of
from workflows.portability.record import REMOVE, Dependency, State, Use
from workflows.portability.resources import Inventory, Resource
from workflows.resources.registry import named_kinds

_LONGEST_DESCRIPTION = 600
_Outcome = tuple[State, str, str]
_Declarations = Mapping[tuple[str, str], list[dict[str, Json]]]


class Binder:
    """`new_ids` has the id that each item gets, or None if it is skipped.

    `choices` are targets by dependency number. The same items give the same numbers, whatever exists here.
    """

    def __init__(
        self, inventory: Inventory, new_ids: Mapping[Item, str | None], choices: Mapping[int, str]
    ) -> None:
        self._inventory, self._new_ids, self._choices = inventory, new_ids, choices
        self._by_source_id: dict[str, list[Item]] = defaultdict(list)
        for item in new_ids:
            self._by_source_id[item.source_id].append(item)
        self._found: dict[tuple[Resource, str, tuple[Item, ...]], Dependency] = {}

    @property
    def dependencies(self) -> list[Dependency]:
        return list(self._found.values())

    def bind(self, entry: int, item: Item, definition: Json, shown: Callable[[str], str]) -> None:
        """Changes the definition. `shown` makes a text fit for the report."""
        declarations = _declarations(item)
        changes = []
        for slot in slots_in(definition):
            if guid := slot.guid:
                dependency = self._dependency(item, slot.kind, guid, declarations)
                place = Place(*map(shown, astuple(place_of(definition, slot.path))))
                dependency.uses.append(
                    Use(entry, place, fingerprint(definition, slot.path), dependency.target)
                )
                changes.append((slot.path, dependency.target))
        rebind(definition, changes)

    def _dependency(self, item: Item, kind: str, guid: str, declarations: _Declarations) -> Dependency:
        declared = declarations.get((kind, guid), [])
        given = declared[0] if len(declared) == 1 and guid != PLACEHOLDER else {}
        texts = (to_text(given.get(key)) for key in ("name", "identity", "version", "sha256"))
        wanted = Resource(kind, guid, *(storable(shorten(text, _LONGEST_DESCRIPTION)) for text in texts))
        target_id = to_text(given.get("targetId"))
        copies = self._by_source_id.get(guid, []) if kind == "workflow" else []
        # Two files may both bring the workflow that they call.
        copies = [each for each in copies if each.origin == item.origin] or copies
        if copies and not wanted.name:
            wanted = replace(wanted, name=storable(shorten(copies[0].name, _LONGEST_DESCRIPTION)))
        number = len(self._found) + 1
        # Placeholders that were exported stand for different things, so no one choice may fill them all.
        key = (wanted, str(number) if guid == PLACEHOLDER else target_id, tuple(copies))
        if key not in self._found:
            choice = self._choices.get(number) or target_id
            outcome = self._chosen(wanted, choice) if choice else self._matched(wanted, copies)
            self._found[key] = Dependency(number, wanted, *outcome)
        return self._found[key]

    def _chosen(self, wanted: Resource, choice: str) -> _Outcome:
        if choice == REMOVE and wanted.kind == "skill":
            return State.REMOVED, "removed on import", REMOVE
        if (target := as_guid(choice)) and target in self._inventory[wanted.kind].available:
            return State.CHOSEN, "chosen on import", target
        return _missing("explicit target is unavailable or inaccessible")

    def _matched(self, wanted: Resource, copies: list[Item]) -> _Outcome:
        if len(copies) > 1:
            return State.AMBIGUOUS, "multiple matching resources in this import", PLACEHOLDER
        if copies:
            if new_id := self._new_ids[copies[0]]:
                return State.COPIED, "it is part of this import", new_id
            return _missing("the referenced workflow in this import was not created")
        if wanted.id == PLACEHOLDER:
            return _missing("dependency metadata is absent or duplicated; it was unresolved when exported")
        if not wanted.name:
            return _missing("dependency metadata is absent or duplicated")
        kind = named_kinds().get(wanted.kind)
        matched_by = kind.matched_by if kind else "name"
        candidates = self._inventory[wanted.kind]
        matches = candidates.matching(wanted)
        available = [each for each in matches if each.id in candidates.available]
        if len(available) > 1:
            return State.AMBIGUOUS, "multiple matching resources", PLACEHOLDER
        if available:
            return State.MATCHED, f"same {matched_by}", available[0].id
        if matches:
            is_switched_off = kind and kind.hides_disabled
            return _missing(f"no matching resource that {'is enabled' if is_switched_off else 'you may use'}")
        return _missing(f"no matching resource with this {matched_by}")


def rebind(definition: Json, changes: Iterable[tuple[Path, str]]) -> None:
    """Puts each target in its place. A list loses what is removed, and holds each target once."""
    lists = {}
    for path, target in changes:
        holder = value_at(definition, path[:-1])
        holder[path[-1]] = target
        if isinstance(holder, list):
            lists[path[:-1]] = holder
    for holder in lists.values():
        seen, kept = {REMOVE}, []
        for value in holder:
            if value == PLACEHOLDER or to_text(value) not in seen:
                kept.append(value)
            seen.add(to_text(value))
        holder[:] = kept


def _missing(reason: str) -> _Outcome:
    return State.MISSING, reason, PLACEHOLDER


def _declarations(item: Item) -> _Declarations:
    declared = item.raw.get("dependencies")
    found = defaultdict(list)
    for each in declared if isinstance(declared, list) else ():
        if isinstance(each, dict) and (guid := as_guid(each.get("sourceId"))):
            found[to_text(each.get("kind")), guid].append(each)
    return found
