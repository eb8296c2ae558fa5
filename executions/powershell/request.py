"""What the wrapper is asked to run, and the wrapper itself."""

import re
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from executions.powershell.clixml import Data, serialize
from executions.powershell.errors import RequestTooLarge
from workflows.definition.templates import Placeholder
from workflows.definition.values import Json

SCRIPTS = Path(__file__).with_name("scripts")
MOST_VALUE_CHARACTERS = 64 * 1024 * 1024
MOST_TRANSCRIPT_CHARACTERS = 1024 * 1024
OPTIONAL_PARTS = ("exit_frame", "placeholders", "transcript", "variables")
"""The wrapper's files that only some requests need."""

_ENDS_PROCESS = re.compile(r"::Exit\(", re.IGNORECASE)
# No string or comment can reach from the line before to the end of a script that parses, so this is a plain
# argument. Our own scripts take their arguments this way, which spares them the search for templates.
_LAST_ARGUMENT = "\n} ${global:__np0}"
_STATIC_ASSIGNMENT = re.compile(r"\]::\w+\s*\+?=")


def wrapper_source(templates: bool = True, parts: Collection[str] = OPTIONAL_PARTS) -> str:
    """The code that defines New-StepRunspace, Invoke-StepRequest and Send-Frame, for sending elsewhere."""
    names = [name for name in parts if templates or name != "placeholders"]
    files = [code_in(SCRIPTS / f"{name}.ps1") for name in (*names, "wrapper")]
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
        params: Mapping[str, str] | None = None,
        variables: Sequence[str] = (),
        transcript: bool = False,
    ) -> None:
        """`params` is the script's `$Params`, and `variables` those of its keys that are variables too."""
        params = params or {}
        code, slots, values = _lift_values(script, placeholders)
        if (
            sum(len(value["Text"]) for value in values) + sum(map(len, params.values()))
            > MOST_VALUE_CHARACTERS
        ):
            raise RequestTooLarge(
                "The templates and variables that this script reads hold more than the limit of "
                f"{MOST_VALUE_CHARACTERS:,} characters."
            )
        document: dict[str, Json] = {"Script": code, "Params": params, "Limit": result_limit}
        if len(slots) == 1 and values[0].get("HasMembers") and code.endswith(_LAST_ARGUMENT):
            document["LastSlot"] = values[0]["Data"]
        elif slots:
            document |= {"Slots": slots, "SlotValues": values}
        if variables:
            document["Variables"] = list(variables)
        if transcript and (room := min(MOST_TRANSCRIPT_CHARACTERS, result_limit // 8)):
            document["TranscriptLimit"] = room
        self.has_templates = bool(slots)
        serialized = serialize(document)
        self.encoded = b64encode(serialized.encode())
        """One line of Base64, without its line break."""
        needs = {
            "exit_frame": _ENDS_PROCESS.search(serialized) is not None,
            "placeholders": "Slots" in document,
            "transcript": "TranscriptLimit" in document,
            "variables": "Variables" in document,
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
    numbers: dict[str, int] = {}
    done, line = 0, 1
    for placeholder in placeholders:
        template = script[placeholder.start : placeholder.end]
        if template not in numbers:
            numbers[template] = len(values)
            values.append(_forms_of(placeholder))
        line += script.count("\n", done, placeholder.start)
        pieces += [script[done : placeholder.start], f"${{global:__np{len(slots)}}}"]
        slots.append({"Line": line, "Number": numbers[template]})
        done = placeholder.end
    return "".join(pieces) + script[done:], slots, values


def _forms_of(placeholder: Placeholder) -> dict[str, Json]:
    """Code gets the typed value and strings get its text; only the wrapper can tell which is which."""
    value = placeholder.value
    if isinstance(value, str):
        return {"Text": value}
    return {"Text": placeholder.text, "Data": Data(value), "HasMembers": isinstance(value, dict | list)}
