"""Assesses an imported workflow as it is now: what blocks it, what is masked, and which names are unknown."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.text import capfirst

from nodepilot.core.fields import storable
from nodepilot.core.redaction import Redactor
from workflows.definition.findings import NEEDS_GLOBAL, Finding, findings_in
from workflows.definition.leftovers import CUSTOM_PREFIX, PLACEHOLDER
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.references import NO_SUCH_GLOBAL
from workflows.definition.slots import Slot, nodes_in, slots_in
from workflows.definition.templates import has_template
from workflows.definition.validation import validate
from workflows.definition.values import Json, to_text
from workflows.models import GlobalVariable, Workflow
from workflows.portability.masking import Masker, known_secrets
from workflows.portability.places import fingerprint, listed_masks, place_of
from workflows.portability.record import REMOVE, Entry, Use
from workflows.resources.globals.values import filled_globals, without_filled
from workflows.resources.registry import all_kinds
from workflows.rights import Rights

_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class ShownFinding:
    id: str
    code: str
    node: str
    edge: str
    label: str
    message: str
    subject: str
    accepted: str


@dataclass
class Assessment:
    """One workflow's part of a report, masked. A skipped entry has no workflow; a preview's is not stored."""

    entry: Entry
    workflow: Workflow | None = None
    blockers: list[Problem] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """Those that do not block publishing."""
    waits_for: list[str] = field(default_factory=list)
    """Why a run would fail for lack of something outside the workflow."""
    masks: list[dict[str, Json]] = field(default_factory=list)
    custom_nodes: list[dict[str, str]] = field(default_factory=list)
    ids: Mapping[str, list[str]] = field(default_factory=dict)
    """What the slots hold, by fingerprint."""
    findings: list[ShownFinding] = field(default_factory=list)
    """Without those that have been fixed."""
    definition: Json = field(default=None, repr=False)
    """The one thing that is not masked. Pass its texts through `shown`."""
    shown: Callable[[str], str] = str

    @property
    def open_findings(self) -> list[ShownFinding]:
        return [each for each in self.findings if not each.accepted]

    @property
    def state(self) -> str:
        if self.workflow is None:
            return "skipped"
        return "blocked" if self.blockers else "waiting" if self.waits_for else "ready"

    @property
    def warnings(self) -> list[str]:
        return [*self.entry.warnings, *map(str, self.problems)]

    def is_open(self, use: Use) -> bool:
        """A rollback can bring back the placeholder of a use that was repaired."""
        held = self.ids.get(use.fingerprint, [])
        return PLACEHOLDER in held and (use.bound_to == PLACEHOLDER or use.bound_to not in (REMOVE, *held))


def _shown_finding(workflow: Workflow, found: Finding, shown: Callable[[str], str]) -> ShownFinding:
    texts = (found.code, found.node, found.edge, found.label, found.message, found.subject, found.accepted)
    return ShownFinding(f"{workflow.pk}.{found.key}", *map(shown, texts))


def slots_by_fingerprint(definition: Json) -> Mapping[str, list[Slot]]:
    found = defaultdict(list)
    for slot in slots_in(definition):
        if slot.guid:
            found[fingerprint(definition, slot.path)].append(slot)
    return found


class Assessor:
    """Reads what this installation has once, for any number of workflows."""

    def __init__(self, rights: Rights, coming_globals: Iterable[str] = ()) -> None:
        self._rights = rights
        self._known: Redactor = known_secrets()
        self._global_names = [*GlobalVariable.objects.values_list("name", flat=True), *coming_globals]
        self._filled = filled_globals()

    def shown(self, *contents: Json) -> Callable[[str], str]:
        """Makes texts that quote these contents fit for a report."""
        masker = Masker(self._known, *contents)
        return lambda text: storable(shorten(masker.text(text), _LONGEST_TEXT))

    def assess(
        self, entry: Entry, workflow: Workflow, definition: Json, shown: Callable[[str], str]
    ) -> Assessment:
        def masked(problem: Problem) -> Problem:
            places = (text and shown(text) for text in (problem.node, problem.edge, problem.field))
            return Problem(problem.level, problem.code, shown(problem.message), *places)

        report = without_filled(validate(definition, global_names=self._global_names), self._filled)
        unknown = list(self._unknown_names(definition))
        lacking = [*unknown, *(each for each in report.warnings if each.message.endswith(NO_SUCH_GLOBAL))]
        return Assessment(
            entry,
            workflow,
            definition=definition,
            shown=shown,
            blockers=list(map(masked, report.errors)),
            problems=list(map(masked, [*unknown, *report.warnings])),
            waits_for=list(dict.fromkeys(shown(f"{capfirst(each.message)}.") for each in lacking)),
            masks=[
                {key: shown(value) if isinstance(value, str) else value for key, value in mask.items()}
                for mask in listed_masks(definition)
            ],
            custom_nodes=[
                {"node": shown(place_of(definition, path).node), "type": shown(type_name)}
                for path, type_name, _ in nodes_in(definition)
                if type_name.startswith(CUSTOM_PREFIX)
            ],
            ids={
                key: [slot.guid or "" for slot in slots]
                for key, slots in slots_by_fingerprint(definition).items()
            },
            findings=[
                _shown_finding(workflow, each, shown)
                for each in findings_in(definition)
                if not (each.code == NEEDS_GLOBAL and each.subject.lower() in self._filled)
            ],
        )

    def _unknown_names(self, definition: Json) -> Iterator[Problem]:
        for slot in slots_in(definition):
            name = to_text(slot.value).strip() if slot.kind in self._name_checks else ""
            if name and not has_template(name) and not self._name_checks[slot.kind](name):
                place = place_of(definition, slot.path)
                message = f"there is no {slot.kind} '{shorten(name)}' here"
                yield Problem(Level.WARNING, f"unknown-{slot.kind}", message, place.node, field=place.field)

    @cached_property
    def _name_checks(self) -> dict[str, Callable[[str], bool]]:
        by_name = (kind for kind in all_kinds() if kind.by_name)
        return {kind.name: kind.name_check(self._rights.visible(kind.model)) for kind in by_name}
