"""What the wrapper is asked to run, and the wrapper itself."""

import re
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from executions.connectors.powershell.captured import Capture
from executions.connectors.powershell.clixml import Data, lists_in, obstacle_in, serialize
from executions.connectors.powershell.errors import RequestTooLarge
from workflows.definition.problems import shorten
from workflows.definition.templates import Placeholder
from workflows.definition.values import MISSING, Json, to_text

SCRIPTS = Path(__file__).with_name("scripts")
MOST_VALUE_CHARACTERS = 64 * 1024 * 1024
MOST_TRANSCRIPT_CHARACTERS = 1024 * 1024
OPTIONAL_PARTS = (
    *("arrays", "capture", "comparisons", "editing", "exit_frame", "json"),
    *("placeholders", "programs", "secrets", "should_exit", "stderr", "transcript", "variables"),
)
"""The wrapper's files that only some requests need."""

_ENDS_PROCESS = re.compile(r"::Exit\(", re.IGNORECASE)
# No string or comment can reach from the line before to the end of a script that parses, so this is a plain
# argument. Our own scripts take their arguments this way, which spares them the search for templates.
_LAST_ARGUMENT = "\n} ${global:__np0}"
_STATIC_ASSIGNMENT = re.compile(r"\]::\w+\s*\+?=")
_EVERYTHING = Capture()


def wrapper_source(parts: Collection[str] = OPTIONAL_PARTS) -> str:
    """The code that defines New-StepRunspace, Invoke-StepRequest and Send-Frame, for sending elsewhere."""
    files = [code_in(SCRIPTS / f"{name}.ps1") for name in (*parts, "wrapper")]
    return "\n".join(["$StepCode = @'", code_in(SCRIPTS / "step.ps1"), "'@", *files])


def code_in(path: Path) -> str:
    """One of our own scripts, without its lines of comment."""
    lines = path.read_text(encoding="ascii").splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith("#"))


class Request:
    """A script with its values, ready to send. Making one may raise RequestTooLarge."""

    def __init__(
        self,
        script: str,
        result_limit: int,
        placeholders: Sequence[Placeholder] = (),
        params: Mapping[str, Json] | None = None,
        variables: Sequence[str] = (),
        transcript: bool = False,
        capture: Capture | None = _EVERYTHING,
        inputs: Mapping[str, Json] | None = None,
    ) -> None:
        """`params` is the script's `$Params`, and `variables` those of its keys that are variables too.

        `inputs` are for its `param` block.
        Without `capture`, only output, errors and the last exit code come back.
        """
        params, inputs = params or {}, inputs or {}
        code, slots, values = _lift_values(script, placeholders)
        if (
            sum(len(value.get("Text", "")) for value in values)
            + sum(len(to_text(each)) for each in (*params.values(), *inputs.values()))
            > MOST_VALUE_CHARACTERS
        ):
            raise RequestTooLarge(
                "The templates and variables that this script reads hold more than the limit of "
                f"{MOST_VALUE_CHARACTERS:,} characters."
            )
        document: dict[str, Json] = {"Script": code, "Limit": result_limit}
        document["Params"] = {name: Data(value) for name, value in params.items()}
        if len(slots) == 1 and values[0].get("HasMembers") and code.endswith(_LAST_ARGUMENT):
            if "Problem" in values[0]:
                raise RequestTooLarge(values[0]["Problem"])
            document["LastSlot"] = values[0]["Data"]
        elif slots:
            document |= {"Slots": slots, "SlotValues": values}
        if variables:
            document["Variables"] = list(variables)
        if inputs:
            document["Inputs"] = {name: Data(value) for name, value in inputs.items()}
        if transcript and (room := min(MOST_TRANSCRIPT_CHARACTERS, result_limit // 8)):
            document["TranscriptLimit"] = room
        if capture:
            document["Capture"] = capture.limits(result_limit)
            passed = _compared_as_text(slots, values, params, variables)
            if passed := passed + [name for name, value in inputs.items() if _misleads(value)]:
                document["Passed"] = passed
            if lists := list(lists_in(document)):
                document["Lists"] = lists
            if "setshouldexit" in code.lower():
                document["SetsExit"] = True
            if capture.secrets:
                document["SecretNames"] = sorted(capture.secrets)
        serialized = serialize(document)
        self.encoded = b64encode(serialized.encode())
        """One line of Base64, without its line break."""
        needs = {
            **dict.fromkeys(("capture", "json", "programs", "stderr"), capture is not None),
            "arrays": "Lists" in document,
            "comparisons": "Passed" in document,
            "editing": capture is not None or "Slots" in document,
            "secrets": "SecretNames" in document,
            "exit_frame": _ENDS_PROCESS.search(serialized) is not None,
            "placeholders": "Slots" in document,
            "should_exit": "SetsExit" in document,
            "transcript": "TranscriptLimit" in document,
            "variables": "Variables" in document or "Inputs" in document,
        }
        self.parts = tuple(name for name in OPTIONAL_PARTS if needs[name])
        """Those of OPTIONAL_PARTS that it needs."""
        self.sets_statics = _STATIC_ASSIGNMENT.search(script) is not None
        """The script changes .NET for its whole process, say to switch certificate checks off."""


def _lift_values(script: str, placeholders: Sequence[Placeholder]) -> tuple[str, list[Json], list[Json]]:
    """The script with a variable (a slot) for each template, the slots, and their distinct values."""
    pieces: list[str] = []
    slots: list[Json] = []
    values: list[Json] = []
    numbers: dict[tuple[str, bool], int] = {}
    done, line = 0, 1
    for placeholder in placeholders:
        template = script[placeholder.start : placeholder.end]
        key = (template, placeholder.value is MISSING)
        if key not in numbers:
            numbers[key] = len(values)
            values.append(_forms_of(placeholder, template))
        line += script.count("\n", done, placeholder.start)
        pieces += [script[done : placeholder.start], f"${{global:__np{len(slots)}}}"]
        slots.append({"Line": line, "Number": numbers[key]})
        done = placeholder.end
    return "".join(pieces) + script[done:], slots, values


def _forms_of(placeholder: Placeholder, written: str) -> dict[str, Json]:
    """Code gets the typed value and strings get its text; only the wrapper can tell which is which.

    A problem refuses the script if it needs a form that is not there.
    """
    value = placeholder.value
    if isinstance(value, str):
        return {"Text": value}
    if value is MISSING:
        return {"Problem": f"{shorten(written)} seems to be in a comment. Assign it to a variable first."}
    forms = {"Text": placeholder.text, "HasMembers": isinstance(value, dict | list)}
    if obstacle := obstacle_in(value):
        return forms | {"Problem": f"{shorten(written)} {obstacle}. In quotes, it is passed as text."}
    return forms | {"Data": Data(value)}


def _compared_as_text(
    slots: list[Json], values: list[Json], params: Mapping[str, Json], variables: Sequence[str]
) -> list[str]:
    """The variables that start with a value for which comparisons.ps1 is needed."""
    misleading = ["Data" in forms and _misleads(forms["Data"].value) for forms in values]
    names = [f"__np{at}" for at, slot in enumerate(slots) if misleading[slot["Number"]]]
    keys = {name for name, value in params.items() if _misleads(value)}
    return [*names, *(name for name in variables if name in keys), *(["Params"] if keys else ())]


def _misleads(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_misleads, value.values() if isinstance(value, dict) else value))
    return value is None or value is True or value == 0
