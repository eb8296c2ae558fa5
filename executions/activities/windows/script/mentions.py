"""Where a script names an input or a step other than in a template."""

import re
from collections.abc import Iterator
from functools import partial

from executions.activities.windows.script.source import Source, blanked, read_source, variables_in
from executions.activities.windows.script.variables import NO_SHORT_NAME, keys_in
from workflows.definition.mentions import Mention, as_word, cases_in_code


def mentions_in(script: str) -> Iterator[Mention]:
    source = read_source(script)
    supplied, spell = source.short_names | source.read_first, partial(_as_variable, source)
    found = []
    for name, span in variables_in(script):
        if name in source.parameters or name in supplied:
            found.append(Mention("input" if name in source.parameters else "variable", name, span, spell))
    for key in () if "params" in source.assigned else keys_in(blanked(script, source.comments)):
        (name, *rest), (start, end) = key[1].split("."), key.span(1)
        if not rest:
            found.append(Mention("variable", name.lower(), (start, end), _as_short_name))
            continue
        found.append(Mention("step", name, (start, start + len(name)), as_word, is_validated=False))
        if len(rest) == 2:
            found.append(Mention("param", rest[1], (end - len(rest[1]), end), as_word, name))
    yield from (*found, *cases_in_code(script, found))


def _as_short_name(name: str) -> str | None:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) and name.lower() not in NO_SHORT_NAME else None


def _as_variable(source: Source, name: str) -> str | None:
    """A name that the script uses already would make two variables one."""
    return (
        None
        if name.lower() in source.used or read_source(f"${name}").short_names != {name.lower()}
        else _as_short_name(name)
    )
