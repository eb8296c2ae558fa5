"""Evaluates conditions. They are true, false or unknown (None), and only true opens an edge."""

from collections.abc import Callable, Iterator

from workflows.definition.bus import DataBus, Miss
from workflows.definition.conditions import Comparison, Condition, DottedName, InvalidCondition, Not
from workflows.definition.graph import Node
from workflows.definition.operators import BINARY, ORDERINGS, UNARY, NoOrder
from workflows.definition.patterns import PatternError
from workflows.definition.problems import shorten
from workflows.definition.templates import Reference, TemplateError, references, scan, strings_in
from workflows.definition.values import Json, compact

_MOST_DESCRIBED = 10
_HIDDEN = "***"
_VERDICTS = {True: "true", False: "false", None: "unknown"}

Mask = Callable[[Json, list[Reference]], Json]
"""A value as people may see it, given where it was read from."""


class Evaluation:
    """Remembers what it compared, so that it can say why."""

    def __init__(self, bus: DataBus, reader: Node | None, mask: Mask) -> None:
        self._bus, self._reader, self._mask = bus, reader, mask
        self._compared: list[tuple[Comparison, list[Json], bool | None]] = []

    def holds(self, condition: Condition) -> bool | None:
        """Raises InvalidCondition. A group ends at the child that settles it, so that can guard the next."""
        if isinstance(condition, Comparison):
            return self._compare(condition)
        if isinstance(condition, Not):
            value = self.holds(condition.child)
            return None if value is None else not value
        result: bool | None = not condition.deciding_value
        for child in condition.children:
            value = self.holds(child)
            if value is condition.deciding_value:
                return value
            if value is None:
                result = None
        return result

    def describe(self) -> str:
        """The comparisons that were made, with their masked values."""
        # The last ones settled it.
        parts = [self._in_words(*each) for each in self._compared[-_MOST_DESCRIBED:]]
        earlier = len(self._compared) - len(parts)
        return "; ".join([f"{earlier} earlier comparison(s)"] * bool(earlier) + parts)

    def _compare(self, comparison: Comparison) -> bool | None:
        values = [self._value(operand, comparison.place) for operand in comparison.operands]
        try:
            if any(isinstance(value, Miss) for value in values):
                verdict = None
            elif comparison.operator in UNARY:
                verdict = UNARY[comparison.operator](*values)
            else:
                verdict = BINARY[comparison.operator](*values)
        except NoOrder as error:
            message = f"{self._written_out(comparison, values)} has no answer, because {error}"
            raise InvalidCondition(comparison.place, message) from None
        except PatternError as error:
            raise InvalidCondition(comparison.place, str(error)) from None
        self._compared.append((comparison, values, verdict))
        return verdict

    def _value(self, operand: Json, place: str) -> Json:
        """The value, or a Miss for one that the run lacks. A mistake must not pass for that."""
        if isinstance(operand, Reference):
            found = self._bus.read(self._meant(operand), self._reader)
            if isinstance(found, Miss) and found.is_mistake:
                raise InvalidCondition(place, f"{shorten(operand, 200)} cannot be read: {found.why}")
            return found
        lacking = None
        for _, text in strings_in(operand, ""):
            for template in scan(text, self._bus.graph):
                found = self._bus.value_of(template, self._reader)
                if isinstance(found, Miss):
                    written = shorten(template.written, 200)
                    if found.is_mistake:
                        raise InvalidCondition(place, f"{written} cannot be read: {found.why}")
                    lacking = lacking or Miss(f"{written}: {found.why}")
        try:
            return lacking or self._bus.expand(operand, self._reader)
        except TemplateError as error:
            raise InvalidCondition(place, str(error)) from None

    def _meant(self, reference: Reference) -> Reference:
        if isinstance(reference, DottedName) and reference.whole:
            found = self._bus.read(reference.whole, self._reader)
            if not isinstance(found, Miss) or found.is_mistake:
                return reference.whole
        return reference

    def _in_words(self, comparison: Comparison, values: list[Json], verdict: bool | None) -> str:
        match comparison.operands, values:
            case [Reference(name=step, field="success")], [bool(succeeded)]:
                return f"{shorten(step)} {'succeeded' if succeeded else 'failed'}"
        return f"{self._written_out(comparison, values)} is {_VERDICTS[verdict]}"

    def _written_out(self, comparison: Comparison, values: list[Json]) -> str:
        masked = [
            value if isinstance(value, Miss) else self._mask(value, list(self._sources(operand)))
            for operand, value in zip(comparison.operands, values, strict=True)
        ]
        # What a secret is checked against is as good as that secret.
        if _HIDDEN in masked and comparison.operator not in ORDERINGS:
            masked = [value if isinstance(value, Miss) else _HIDDEN for value in masked]
        sides = []
        for operand, value in zip(comparison.operands, masked, strict=True):
            shown = f"no value: {value.why}" if isinstance(value, Miss) else shorten(compact(value), 200)
            if isinstance(operand, Reference):
                sides.append(f"{shorten(operand, 200)[2:].removesuffix('}}')} ({shown})")
            else:
                sides.append(f"({shown})" if isinstance(value, Miss) else shown)
        return " ".join([sides[0], comparison.operator, *sides[1:]])

    def _sources(self, operand: Json) -> Iterator[Reference]:
        if isinstance(operand, Reference):
            yield self._meant(operand)
        for _, text in strings_in(operand, ""):
            yield from (reference for _, reference in references(text, self._bus.graph))
