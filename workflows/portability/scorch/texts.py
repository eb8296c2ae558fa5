"""Turns SCOrch's texts into templates. What a template cannot say is left to a transform step."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from workflows.definition.findings import NEEDS_GLOBAL, NOT_IMPORTED
from workflows.definition.graph import Graph
from workflows.definition.problems import shorten
from workflows.definition.templates import scan
from workflows.portability.scorch.contents import Contents, Signature, Variable
from workflows.portability.scorch.elements import Unreadable
from workflows.portability.scorch.flow import Flow
from workflows.portability.scorch.markers import ENCRYPTED, Call, Marker, Piece, pieces_of
from workflows.portability.scorch.steps import Field, Step

_NO_STEPS = Graph([], [])
# Elsewhere a gap could turn a path into its parent, or a query's filter into none.
_TAKES_GAPS = ("runScript", "startWorkflow", "returnData", "log")


@dataclass(frozen=True)
class Scope:
    """All that the texts of one runbook can refer to."""

    contents: Contents
    signature: Signature
    steps: Mapping[str, Step]
    flow: Flow


@dataclass(frozen=True)
class Value:
    template: str | None
    """None if only a transform can produce it."""
    jsonata: str | None
    """None for a secret, which no transform is given."""


@dataclass
class Texts:
    """For one reader: an activity, or a link into it. Findings go to that activity."""

    scope: Scope
    reader: Step
    helper_id: str
    """The id of the transform step, should one be needed."""
    after: Step | None = None
    """For a link: its source."""
    computed: dict[str, str] = field(default_factory=dict)
    """The names of the transform's values, by expression."""
    gaps: list[str] = field(default_factory=list)
    """Why some values have no counterpart."""

    def template(self, text: str, *, raw: bool = False) -> str:
        """`raw` is for text with a syntax, in which we would escape values. SCOrch never does."""
        return "".join(
            written.removesuffix("}}") + " | raw}}" if raw and is_value else written
            for written, is_value in self.spans(text)
        )

    def spans(self, text: str) -> list[tuple[str, bool]]:
        """The template in parts, and whether each stands for a value."""
        spans = []
        for piece in pieces_of(text):
            if isinstance(piece, str):
                spans += self._literal(piece)
            else:
                value = self._whole(piece)
                written = self.compute(value.jsonata or '""') if value.template is None else value.template
                spans.append((written, bool(written) and not written.startswith(NOT_IMPORTED)))
        return spans

    def jsonata(self, text: str) -> str:
        known = len(self.gaps)
        expression = self._joined(pieces_of(text))
        if self.gaps[known:]:
            raise Unreadable(self.gaps[known])
        return expression

    def compute(self, expression: str) -> str:
        """The template that reads its result."""
        name = self.computed.setdefault(expression, f"value{len(self.computed) + 1}")
        return f"{{{{{self.helper_id}.json.{name}}}}}"

    @property
    def expression(self) -> str:
        rows = (f'  "{name}": {expression}' for expression, name in self.computed.items())
        return "{\n" + ",\n".join(rows) + "\n}"

    def source_of(self, step_id: str) -> Step:
        """Raises Unreadable unless that activity comes before the reader."""
        source = self.scope.steps.get(step_id)
        if source is None:
            raise Unreadable("it reads an activity that is not in the runbook")
        if source is not self.after and not self.scope.flow.comes_before(source, self.after or self.reader):
            raise Unreadable(f"it reads '{shorten(source.label)}', which does not come before it")
        return source

    def field_of(self, source: Step, name: str) -> Field:
        found = Field() if name == "ErrorSummary.Text" else source.fields(name)
        if found is None:
            what = f"'{shorten(name)}' of '{shorten(source.label)}'"
            raise Unreadable(f"it reads {what}, which has no counterpart here")
        return found

    def _literal(self, text: str) -> list[tuple[str, bool]]:
        """Text that we would take for a template has to arrive as a value."""
        spans, done = [], 0
        for found in scan(text, _NO_STEPS):
            spans += [(text[done : found.start], False), (self.compute(quoted(found.written)), True)]
            done = found.end
        return [*spans, (text[done:], False)]

    def _joined(self, pieces: Iterable[Piece]) -> str:
        parts = [quoted(each) if isinstance(each, str) else self._value(each).jsonata for each in pieces]
        if None in parts:
            raise Unreadable("it computes with an encrypted value, and a transform step cannot read secrets")
        return f"({' & '.join(map(str, parts))})" if len(parts) > 1 else "".join(map(str, parts)) or '""'

    def _whole(self, piece: Marker | Call) -> Value:
        """A gap in a function's argument must show in the reader, not in its transform."""
        known = len(self.gaps)
        value = self._value(piece)
        if isinstance(piece, Call) and self.gaps[known:]:
            return self._gap(f"a call of {piece.name}", self.gaps.pop())
        return value

    def _value(self, piece: Marker | Call) -> Value:
        if isinstance(piece, Call):
            return Value(None, piece.as_jsonata([self._joined(each) for each in piece.arguments]))
        if piece.kind in ENCRYPTED:
            return self._global(self._secret(piece))
        if piece.kind != "Vb":
            return self._published(piece)
        if variable := self.scope.contents.variables.get(piece.id):
            return self._global(variable)
        return self._gap(
            f"variable {piece.id}", f"it reads the variable {piece.id}, which is not in the file"
        )

    def _published(self, marker: Marker) -> Value:
        source = self.scope.steps.get(marker.id)
        if marker.field == "Policy.Name":
            return Value("{{run.workflow}}", "run.workflow")
        is_input = source and source.type == "manualTrigger" and marker.field.startswith("{")
        is_stale = source is None or (is_input and source.fields(marker.field) is None)
        if is_stale and self.reader.type in _TAKES_GAPS and not self.after:
            what = "an input" if source else f"'{shorten(marker.field)}' of an activity"
            self.reader.note(
                f"reads {what} that was deleted in SCOrch. That has no value, so it is empty text"
            )
            return Value("", '""')
        try:
            source = self.source_of(marker.id)
            found = self.field_of(source, marker.field)
        except Unreadable as why:
            return self._gap(f"{marker.field} of {source.label if source else marker.id}", str(why))
        template = f"{{{{{source.id}.{f'param.{found.param}' if found.param else 'error'}}}}}"
        path = f"{_name(source.id)}.{f'param.{_name(found.param)}' if found.param else 'error'}"
        # In SCOrch, what was not published is empty. Here it would fail the step.
        jsonata = f'({path} & "")'
        for ours, theirs in found.spellings:
            jsonata = f"$replace({jsonata}, /^{ours}$/, {quoted(theirs)})"
        flow, reader = self.scope.flow, self.after or self.reader
        is_only_source = [link.source for link in flow.incoming[reader]] == [source]
        is_there = flow.has_succeeded(source, reader) or (is_only_source and not found.param)
        return Value(template if is_there and found.is_certain and not found.spellings else None, jsonata)

    def _gap(self, what: str, why: str) -> Value:
        self.gaps.append(why)
        text = f"{NOT_IMPORTED}{re.sub(r'[^A-Za-z0-9 ._-]', '', shorten(what))}›"
        return Value(text, quoted(text))

    def _secret(self, marker: Marker) -> Variable:
        contents, runbook = self.scope.contents, self.scope.signature
        key = f"{runbook.id} {marker.body}"
        if key not in contents.variables:
            description = f"An encrypted value in '{self.reader.label}' of the runbook '{runbook.name}'."
            written = f"{runbook.name[:35]} {self.reader.label[:35]} secret"
            contents.add_variable(key, written, description).is_secret = True
        return contents.variables[key]

    def _global(self, variable: Variable) -> Value:
        name = variable.name
        if variable.is_secret:
            message = f"reads the secret '{name}', which SCOrch had encrypted. Enter its value in the globals"
            self.reader.find(NEEDS_GLOBAL, message, name)
        elif variable.is_computed:
            message = f"reads the global '{name}', which SCOrch works out in each run. Here it is fixed text"
            self.reader.find("computed-global", message, name)
        jsonata = None if variable.is_secret else f'(globals.{_name(name)} & "")'
        return Value(f"{{{{globals.{name}}}}}", jsonata)


def quoted(text: str) -> str:
    """As a JSONata string that holds no template."""
    return json.dumps(text, ensure_ascii=False).replace("{{", r"{\u007b")


def _name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
    return (
        name
        if is_plain and name not in ("true", "false", "null", "and", "or", "in", "function")
        else f"`{name}`"
    )
