"""Before Python 3.11.5, `(?:…)*+` loses its place when a round fails halfway. Debian 12 has 3.11.2.

`(?>…)*+` means the same, and works there too.
"""

import importlib
import re
from pathlib import Path
from re import _constants, _parser

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("nodepilot", "workflows", "executions", "triggers")
POSSESSIVE_GROUP = re.compile(r"\)(?:[*+?]|\{+[\d,]+\}+)\+")
SAFE_ROUNDS = {"ATOMIC_GROUP", "ANY", "IN", "LITERAL", "NOT_LITERAL"}


def parts_of(value):
    yield value
    if isinstance(value, dict | list | tuple | _parser.SubPattern):
        for each in value.values() if isinstance(value, dict) else value:
            yield from parts_of(each)


def has_unsafe_repeat(pattern):
    rounds = [
        part[1][2]
        for part in parts_of(_parser.parse(pattern.pattern, pattern.flags))
        if isinstance(part, tuple) and part[0] is _constants.POSSESSIVE_REPEAT
    ]
    return any(len(each) > 1 or each[0][0].name not in SAFE_ROUNDS for each in rounds)


@pytest.mark.parametrize(
    ("text", "is_unsafe"),
    [("(?:(?!a).)*+", True), ("x|(y(?:a|bc){1,5}+)", True), ("(?>(?!a).)*+", False), (r"\w++(?:ab)*", False)],
)
def test_an_unsafe_repeat_is_recognised(text, is_unsafe):
    assert has_unsafe_repeat(re.compile(text)) == is_unsafe


def test_no_constant_pattern_has_an_unsafe_repeat():
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    seen, unsafe = 0, []
    for path in (path for path in files if POSSESSIVE_GROUP.search(path.read_text(encoding="utf-8"))):
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        constants = [value for name, value in vars(module).items() if name.isupper()]
        patterns = [each for each in parts_of(constants) if isinstance(each, re.Pattern)]
        unsafe += [(path.name, each.pattern) for each in patterns if has_unsafe_repeat(each)]
        seen += len(patterns)

    assert seen
    assert unsafe == []
