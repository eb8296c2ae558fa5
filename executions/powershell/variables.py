"""Which inputs, globals and earlier results a script gets as `$name` and `$Params['name']`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from workflows.definition.values import StepResult

_NO_SHORT_NAME = {
    "api_key",
    "apikey",
    "authorization",
    "bearer",
    "cookie",
    "password",
    "secret",
    "token",
    "x_api_key",
}
_SHORT_NAME = re.compile(r"[A-Za-z0-9_]+")

# These read the script in lower case.
# It matches words without a dot too. Passing over them would take quadratic time in a long one.
_DOTTED_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_LITERAL_KEY = r"""(?:\[|\.containskey\()\s*(?:'[\w.-]*'|"[\w.-]*")\s*[\])]"""
_PROPERTY_KEY = r"\.(?!keys\b|values\b|count\b|psbase\b)\w++(?!\()"
_COMPUTED_KEY = re.compile(rf"[$@]\{{?(?:\w+:)?params\b(?!{_LITERAL_KEY}|{_PROPERTY_KEY})")
_OWN_PARAMS = re.compile(r"^[ \t]*\$params\s*=\s*(?:\[ordered\]\s*)?@[{(]", re.MULTILINE)
_UNSEEN_CODE = re.compile(r"get-variable|variable:|invoke-expression|\biex\b|expandstring|::create\(|\.ps1\b")


@dataclass(frozen=True)
class EarlierStep:
    names: tuple[str, ...]
    """Its id and alias."""
    result: StepResult
    republishes: bool


def injected(
    script: str, inputs: Mapping[str, str], globals: Mapping[str, str], steps: Iterable[EarlierStep]
) -> tuple[dict[str, str], list[str]]:
    """The script's `$Params`, and those of its keys that are variables too.

    A value travels only if the script can read it: it names the value, or it looks names up at run time.
    That spares each step the megabytes before it, and keeps secrets from scripts that have no use for them.
    """
    steps = list(steps)
    text = script.lower()
    # A script that builds a $params of its own, for splatting, says nothing about ours.
    reads_any_key = bool(_COMPUTED_KEY.search(text)) and not _OWN_PARAMS.search(text)
    reads_any_name = reads_any_key or bool(_UNSEEN_CODE.search(text))
    words = {*_SHORT_NAME.findall(text), *_DOTTED_WORD.findall(text)}

    short = {
        name: value
        for name, value in _short_names(inputs, globals, steps).items()
        if reads_any_name or name.lower() in words
    }
    qualified: dict[str, tuple[str, str]] = {}
    for step in steps if "params" in words else ():
        fields = {"output": step.result.output} | {f"param.{k}": v for k, v in step.result.params.items()}
        for name in step.names:
            for field, value in fields.items():
                key = f"{name}.{field}"
                if reads_any_key or key.lower() in words:
                    qualified.setdefault(key.lower(), (key, value))
    return short | dict(qualified.values()), list(short)


def _short_names(
    inputs: Mapping[str, str], globals: Mapping[str, str], steps: list[EarlierStep]
) -> dict[str, str]:
    """The names that exactly one source has. Like PowerShell, this ignores case."""
    sources: dict[str, list[tuple[str, str]]] = defaultdict(list)
    echoes: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name, value in globals.items():
        sources[name.lower()].append((name, value))
    for values, found in [(inputs, sources)] + [
        (step.result.params, echoes if step.republishes else sources) for step in steps
    ]:
        for name, value in values.items():
            if name.lower() not in _NO_SHORT_NAME:
                found[name.lower()].append((name, value))
    # A trigger or junction is the source only of what nothing else has, such as an input left blank.
    for key, copies in echoes.items():
        if key not in sources and len({value for _, value in copies}) == 1:
            sources[key] = copies[:1]
    return dict(
        found[0] for found in sources.values() if len(found) == 1 and _SHORT_NAME.fullmatch(found[0][0])
    )
