"""Settings that are written as text and parsed once their templates are filled in.

A value must stay a value there: it may not add a header or a parameter of its own.
"""

import re

from executions.activities.contract import Failure, StepContext, StepError
from workflows.definition.templates import Placeholder
from workflows.definition.values import MISSING, parse_or_missing

_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_QUOTE_OR_ESCAPE = re.compile(r'\\.|"')


def require_values_stay_values(step: StepContext, key: str) -> None:
    """For a setting that is the text of a JSON object, or lines."""
    text = step.node.config.get(key)
    if not isinstance(text, str):
        return
    breaks_out = _breaks_out_of_json if _JSON_OBJECT.match(text) else _breaks_out_of_line
    for found in step.placeholders(text):
        if breaks_out(text, found):
            raise StepError(
                f"config.{key}: the value of {text[found.start : found.end]} has a line break or quote that "
                f"would add to the {key}, so the step is refused. Write them as an object.",
                Failure.PERMANENT,
            )


def _breaks_out_of_json(text: str, found: Placeholder) -> bool:
    is_quoted = _QUOTE_OR_ESCAPE.findall(text, 0, found.start).count('"') % 2
    return parse_or_missing(f'"{found.text}"' if is_quoted else found.text) is MISSING


def _breaks_out_of_line(text: str, found: Placeholder) -> bool:
    """A template on a line of its own is meant to bring whole lines."""
    before, after = (
        text[: found.start].rpartition("\n")[2].strip(),
        text[found.end :].partition("\n")[0].strip(),
    )
    # A script's output often ends in a line break.
    return bool(before or after) and "\n" in (found.text if after else found.text.rstrip())
