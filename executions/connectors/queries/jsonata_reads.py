"""What an expression reads of the data bus, as far as its text tells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from workflows.definition.templates import Reference

# What they are given stays text, even if it looks like JSON.
_TAKING_TEXT = frozenset(
    """base64decode base64encode boolean contains decodeUrl decodeUrlComponent encodeUrl encodeUrlComponent
    error exists length lowercase match not number pad replace split string substring substringAfter
    substringBefore trim type uppercase""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Read:
    names: tuple[str, ...]
    """The keys from the top of the document. For a variable, its name with the `$`."""
    looks_inside: bool = False
    """The value is used as a list or an object."""
    is_tested: bool = False
    """The expression provides for its absence."""

    @property
    def reference(self) -> Reference | None:
        """Down to the input, global or param. A step that is read whole counts as its `success`."""
        head, *rest = self.names
        if head in ("manual", "globals", "run"):
            return Reference(head, rest[0]) if rest else None  # type: ignore[arg-type]
        if not rest or rest == ["param"]:
            return Reference("step", head, "success")
        return Reference("step", head, rest[0], (rest[1],) if rest[0] == "param" else ())

    @property
    def is_a_single_value(self) -> bool:
        if self.names[0] == "manual":
            return len(self.names) == 2
        return len(self.names) == 3 and self.names[1] == "param"


def reads_in(tree: Any) -> dict[Any, Read]:
    """By the path that reads."""
    walk = _Walk()
    walk.visit(tree, at_top=True)
    opened = {read.names[0] for read in walk.reads.values() if read.looks_inside}
    for variable, value in reversed(walk.bound):
        if variable in opened and value in walk.reads:
            walk.reads[value] = replace(walk.reads[value], looks_inside=True)
            opened.add(walk.reads[value].names[0])
    reads = {path: read for path, read in walk.reads.items() if not read.names[0].startswith("$")}
    tested = {reads[path].reference for path in walk.tested if path in reads}
    return {path: replace(read, is_tested=read.reference in tested) for path, read in reads.items()}


def single_values_in(tree: Any) -> set[Any]:
    """The paths that read a whole input or param, and the variables that stand for one."""
    walk = _Walk()
    walk.visit(tree, at_top=True)
    found = {path for path, read in walk.reads.items() if read.is_a_single_value}
    for variable, value in walk.bound:
        if value in found:
            found |= {use for use, read in walk.reads.items() if read.names == (variable,)}
    return found


class _Walk:
    def __init__(self) -> None:
        self.reads: dict[Any, Read] = {}
        self.bound: list[tuple[str, Any]] = []
        self.tested: list[Any] = []

    def visit(self, node: Any, *, at_top: bool, opened: bool = False) -> None:
        """`at_top` means that the context is the whole document."""
        opened = opened or bool(node.predicate or node.group)
        if node.type == "path":
            self._visit_path(node, at_top, opened)
        elif node.type == "variable":
            self.reads[node] = Read((f"${node.value}",), opened)
        elif node.type == "bind":
            self.bound.append((f"${node.lhs.value}", node.rhs))
        elif node.type == "function" and node.procedure.value == "exists":
            self.tested += node.arguments
        elif (
            node.type == "binary" and node.value == "&" and (node.rhs.type, node.rhs.value) == ("string", "")
        ):
            self.tested.append(node.lhs)  # JSONata's usual way to say "empty text if it is missing".
        for child, opens in _operands(node, opened):
            self.visit(child, at_top=at_top, opened=opens)
        for child in _with_another_context(node):
            self.visit(child, at_top=False, opened=node.type == "transform")
        # `a ?: b` is parsed as `a ? a : b`.
        if node.type == "condition" and (tested := self.reads.get(node.condition)):
            then = self.reads.get(node.then)
            self.tested += [node.condition] if then and then.names == tested.names else []

    def _visit_path(self, path: Any, at_top: bool, opened: bool) -> None:
        first, steps = path.steps[0], path.steps
        is_top = first.type == "variable" and (first.value == "$" or (at_top and not first.value))
        if is_top and not (first.stages or first.predicate):
            steps = steps[1:]
        elif not at_top:
            steps = []
        names = []
        for step in steps:
            if step.type != "name":
                break
            names.append(str(step.value))
            if step.stages or step.focus or step.index:
                opened = True
                break
        if names:
            self.reads[path] = Read(
                tuple(names), opened or len(names) < len(steps) or path.keep_singleton_array
            )
        for step in path.steps:
            self.visit(step, at_top=at_top, opened=step is first and len(path.steps) > 1)
            at_top = at_top and bool(step.focus)


def _operands(node: Any, opened: bool) -> Iterator[tuple[Any, bool]]:
    """Those in the node's own context, each with whether it is used as a list or an object."""
    if node.type in ("function", "partial"):
        yield from ((each, node.procedure.value not in _TAKING_TEXT) for each in node.arguments)
        yield from [(node.procedure, False)] if node.procedure.type != "path" else []
    elif node.type == "apply":
        called = node.rhs.procedure if node.rhs.type == "function" else node.rhs
        yield from ((node.lhs, called.value not in _TAKING_TEXT), (node.rhs, False))
    elif node.type in ("binary", "bind"):
        yield from ((node.lhs, False), (node.rhs, node.value == "in"))
    elif node.type == "condition":
        yield node.condition, False
        yield from ((each, opened) for each in (node.then, node._else) if each)
    elif node.type == "block":
        yield from ((each, opened and each is node.expressions[-1]) for each in node.expressions)
    elif node.type == "unary":
        yield from ((each, len(node.expressions) == 1) for each in node.expressions or ())
        yield from ((each, False) for pair in node.lhs_object or () for each in pair)
        yield from [(node.expression, False)] if node.expression else []
    elif node.type == "lambda":
        yield node.body, False


def _with_another_context(node: Any) -> Iterator[Any]:
    yield from (each.expr for each in (*(node.predicate or ()), *(node.stages or ())) if each.expr)
    yield from (each for pair in (node.group.lhs_object if node.group else ()) for each in pair)
    yield from (term.expression for term in node.terms or ())
    yield from filter(None, (node.pattern, node.update, node.delete))
