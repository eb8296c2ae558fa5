"""JSON text to values and back, with errors that name the place."""

import json

from workflows.definition.problems import BrokenDefinition, Level, Problem
from workflows.definition.values import Json, compact, parse

MIB = 1024 * 1024
MOST_DEFINITION_BYTES = 5 * MIB
MOST_DEPTH = 64
_CONTAINERS = (dict, list)


def read_json(source: bytes | str) -> Json:
    """Bytes may be UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    if not source.strip():
        raise _unreadable("It is empty.")
    try:
        return parse(source)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
            raise _unreadable(f"The JSON is cut off at {place}.") from None
        raise _unreadable(f"Invalid JSON at {place}: {error.msg.removesuffix(' at')}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _unreadable(
            f"Line {line} is not valid {error.encoding.upper()} text. Save the file as JSON in UTF-8."
        ) from None
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        raise _unreadable("The JSON holds NaN, Infinity or a number with too many digits.") from None


def write_definition(definition: Json) -> str:
    """The text to store, if the definition is within the limits."""
    if is_too_deep(definition):
        raise _too_deep()
    try:
        text = compact(definition)
    except ValueError:
        raise _unreadable("The definition holds NaN or Infinity, which JSON does not allow.") from None
    # Half a surrogate pair becomes a JSON escape again, which every database accepts.
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > MOST_DEFINITION_BYTES:
        message = (
            f"The definition has {len(encoded):,} bytes; the limit is {MOST_DEFINITION_BYTES // MIB} MiB."
        )
        raise BrokenDefinition(Problem(Level.BROKEN, "definition-too-large", message))
    return encoded.decode()


def is_too_deep(value: Json, most_depth: int = MOST_DEPTH) -> bool:
    level = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(most_depth):
        if not level:
            break
        level = [
            child
            for container in level
            for child in (container.values() if isinstance(container, dict) else container)
            if isinstance(child, _CONTAINERS)
        ]
    return bool(level)


def _unreadable(message: str) -> BrokenDefinition:
    return BrokenDefinition(Problem(Level.BROKEN, "invalid-json", message))


def _too_deep() -> BrokenDefinition:
    return _unreadable(f"The JSON is nested too deeply; the limit is {MOST_DEPTH} levels.")
