"""What a rehearsal showed, and the same as text and JUnit XML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from xml.etree import ElementTree

from workflows.definition.values import Json, to_text

_NOT_IN_XML = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class RehearsedStep:
    place: str
    label: str
    statuses: Sequence[str]
    """One for each time that its graph ran. None at all if it is in a loop that had no item."""
    detail: str
    """Its error, or why it did not run."""

    @property
    def was_reached(self) -> bool:
        return any(status != "Skipped" for status in self.statuses)


@dataclass(frozen=True)
class Rehearsal:
    name: str
    outcome: str = ""
    message: str = ""
    ends_at: Sequence[str] = ()
    """The labels of the steps that ran and after which nothing did."""
    steps: Sequence[RehearsedStep] = ()
    return_data: Json = None
    broken_templates: Sequence[str] = ()
    unmet: Sequence[str] = ()
    not_run: str = ""
    """Why it was left out."""
    effects: Mapping[str, Sequence[dict[str, str]]] = field(default_factory=dict)
    """Of each call of the outside steps. Secrets that are written into a step are not masked."""

    @property
    def faults(self) -> list[str]:
        return [*self.broken_templates, *self.unmet]

    @property
    def passed(self) -> bool:
        return not (self.faults or self.not_run)

    @property
    def never_reached(self) -> list[RehearsedStep]:
        return [step for step in self.steps if not step.was_reached]

    @property
    def places_never_reached(self) -> list[str]:
        return [step.place for step in self.never_reached]

    @property
    def return_texts(self) -> Json:
        return self.return_data and {key: to_text(value) for key, value in self.return_data.items()}

    def lines(self) -> Iterator[str]:
        if self.not_run:
            yield self.not_run
        elif self.outcome:
            yield f"The run ends {self.outcome}{' after ' if self.ends_at else ''}{', '.join(self.ends_at)}."
        if self.message:
            yield self.message
        if self.never_reached:
            yield f"Never reached: {', '.join(step.label for step in self.never_reached)}"
        yield from self.faults


@dataclass
class Report:
    workflow: str
    rehearsals: list[Rehearsal] = field(default_factory=list)
    made_up: list[str] = field(default_factory=list)
    """The inputs and globals that the automatic scenarios had to invent."""

    @property
    def failed(self) -> int:
        return sum(bool(each.faults) for each in self.rehearsals)

    @property
    def left_out(self) -> int:
        return sum(bool(each.not_run) for each in self.rehearsals)

    def as_junit(self) -> bytes:
        counts = {
            "tests": len(self.rehearsals),
            "failures": self.failed,
            "skipped": self.left_out,
            "errors": 0,
        }
        numbers = {name: str(count) for name, count in counts.items()}
        root = ElementTree.Element("testsuites", numbers)
        suite = ElementTree.SubElement(root, "testsuite", numbers, name=_xml(self.workflow))
        for each in self.rehearsals:
            case = ElementTree.SubElement(
                suite, "testcase", classname=_xml(self.workflow), name=_xml(each.name)
            )
            if each.not_run:
                ElementTree.SubElement(case, "skipped", message=_xml(each.not_run))
            elif each.faults:
                failure = ElementTree.SubElement(case, "failure", message=_xml(each.faults[0]))
                failure.text = _xml("\n".join(each.faults))
            ElementTree.SubElement(case, "system-out").text = _xml("\n".join(each.lines()))
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
