"""Where a name is written, down to the character, so that it can be respelled."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from workflows.definition.conditions import DottedName, written_comparisons
from workflows.definition.graph import Graph
from workflows.definition.templates import Path, Reference, Template, name_spans, path_text, references
from workflows.definition.values import Json, to_text

Kind = Literal["step", "input", "param", "case", "variable"]
Spelling = Callable[[str], str | None]
"""How another name is written in a mention's place. None if it cannot stand there."""

CASE_PARAM = "case"
_EQUALITIES = ("==", "!=", "is")
_QUOTED = re.compile(r"""'([^'\n]*)'|"([^"\n]*)\"""")
_COMPARED = re.compile(r"""[}'"`\]\s]*(?:!?=|-[ci]?(?:eq|ne))\s*(?:'([^'\n]*)'|"([^"\n]*)")""")


def as_it_is(name: str) -> str:
    return name


def as_word(name: str) -> str | None:
    return name if re.fullmatch(r"[\w-]+", name) else None


def never(name: str) -> None:
    return None


@dataclass(frozen=True)
class Mention:
    kind: Kind
    """A `variable` is a script's short name: an input, or a param of any earlier step."""
    name: str
    """Empty for a condition that depends on how all cases are spelled."""
    span: tuple[int, int] = (0, 0)
    spell: Spelling = never
    step: str = ""
    """Whose param or case it is. Empty for the reader's own param, and for the case in a short name."""
    path: Path = ()
    """The way to the text."""
    is_in_key: bool = False
    """The text is the last key of `path`."""
    is_validated: bool = True
    """Publishing is refused if it names a step that is not there."""

    def below(self, *path: str | int) -> "Mention":
        return replace(self, path=(*path, *self.path))


def in_templates(value: Json, graph: Graph) -> Iterator[Mention]:
    """At any depth, and in keys."""
    if isinstance(value, str) and "{{" in value:
        found = [each for pair in references(value, graph) for each in _in_template(value, *pair)]
        yield from (*found, *cases_in_code(value, found))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from (replace(each, path=(key,), is_in_key=True) for each in in_templates(key, graph))
            yield from (each.below(key) for each in in_templates(item, graph))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from (each.below(index) for each in in_templates(item, graph))


def _in_template(text: str, template: Template, reference: Reference) -> Iterator[Mention]:
    spans = name_spans(text, template)
    if reference.source == "manual":
        yield Mention("input", reference.name, spans[1], _as_key)
    elif reference.source == "step":
        yield Mention("step", reference.name, spans[0], as_word)
        if name := _param_of(reference):
            yield Mention("param", name, spans[2], _as_key, reference.name)


def _as_key(name: str) -> str:
    return path_text((name,))


def _param_of(reference: Reference) -> str:
    """A manual trigger's `json` holds its params too."""
    is_keyed = reference.field in ("param", "json") and reference.path
    return reference.path[0] if is_keyed and isinstance(reference.path[0], str) else ""


def cases_in_code(text: str, found: list[Mention]) -> Iterator[Mention]:
    """In code that reads a decision's case, any quoted text may be one. Only a comparison surely is."""
    readers = [each for each in found if each.kind in ("param", "variable") and each.name == CASE_PARAM]
    compared = set()
    for reader in readers:
        if literal := _COMPARED.match(text, reader.span[1]):
            group = literal.lastindex or 0
            compared.add(literal.span(group))
            yield Mention("case", literal[group], literal.span(group), _in_quotes, reader.step)
    for step in dict.fromkeys(reader.step for reader in readers):
        for literal in _QUOTED.finditer(text):
            group = literal.lastindex or 0
            if literal[group] and literal.span(group) not in compared:
                yield Mention("case", literal[group], step=step)


def _in_quotes(name: str) -> str | None:
    return name if re.fullmatch(r"[\w .-]+", name) else None


def in_shortcut(written: Json) -> Iterator[Mention]:
    """An edge's `STEP.success` or `STEP.failed`."""
    if isinstance(written, str) and (step := written.strip().rpartition(".")[0]):
        start = written.index(step)
        yield Mention("step", step, (start, start + len(step)), as_it_is)


def in_condition(tree: Json, graph: Graph) -> Iterator[Mention]:
    """Those outside templates. The condition may be unfinished."""
    for path, written, operands in written_comparisons(tree):
        for side, operand in operands.items():
            if isinstance(operand, Reference):
                yield from (each.below(*path, side) for each in _in_operand(written[side], operand))
            other = "left" if side == "right" else "right"
            literal, step = operands.get(other), _decision_read_by(operand, graph)
            if (
                not step
                or literal in (None, "")
                or isinstance(literal, Reference)
                or "{{" in to_text(literal)
            ):
                continue
            if to_text(written.get("op")).lower() in _EQUALITIES:
                name = to_text(literal)
                yield Mention("case", name, (0, len(name)), as_it_is, step, (*path, other, "value"))
            else:
                yield Mention("case", "", step=step, path=path)


def _in_operand(written: dict[str, Json], reference: Reference) -> Iterator[Mention]:
    def named(kind: Kind, name: str, key: str, step: str = "") -> Iterator[Mention]:
        if isinstance(reference, DottedName):
            yield Mention(kind, written[key], (0, len(written[key])), as_it_is, step, (key,))
        if isinstance(text := written.get(key), str) and text.startswith(name):
            yield Mention(kind, name, (0, len(name)), as_it_is if text == name else as_word, step, (key,))
        else:
            yield Mention(kind, name, step=step, path=(key,))

    if reference.source == "manual":
        yield from named("input", reference.name, "name")
    elif reference.source == "step":
        yield Mention("step", reference.name, (0, len(reference.name)), as_it_is, path=("stepId",))
        if name := _param_of(reference):
            yield from named(
                "param", name, "paramName" if reference.field == "param" else "path", reference.name
            )


def _decision_read_by(operand: Reference | Json, graph: Graph) -> str:
    if isinstance(operand, str):
        operand = next((read for each, read in references(operand, graph) if each.written == operand), None)
    if not isinstance(operand, Reference) or operand.field != "param":
        return ""
    return operand.name if [str(part).casefold() for part in operand.path] == [CASE_PARAM] else ""
