"""What a replaced step would have done, and where: a step that succeeds may still have lost its effect."""

import re
from collections.abc import Iterator, Mapping, Sequence

from executions.activities.contract import StepContext
from workflows.definition.config import NodeConfig
from workflows.definition.leftovers import TEXT_MASK
from workflows.definition.problems import shorten
from workflows.definition.values import to_text
from workflows.portability.masking import Masker

Effect = dict[str, str]

# The settings, of any node type, that say what is done and to what.
_TELLING = (
    *("method", "operation", "action", "mode", "methodName", "dryRun", "readOnly", "query"),
    *("url", "to", "cc", "bcc", "workflowNameOrId", "childWorkflowNameOrId"),
    *("connectionRef", "dataSource", "server", "host", "port", "database"),
    *("path", "source", "destination", "newName", "filePath", "keyPath", "valueName"),
    *("serviceName", "taskName", "taskPath", "className"),
)
_WORD = re.compile(r"([\w.-]+)")


def effect_of(config: NodeConfig, step: StepContext) -> Effect:
    settings = {info.alias: getattr(config, name) for name, info in type(config).model_fields.items()}
    telling = {key: to_text(settings[key] or "") for key in _TELLING if key in settings}
    return {"type": step.node.type, "target": step.target, **telling}


def steady(first: Sequence[Effect], second: Sequence[Effect], masker: Masker) -> list[Effect]:
    """What two rehearsals agree on. A run's id or a random value is different each time."""
    return [
        {key: _shared(masker.text(text), masker.text(other.get(key, ""))) for key, text in one.items()}
        for one, other in zip(first, second, strict=False)
    ]


def _shared(one: str, other: str) -> str:
    """With a mask for each word that differs, so that the rest of an address still counts."""
    words, others = _WORD.split(one), _WORD.split(other)
    if len(words) != len(others):
        return TEXT_MASK
    return "".join(word if word == same else TEXT_MASK for word, same in zip(words, others, strict=True))


def differences(
    expected: Mapping[str, Sequence[Effect]], found: Mapping[str, Sequence[Effect]], masker: Masker
) -> Iterator[str]:
    """The first one of each step."""
    for place, wanted in expected.items():
        if difference := next(_differences(wanted, found.get(place, ()), masker), ""):
            yield f"'{shorten(place)}' should {difference}."


def _differences(expected: Sequence[Effect], found: Sequence[Effect], masker: Masker) -> Iterator[str]:
    if len(found) != len(expected):
        yield f"be called {len(expected)} time(s), not {len(found)}"
    for number, (wanted, effect) in enumerate(zip(expected, found, strict=False), 1):
        for key, text in wanted.items():
            if key not in effect:
                yield f"have a setting '{shorten(key)}'"
            elif not _fits(effect[key], text):
                should, has = shorten(text, 200), shorten(masker.text(effect[key]), 200)
                yield f"have the {key} '{should}' in call {number}, but has '{has}'"


def _fits(text: str, expected: str) -> bool:
    """A masked part stands for any text."""
    if TEXT_MASK not in expected:
        return text == expected
    first, *middle, last = expected.split(TEXT_MASK)
    if not text.startswith(first):
        return False
    rest = text[len(first) :]
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return rest.endswith(last)
