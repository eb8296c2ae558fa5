"""Which inputs, globals and earlier results a script gets as `$name` and `$Params['name']`."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from executions.activities.windows.script.source import blanked, read_source
from executions.connectors.powershell.clixml import obstacle_in
from workflows.definition.problems import shorten
from workflows.definition.values import Json, StepResult, compact, to_text

NO_SHORT_NAME = {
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
_READ_KEY = re.compile(r"""\$\{?(?:\w+:)?params\}?(?:\[\s*|\.)["']?([\w-]+(?:\.[\w-]+)*)(?![\w$-]|\.\$)""")
_TESTED_KEY = re.compile(r"""\$\{?(?:\w+:)?params\}?\.containskey\(\s*["']([\w.-]+)["']""")
_OWN_PARAMS = re.compile(r"^[ \t]*\$params\s*=\s*(?:\[ordered\]\s*)?@[{(]", re.MULTILINE)
_UNSEEN_CODE = re.compile(r"get-variable|variable:|invoke-expression|\biex\b|expandstring|::create\(|\.ps1\b")


class Unreadable(Exception):
    """The script reads a name whose value it cannot be given. The message says why."""


@dataclass(frozen=True)
class _Offer:
    name: str
    template: str
    """Another way to read it, without the braces."""
    value: Json = None
    withheld: str = ""

    @property
    def problem(self) -> str:
        obstacle = "" if self.withheld else obstacle_in(self.value)
        return (
            f"it {obstacle}; '{{{{{self.template}}}}}' in quotes is its text" if obstacle else self.withheld
        )


@dataclass(frozen=True)
class EarlierStep:
    names: tuple[str, ...]
    """Its id and alias."""
    result: StepResult
    republishes: bool


def reads_any_name(text: str) -> bool:
    """Whether a script, in lower case, looks names up at run time."""
    return _reads_any_key(text) or bool(_UNSEEN_CODE.search(text))


def keys_in(script: str) -> list[re.Match[str]]:
    """Where it names a key of `$Params`, which is each match's group."""
    return [key for each in (_READ_KEY, _TESTED_KEY) for key in re.finditer(each.pattern, script, re.I)]


def short_names_in(script: str) -> set[str]:
    """All that it is seen to expect, as `$name` or as `$Params['name']`, in lower case."""
    source = read_source(script)
    found = () if "params" in source.assigned else keys_in(blanked(script, source.comments))
    keys = (each[1].lower() for each in found)
    return {name for name in (*source.short_names, *source.read_first, *keys) if _SHORT_NAME.fullmatch(name)}


def injected(
    script: str,
    inputs: Mapping[str, Json],
    globals: Mapping[str, str],
    steps: Iterable[EarlierStep],
    former_globals: Callable[[], Collection[str]] = tuple,
) -> tuple[dict[str, Json], list[str]]:
    """The script's `$Params`, and those of its keys that are variables too. Raises Unreadable.

    A value travels only if the script can read it: it names the value, or it looks names up at run time.
    That spares each step the megabytes before it, and keeps secrets from scripts that have no use for them.
    `former_globals` gives the names, in lower case, that were globals at publishing.
    """
    steps, source = list(steps), read_source(script)
    text = blanked(script, source.comments).lower()
    words = {*_SHORT_NAME.findall(text), *_DOTTED_WORD.findall(text)}
    offers = _short_names(inputs, globals, steps)
    full = _full_names(steps) if "params" in words else {}

    keys = () if "params" in source.assigned else _READ_KEY.findall(text)
    needed = {f"${name}": name for name in sorted(source.short_names | source.read_first)}
    needed |= {f"$Params['{key}']": key for key in keys}
    is_supplied = all(name in offers or name in full for name in needed.values())
    gone = () if is_supplied else former_globals()
    for written, name in needed.items():
        if why := _why_unreadable(name, [full[name]] if name in full else offers.get(name, []), name in gone):
            raise Unreadable(f"The script reads {shorten(written)}, but {why}.")

    takes_any_name, takes_any_key = reads_any_name(text), _reads_any_key(text)
    usable = (_usable(name, found) for name, found in offers.items() if takes_any_name or name in words)
    short = [found[0] for found in usable if len(found) == 1 and not found[0].withheld]
    named = [each for key, each in full.items() if (takes_any_key or key in words) and not each.withheld]
    # What cannot be passed as it is, and is only looked up at run time, keeps every digit as text.
    params = {each.name: to_text(each.value) if each.problem else each.value for each in (*short, *named)}
    return params, [each.name for each in short]


def declared_inputs(script: str, inputs: Mapping[str, Json]) -> dict[str, Json]:
    """The inputs that the script's `param` block names. Null leaves it its default. Raises Unreadable."""
    names = read_source(script).parameters
    found = {name: value for name, value in inputs.items() if name.lower() in names and value is not None}
    for name, value in found.items():
        if problem := _Offer(name, f"manual.{name}", value).problem:
            raise Unreadable(f"The script declares ${shorten(name)}, but {problem}.")
    return found


def _reads_any_key(text: str) -> bool:
    # A script that builds a $params of its own, for splatting, says nothing about ours.
    return bool(_COMPUTED_KEY.search(text)) and not _OWN_PARAMS.search(text)


def _usable(name: str, offers: list[_Offer]) -> list[_Offer]:
    return [each for each in offers if name not in NO_SHORT_NAME or each.template.startswith("globals.")]


def _why_unreadable(name: str, offers: list[_Offer], was_global: bool) -> str:
    usable = _usable(name, offers)
    if len(usable) == 1:
        return usable[0].problem
    templates = " or ".join(f"{{{{{shorten(each.template)}}}}}" for each in (usable or offers)[:5])
    if usable:
        return f"that name is ambiguous. Write {templates}"
    if offers:
        return f"a value named like a credential has no short name. Write {templates}"
    return (
        "the global of that name is gone, or may not be used, since this version was published" * was_global
    )


def _offers_of(step: EarlierStep) -> list[_Offer]:
    head, result = f"{step.names[-1]}.param.", step.result
    return [_Offer(name, head + name, value) for name, value in result.params.items()] + [
        _Offer(name, head + name, withheld=why) for name, why in result.withheld.items()
    ]


def _full_names(steps: list[EarlierStep]) -> dict[str, _Offer]:
    found: dict[str, _Offer] = {}
    for step in steps:
        for name in step.names:
            output = f"{name}.output"
            found.setdefault(output.lower(), _Offer(output, output, step.result.output))
            for offer in _offers_of(step):
                key = f"{name}.param.{offer.name}"
                found.setdefault(key.lower(), _Offer(key, key, offer.value, offer.withheld))
    return found


def _short_names(
    inputs: Mapping[str, Json], globals: Mapping[str, str], steps: list[EarlierStep]
) -> dict[str, list[_Offer]]:
    """The sources of each name. Like PowerShell, this ignores case."""
    sources: dict[str, list[_Offer]] = defaultdict(list)
    echoes: dict[str, list[_Offer]] = defaultdict(list)
    for head, values in (("globals", globals), ("manual", inputs)):
        for name, value in values.items():
            sources[name.lower()].append(_Offer(name, f"{head}.{name}", value))
    for step in steps:
        for offer in _offers_of(step):
            (echoes if step.republishes else sources)[offer.name.lower()].append(offer)
    # A trigger or junction is the source only of what nothing else has, such as an input left blank.
    for key, copies in echoes.items():
        if key not in sources:
            sources[key] = list({compact(each.value): each for each in copies}.values())
    return {key: found for key, found in sources.items() if _SHORT_NAME.fullmatch(key)}
