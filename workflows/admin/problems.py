"""Validation problems as text for a page."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from django.utils.html import format_html

from nodepilot.core.fields import storable
from workflows.definition.labels import WITHIN, field_label
from workflows.definition.problems import Problem, shorten
from workflows.definition.slots import nodes_in
from workflows.definition.values import Json, to_text
from workflows.portability.places import place_of

_IN_BODY = re.compile(r"(?:data\.)?(config\.inline\.nodes\[\d+\])\.?(.*)", re.DOTALL)


def listed(
    problems: Sequence[Problem], most: int = 100, line: Callable[[Problem], str] | None = None
) -> list[str]:
    """Each line begins with the problem's place: by default with the ids and keys that the JSON has."""
    lines = [line(problem) if line else storable(str(problem)) for problem in problems[:most]]
    return [*lines, f"… and {len(problems) - most:,} more"] if len(problems) > most else lines


@dataclass(frozen=True)
class _Step:
    path: str
    label: str
    type: str
    outermost_id: str
    """Its own, or that of the loop which holds it."""


@dataclass(frozen=True)
class Places:
    """Says where a problem is by the labels that the designer shows."""

    definition: Json
    designer_url: str = ""
    """Empty if the workflow is not stored yet."""
    mask: Callable[[str], str] = str

    def line(self, problem: Problem) -> str:
        if ends := self._ends.get(problem.edge or ""):
            name = "Edge from '{}' to '{}'".format(*map(self._name, ends))
            return self._line(ends[1], name, field_label(problem.field or "", ""), problem.message)
        if not (step := self._by_id.get(problem.node or "")):
            return storable(str(problem))
        name, field, message = step.label, problem.field or "", problem.message
        # What is wrong in a loop's body is reported on the loop, with the way in as its field.
        while (way := _IN_BODY.fullmatch(field)) and (path := f"{step.path}.{way[1]}.data") in self._by_path:
            step, field = self._by_path[path], way[2]
            name, message = name + WITHIN + step.label, re.sub(r" \(in node '[^']*'\)$", "", message)
        return self._line(step.outermost_id, name, field_label(field, step.type), message)

    def field(self, node_id: str, path: str) -> str:
        return field_label(path, self._by_id[node_id].type if node_id in self._by_id else "")

    def _line(self, node_id: str, name: str, field: str, message: str) -> str:
        rest = storable(f"{field and WITHIN}{shorten(field)}: {message}")
        if not self.designer_url:
            return format_html("<strong>{}</strong>{}", name, rest)
        url = f"{self.designer_url}?node={quote(storable(node_id), safe='')}"
        return format_html('<a href="{}">{}</a>{}', url, name, rest)

    def _name(self, node_id: str) -> str:
        return self._by_id[node_id].label if node_id in self._by_id else self._shown(node_id)

    def _shown(self, text: str) -> str:
        return storable(shorten(self.mask(text)))

    @cached_property
    def _by_id(self) -> dict[str, _Step]:
        """A step in a loop's body is `loop/step`."""
        steps = {}
        for path, type_name, _ in nodes_in(self.definition):
            place, outermost = place_of(self.definition, path), place_of(self.definition, path[:3])
            steps[place.node] = _Step(place.path, self._shown(place.label), type_name, outermost.node)
        return steps

    @cached_property
    def _by_path(self) -> dict[str, _Step]:
        return {step.path: step for step in self._by_id.values()}

    @cached_property
    def _ends(self) -> dict[str, tuple[str, str]]:
        return {
            to_text(edge.get("id")): (to_text(edge.get("source")), to_text(edge.get("target")))
            for edge in self.definition.get("edges") or ()
        }
