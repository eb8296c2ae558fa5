"""Regular expressions in the .NET dialect, within limits."""

import re
from functools import lru_cache

import regex

MOST_PATTERN_CHARACTERS = 2048
MOST_INPUT_CHARACTERS = 1_048_576
MOST_REPEATS = 100_000
TIME_LIMIT_SECONDS = 0.2

_TOKEN = re.compile(
    r"\\k[<'](?P<backreference>\w+)[>']|\(\?'(?P<group>\w+)'|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]"
    r"|\{(?P<repeats>\d+)(?:,\d*)?\}|.",
    re.DOTALL,
)
_END_ANCHORS = {r"\Z": r"(?=\n?\Z)", r"\z": r"\Z"}


class PatternError(ValueError):
    pass


def search(pattern: str, text: str) -> bool:
    if len(text) > MOST_INPUT_CHARACTERS:
        raise PatternError(f"the text to match is over the limit of {MOST_INPUT_CHARACTERS:,} characters")
    try:
        return compile_pattern(pattern).search(text, timeout=TIME_LIMIT_SECONDS, concurrent=True) is not None
    except TimeoutError:
        raise PatternError(f"the pattern ran past its limit of {TIME_LIMIT_SECONDS * 1000:.0f} ms") from None


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    if len(pattern) > MOST_PATTERN_CHARACTERS:
        raise PatternError(f"the pattern is over the limit of {MOST_PATTERN_CHARACTERS:,} characters")
    tokens = list(_TOKEN.finditer(pattern))
    if _unrolled_size(tokens) > MOST_REPEATS:
        raise PatternError(f"the pattern's counted repeats are over the limit of {MOST_REPEATS:,}")
    try:
        return regex.compile("".join(map(_translate, tokens)))
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        raise PatternError(f"the pattern is not a valid regular expression: {error}") from None


def _translate(token: re.Match[str]) -> str:
    if token["backreference"]:
        return rf"\g<{token['backreference']}>"
    if token["group"]:
        return f"(?<{token['group']}>"
    return _END_ANCHORS.get(token[0], token[0])


def _unrolled_size(tokens: list[re.Match[str]]) -> int:
    """The library unrolls `{n}` when it compiles, with no time or memory limit of its own."""
    open_groups = [0]
    last = 0
    for token in tokens:
        if token["repeats"]:
            grown = last * max(1, int(token["repeats"]))
            open_groups[-1] += grown - last
            last = grown
        elif token[0].startswith("("):
            open_groups.append(0)
        else:
            last = open_groups.pop() if token[0] == ")" and len(open_groups) > 1 else 1
            open_groups[-1] += last
    return sum(open_groups)
