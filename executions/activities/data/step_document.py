"""What a transform is given: the data bus as one JSON document."""

import re
from collections.abc import Mapping, Sequence

from executions.activities.contract import StepContext
from executions.connectors.queries.jsonata_reads import Read
from workflows.definition.bus import Miss
from workflows.definition.graph import Graph
from workflows.definition.problems import shorten
from workflows.definition.references import suggestion
from workflows.definition.templates import RUN_FIELDS, STEP_FIELDS, Reference, TemplateError
from workflows.definition.values import (
    MISSING,
    WITHHELD_ITEMS,
    WITHHELD_OUTPUT,
    Json,
    StepResult,
    parse_or_missing,
)

# Ways to reach a step without naming it: wildcards, the parent, a bare $ or $$, and the functions that
# work on the context when they get no object. A false alarm only costs time.
_MAY_ROAM = re.compile(
    r"[*%\\]|\$(?![\w$]|\.[\w`])|\$(?:keys|lookup|spread|each|sift|clone|eval|string(?!\(\s*[^\s)]))\b"
)
_WITHHELD_AS = {"items": WITHHELD_ITEMS, "output": WITHHELD_OUTPUT, "json": WITHHELD_OUTPUT}


def document_for(expression: str, reads: Sequence[Read], step: StepContext) -> dict[str, Json]:
    """Only the parts that the expression could read, since all of it is copied to another process."""
    roams = bool(_MAY_ROAM.search(expression))
    document: dict[str, Json] = {}
    if roams or "manual" in expression:
        opened = opened_inputs(reads)
        document["manual"] = {
            name: _structured(value) if name in opened else value for name, value in step.inputs.items()
        }
    if roams or "globals" in expression:
        # An expression could disguise a secret, so that masking would no longer find it.
        document["globals"] = dict(step.plain_globals)
    if roams or "run" in expression:
        found = {name: step.placeholders(f"{{{{run.{name}}}}}") for name in RUN_FIELDS}
        document["run"] = {name: values[0].value for name, values in found.items() if values}
    for name, result in _results_by_name(step).items():
        if roams or name in expression:
            needs_all = roams or re.search(rf"(?<!\w){re.escape(name)}(?!\w|`?\.json\b)", expression)
            document[name] = _entry(result, only_json=not needs_all)
    return document


def refusals_for(
    reads: Sequence[Read], document: Mapping[str, Json], step: StepContext
) -> dict[Reference | None, str]:
    """Why a name has no value, where JSONata would pass over it in silence."""
    results, refusals = _results_by_name(step), dict[Reference | None, str]()
    for reference, read in {read.reference: read for read in reads}.items():
        if reference is None:
            continue
        if reference.source == "step":
            miss = _miss_in_step(reference, results, step.graph)
        else:
            miss = _miss_in(document.get(reference.source, {}), reference, step)
        if miss and (miss.is_mistake or not read.is_tested):
            shown = str(reference)[2:-2].removesuffix(".success")
            advice = "" if miss.is_mistake else " If it may be missing, give it a default with ??."
            refusals[reference] = (
                f"The expression reads {shorten(shown)}, but {miss.why.rstrip('.?')}.{advice}"
            )
    return refusals


def _miss_in(known: Mapping[str, Json], reference: Reference, step: StepContext) -> Miss | None:
    if reference.name in known:
        return None
    if reference.source == "run":
        return Miss(f"a run has only {', '.join(RUN_FIELDS)}", is_mistake=True)
    if reference.source == "manual":
        return Miss(f"the run has no such input{suggestion(reference.name, known)}")
    if reference.name in step.globals:
        return Miss("that global is secret, and an expression could disguise it", is_mistake=True)
    try:
        # With a default, a template fails only for a global that exists and is withheld.
        step.placeholders(f"{str(reference)[:-2]} ?? null}}}}")
    except TemplateError as error:
        return Miss(f"that global cannot be read. {error}", is_mistake=True)
    return Miss(f"there is no such global{suggestion(reference.name, known)}")


def _miss_in_step(reference: Reference, results: Mapping[str, StepResult], graph: Graph) -> Miss | None:
    name, field = reference.name, reference.field
    if not _is_exactly_named(name, graph):
        return Miss(f"there is no such step{suggestion(name, results)}", is_mistake=True)
    if field not in STEP_FIELDS:
        return Miss(f"a step has only {', '.join(STEP_FIELDS)}", is_mistake=True)
    if (result := results.get(name)) is None:
        return None  # It was skipped. An expression after a join may read either branch.
    key = str(reference.path[0]) if field == "param" else _WITHHELD_AS.get(field, "")
    if key in result.withheld:
        return Miss(result.withheld[key], is_mistake=True)
    if field == "param":
        return (
            None if key in result.params else Miss(f"there is no such param{suggestion(key, result.params)}")
        )
    if getattr(result, field) is MISSING:
        return Miss("that step's output is not JSON" if field == "json" else "that step has no items")
    return None


def _results_by_name(step: StepContext) -> dict[str, StepResult]:
    """As in templates, an id wins over an alias, and the first of two aliases over the second."""
    ancestors = step.ancestors()
    aliases = {node.alias: result for node, result in reversed(ancestors) if node.alias}
    return aliases | {node.id: result for node, result in ancestors}


def _is_exactly_named(name: str, graph: Graph) -> bool:
    is_here = any(name in (node.id, node.alias) for node in graph.named(name))
    return is_here or (graph.around is not None and _is_exactly_named(name, graph.around[0]))


def _entry(result: StepResult, *, only_json: bool) -> dict[str, Json]:
    entry = {"json": result.json}
    if not only_json:
        entry |= {
            "output": result.output,
            "error": result.error,
            "success": result.success,
            "param": result.params,
            "items": result.items,
        }
    return {
        field: value
        for field, value in entry.items()
        if value is not MISSING and _WITHHELD_AS.get(field) not in result.withheld
    }


def opened_inputs(reads: Sequence[Read]) -> set[str]:
    """The inputs that are used as a list or an object."""
    of_inputs = (read for read in reads if read.names[0] == "manual")
    return {read.names[1] for read in of_inputs if len(read.names) + read.looks_inside > 2}


def _structured(value: Json) -> Json:
    """As in a template, text that holds a list or an object is read where something looks inside it."""
    is_json = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    parsed = parse_or_missing(value) if is_json else MISSING
    return value if parsed is MISSING else parsed
