"""What a transform is given: the data bus as one JSON document, and calendars."""

import re

from executions.activities.contract import Failure, StepContext, StepError
from workflows.business_days import BusinessDays
from workflows.definition.problems import shorten
from workflows.definition.templates import RUN_FIELDS
from workflows.definition.values import MISSING, Json, StepResult, parse_or_missing
from workflows.models.calendar import Calendar

# Ways to reach a step without naming it: wildcards, the parent, a bare $ or $$, and the functions that
# work on the context when they get no object. A false alarm only costs time.
_MAY_ROAM = re.compile(
    r"[*%\\]|\$(?![\w$]|\.[\w`])|\$(?:keys|lookup|spread|each|sift|clone|eval|string(?!\(\s*[^\s)]))\b"
)


def document_for(expression: str, step: StepContext) -> dict[str, Json]:
    """Only the parts that the expression could read, since all of it is copied to another process."""
    roams = bool(_MAY_ROAM.search(expression))
    document: dict[str, Json] = {}
    if roams or "manual" in expression:
        document["manual"] = {name: _structured(text) for name, text in step.inputs.items()}
    if roams or "globals" in expression:
        # An expression could disguise a secret, so that masking would no longer find it.
        document["globals"] = {name: text for name, text in step.globals.items() if step.mask(text) == text}
    if roams or "run" in expression:
        found = {name: step.placeholders(f"{{{{run.{name}}}}}") for name in RUN_FIELDS}
        document["run"] = {name: values[0].value for name, values in found.items() if values}
    ancestors = step.ancestors()
    # As in templates, an id wins over an alias, and the first of two aliases over the second.
    named = [(node.alias, result) for node, result in reversed(ancestors) if node.alias]
    for name, result in [*named, *((node.id, result) for node, result in ancestors)]:
        if roams or name in expression:
            needs_all = roams or re.search(rf"(?<!\w){re.escape(name)}(?!\w|`?\.json\b)", expression)
            document[name] = _entry(result, only_json=not needs_all)
    return document


def calendar_called(name: str, step: StepContext) -> BusinessDays:
    days = step.query(lambda: Calendar.objects.business_days(name))
    if days is None:
        message = f"There is no calendar called '{shorten(name)}', nor is that a code such as AT or DE-BY."
        raise StepError(message, Failure.PERMANENT)
    return days


def _entry(result: StepResult, *, only_json: bool) -> dict[str, Json]:
    entry = {} if result.json is MISSING else {"json": result.json}
    if only_json:
        return entry
    return entry | {
        "output": result.output,
        "error": result.error,
        "success": result.success,
        "param": result.params,
    }


def _structured(text: str) -> Json:
    """An object or a list is read, so that `manual.item.id` works. Other inputs stay text, as 007 must."""
    parsed = parse_or_missing(text) if text.lstrip().startswith(("{", "[")) else MISSING
    return text if parsed is MISSING else parsed
