"""Makes a script leave each published variable as SCOrch would have published it."""

import re
from collections.abc import Mapping, Sequence

# A step does not capture these, or has a param of that name itself, so they are copied under another.
_NOT_CAPTURED = frozenset(
    """args error event exitcode input lastexitcode matches params profile pwd sender stacktrace switch this
    transcript""".split()  # noqa: SIM905
)
_PREAMBLE = re.compile(
    r"(?>\s+|<#.*?#>|#[^\n]*|using\s+(?:namespace|module|assembly)\b[^\n;]*;?)*+", re.I | re.S
)
_MUST_OPEN_A_BLOCK = re.compile(r"\[[\w.]+\(|param\s*\(|(?:begin|process|end|dynamicparam)\s*\{", re.I)
_RETURN, _EXIT = (re.compile(rf"(?<![\w$.-]){word}(?![\w-])", re.I) for word in ("return", "exit"))


def param_of(variable: str) -> str:
    return f"published_{variable}" if variable.lower() in _NOT_CAPTURED else variable


def with_published(script: str, variables: Sequence[str], separators: Mapping[str, str]) -> str:
    """`separators` has a PowerShell string for each list that is published as one text.

    No line is added above the script's own, so its errors keep their line numbers.
    """
    if not variables:
        return script
    # SCOrch publishes a variable that was never set as empty text. Here its reader would fail, or get
    # the value of an earlier step's variable of that name.
    own = [name for name in variables if name == param_of(name) or name.lower() == "exitcode"]
    before = "".join(f"${name} = $null; " for name in dict.fromkeys(own))
    # SCOrch publishes text, where a step here would keep a list, a date or a boolean as it is.
    after = "".join(
        f"\n${param_of(name)} = "
        + (f"${name} -join {separators[name]}" if name in separators else f'"${name}"')
        for name in dict.fromkeys(variables)
    )
    start = len(_PREAMBLE.findall(script)[0])
    preamble, body = script[:start], script[start:]
    if not body:
        preamble += "\n"  # It may end in a comment.
    if _MUST_OPEN_A_BLOCK.match(body) or _RETURN.search(body):
        body = f". {{ {body}\n}}"
    if _EXIT.search(body):
        body, after = f"try {{ {body}\n}}", f" finally {{{after}\n}}"
    return f"{preamble}{before}{body}{after}"
