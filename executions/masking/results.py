"""The secrets that a step's result brings into a run, and the result as people may see it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from executions.masking.named import named_secrets
from nodepilot.core.redaction import MASK, Redactor
from workflows.definition.graph import Graph
from workflows.definition.sensitive import Sensitive, is_secret_by_place, paths_of
from workflows.definition.templates import Path, references
from workflows.definition.values import MISSING, Json, StepResult, compact, parse_or_missing, to_text

# A list or object is full of such values as 0 and "a", and masking those would garble the whole run.
_SHORTEST_PART = 3
_LONGEST_PIECE = 2000


def secrets_of(result: StepResult, sensitive: Sensitive, output_types: Mapping[str, str]) -> list[str]:
    """`output_types` are those of the params that every step of its type has."""
    secrets = named_secrets(result.output, result.error, result.params, result.data, result.items)
    if not sensitive:
        return secrets
    fields = _fields(result) | {"json": result.json}
    # Such as an exit code, which says how the step went and is not its data.
    figures = [name for name, kind in output_types.items() if kind in ("number", "boolean")]
    if "statusCode" in figures:
        # An HTTP answer's status line and headers are much the same as those of every other one.
        fields["output"], figures = result.output.partition("\n")[2], [*figures, "responseHeaders"]
    if sensitive is True:
        params = [value for name, value in result.params.items() if name not in figures]
        secrets += _parts([params, fields["json"], result.items])
        chosen = [fields["output"]]
    else:
        chosen = [value for entry in sensitive for path in paths_of(entry) for value in _at(fields, path)]
    for value in chosen:
        if value is not MISSING and value is not None and not isinstance(value, bool):
            is_whole = isinstance(value, dict | list)
            secrets += _parts([value, compact(value)] if is_whole else value)
            if not is_whole and len(text := to_text(value)) < _SHORTEST_PART:
                secrets.append(text)
    return secrets


def without_sensitive(result: StepResult, sensitive: Sensitive) -> StepResult:
    """The error stays unless it is listed, since it must say why the step failed."""
    if not sensitive:
        return result
    fields = _fields(result)
    entries = ["output", "param", "json", "items"] if sensitive is True else sensitive
    for path in (path for entry in entries for path in paths_of(entry)):
        if path == ("param",):
            fields["param"] = dict.fromkeys(fields["param"], MASK)
        else:
            fields = _masked_at(fields, path)
        # The output is the same data as text.
        if path[0] == "json":
            head, body = _split_at_json(fields["output"])
            masked = _masked_at(body, path[1:]) if body else body
            fields["output"] = head + masked
    return replace(
        result,
        output=fields["output"],
        error=fields["error"],
        params=fields["param"],
        data=fields["json"],
        items=fields["items"],
    )


def masked_result(result: StepResult, sensitive: Sensitive, redactor: Redactor) -> StepResult:
    left = without_sensitive(result, sensitive)
    data, items = (each if each is MISSING else redactor.mask_json(each) for each in (left.data, left.items))
    output, error, params = redactor.mask_json([left.output, left.error, left.params])
    withheld = {name: redactor.mask(why) for name, why in left.withheld.items()}
    return StepResult(left.success, output, error, params, data, items, withheld)


def secret_overrides(overrides: Mapping[str, Json], graph: Graph) -> list[str]:
    """What a person types in a secret's place is one too. The keys are templates."""
    chosen = [
        value
        for template, value in overrides.items()
        if any(is_secret_by_place(reference, graph) for _, reference in references(template, graph))
    ]
    return [*_parts(chosen), *named_secrets(*overrides.values())]


def _fields(result: StepResult) -> dict[str, Json]:
    return {
        "output": result.output,
        "error": result.error,
        "param": result.params,
        "json": result.data,
        "items": result.items,
    }


def _split_at_json(output: str) -> tuple[str, str]:
    """An HTTP answer has its status line first. Without any JSON, the second part is empty."""
    for start in (0, output.find("\n") + 1):
        if parse_or_missing(output[start:]) is not MISSING:
            return output[:start], output[start:]
    return output, ""


def _at(value: Json, path: Path) -> Iterator[Json]:
    """Keys count in any case and in every item of a list, and text is read as JSON."""
    if not path:
        yield value
        return
    if isinstance(value, str):
        value = parse_or_missing(value)
    if isinstance(value, dict):
        for key, item in value.items():
            if key.casefold() == str(path[0]).casefold():
                yield from _at(item, path[1:])
    elif isinstance(value, list) and isinstance(path[0], int):
        for item in value[path[0] : path[0] + 1]:
            yield from _at(item, path[1:])
    elif isinstance(value, list):
        for item in value:
            yield from _at(item, path)


def _masked_at(value: Json, path: Path) -> Json:
    """Follows the path as `_at` does."""
    if not path:
        return value if value is MISSING or value == "" else MASK
    part, rest = path[0], path[1:]
    if isinstance(value, str) and isinstance(read := parse_or_missing(value), dict | list):
        masked = _masked_at(read, path)
        return value if masked == read else compact(masked)
    if isinstance(value, dict):
        wanted = str(part).casefold()
        return {key: _masked_at(v, rest) if key.casefold() == wanted else v for key, v in value.items()}
    if isinstance(value, list) and isinstance(part, int):
        return [_masked_at(item, rest) if place == part else item for place, item in enumerate(value)]
    return [_masked_at(item, path) for item in value] if isinstance(value, list) else value


def _parts(value: Json) -> Iterator[str]:
    """What a later step can pass on by itself: each text, line and number, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    elif value is not MISSING and value is not None and not isinstance(value, bool):
        text = to_text(value).strip()
        lines = [line.strip() for line in text.splitlines()]
        if text[:1] in ("{", "[") and (read := parse_or_missing(text)) is not MISSING:
            yield from _parts(read)
            lines = [text]
        elif len(lines) > 1 and len(text) <= _LONGEST_PIECE:
            lines.append(text)
        for line in (line for line in lines if len(line) >= _SHORTEST_PART):
            # The last piece is as long as the others, since a short one would match by chance.
            yield line[-_LONGEST_PIECE:]
            for start in range(0, len(line) - _LONGEST_PIECE, _LONGEST_PIECE):
                yield line[start : start + _LONGEST_PIECE]
