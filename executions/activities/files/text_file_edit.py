from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.files.file_scripts import run_file_script
from executions.activities.remote import RemoteActivity, choice_in, script_arguments, whole_template
from executions.connectors.paths import PlainPath, plain_name
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.files import in_path, in_plain_search, in_regex, in_replacement
from workflows.definition.hints import Code, When
from workflows.definition.templates import Escaper
from workflows.definition.values import Json

REGEX_SECONDS = 20.0

_LAST_LINE = 2**31 - 1
_TRUE = ("true", "1", "yes", "on", "y", "t")  # As the config model reads a flag.


@catalog.register
class TextFileEdit(RemoteActivity):
    """Adds, replaces or deletes text in a file, which is replaced atomically. Lines count from 1."""

    name = "textFileEdit"
    icon = "file-pen"
    outputs = {
        "operation": "The operation, in lower case.",
        "path": "The path as given.",
        "linesBefore": "The number of lines before the edit.",
        "linesAfter": "The number of lines after it.",
        "linesChanged": "The lines written or deleted; for replace, the matches.",
        "encoding": "The encoding used.",
        "lineEnding": "The line ending of new lines: `crlf` or `lf`.",
        "dryRun": "`true` or `false`.",
        "backupPath": "The path with the suffix, if a backup was made; else empty.",
    }
    output_types = {
        "linesBefore": "number",
        "linesAfter": "number",
        "linesChanged": "number",
        "dryRun": "boolean",
    }

    class Config(NodeConfig):
        operation: Literal["append", "prepend", "insert", "replaceLine", "delete", "replace"] = Field(
            description="Delete takes exactly one of `lineNumber`, `lineRange` and `matchPattern`."
        )
        path: PlainPath = Field(description="The file. Wildcards, `..` and links are refused.")
        content: Annotated[
            str | None, Code("text"), When("operation", "append", "prepend", "insert", "replaceLine")
        ] = Field(
            default=None,
            validate_default=True,
            description="The lines to write, for append, prepend, insert and replaceLine.",
        )
        line_number: Annotated[int | None, When("operation", "insert", "replaceLine", "delete")] = Field(
            default=None,
            validate_default=True,
            description="The line to insert before (past the end appends), to replace or to delete.",
        )
        line_range: Annotated[list[int], When("operation", "delete")] = Field(
            default=[], description="For delete: `[from, to]`, both included. `to` may be past the end."
        )
        match_pattern: Annotated[str, When("operation", "replace", "delete")] = Field(
            default="",
            validate_default=True,
            description="The text to replace; for delete, every line that holds it goes.",
        )
        replace: Annotated[str | None, When("operation", "replace")] = Field(
            default=None,
            validate_default=True,
            description="What replaces a match; it may be empty. With `useRegex`, `$1` is the first group.",
        )
        occurrences: Annotated[Literal["all", "first"], When("operation", "replace")] = Field(
            default="all", description="Which matches to replace."
        )
        use_regex: Annotated[bool, When("operation", "replace", "delete")] = Field(
            default=False, description="`matchPattern` is a .NET regular expression."
        )
        ignore_case: Annotated[bool, When("operation", "replace", "delete")] = Field(
            default=False, description="`matchPattern` ignores case."
        )
        append_if_missing: Annotated[bool, When("operation", "append")] = Field(
            default=False, description="Append only if the file lacks the content's first line, in any case."
        )
        append_if_missing_exact: Annotated[
            bool, When("operation", "append"), When("appendIfMissing", True)
        ] = Field(
            default=True, description="Look for that as a whole trimmed line; if false, as part of a line."
        )
        create_if_missing: Annotated[bool, When("operation", "append", "prepend")] = Field(
            default=False, description="For append and prepend: create the file if there is none."
        )
        encoding: Literal["auto", "utf8", "utf8-bom", "utf16le", "utf16be", "ansi", "ascii"] = Field(
            default="auto",
            description="`auto` goes by the byte order mark; without one it is UTF-8, or else ANSI.",
        )
        line_ending: Literal["preserve", "crlf", "lf"] = Field(
            default="preserve", description="`preserve` keeps each line's own; the others convert the file."
        )
        backup_suffix: str = Field(
            default="", description="Such as `.bak`: keeps the old file under its path with this added."
        )
        max_file_size_mb: int = Field(
            default=50,
            ge=1,
            alias="maxFileSizeMB",
            description="A file of more MiB than this fails the step.",
        )
        dry_run: bool = Field(default=False, description="Report what would change, and write nothing.")

        @field_validator("content")
        @classmethod
        def _has_content(cls, content: str | None, info: ValidationInfo) -> str | None:
            operation = info.data.get("operation")
            if content is None and operation in ("append", "prepend", "insert", "replaceLine"):
                raise ValueError(f"is required for {operation}")
            return content

        @field_validator("line_number")
        @classmethod
        def _has_line_number(cls, number: int | None, info: ValidationInfo) -> int | None:
            operation = info.data.get("operation")
            if operation not in ("insert", "replaceLine", "delete"):
                return None
            if number is None and operation != "delete":
                raise ValueError(f"is required for {operation}")
            if number is not None and number < 1:
                raise ValueError("must be 1 or more")
            return number and min(number, _LAST_LINE)

        @field_validator("line_range")
        @classmethod
        def _is_ordered(cls, numbers: list[int], info: ValidationInfo) -> list[int]:
            if info.data.get("operation") != "delete":
                return []
            if numbers and not (len(numbers) == 2 and 1 <= numbers[0] <= numbers[1]):
                raise ValueError("must be [from, to], with 1 <= from <= to")
            return [min(number, _LAST_LINE) for number in numbers]

        @field_validator("match_pattern")
        @classmethod
        def _selects_something(cls, pattern: str, info: ValidationInfo) -> str:
            operation = info.data.get("operation")
            if operation == "replace" and not pattern:
                raise ValueError("is required for replace")
            # A key that is absent from `data` was given, but is invalid or still a template.
            given = (info.data.get("line_number", True), info.data.get("line_range", True), pattern)
            if operation == "delete" and sum(map(bool, given)) != 1:
                raise ValueError("delete needs exactly one of lineNumber, lineRange and matchPattern")
            return pattern if operation in ("replace", "delete") else ""

        @field_validator("replace")
        @classmethod
        def _has_replacement(cls, text: str | None, info: ValidationInfo) -> str | None:
            if text is None and info.data.get("operation") == "replace":
                raise ValueError("is required for replace, but may be empty")
            return text

        @field_validator("backup_suffix")
        @classmethod
        def _stays_in_the_folder(cls, suffix: str) -> str:
            return plain_name(suffix) if suffix.strip() else ""

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        operation = choice_in(config, "operation")
        escapers: dict[str, Escaper] = {"path": in_path}
        if operation in ("replace", "delete") and choice_in(config, "useRegex") in _TRUE:
            escapers |= {"matchPattern": in_regex, "replace": in_replacement}
        elif operation == "delete":
            escapers["matchPattern"] = in_plain_search
        return escapers

    def reads_only(self, config: Config) -> bool:
        return config.dry_run

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        first, last = config.line_range or (config.line_number, config.line_number)
        replacement = config.replace
        if config.use_regex and (value := whole_template(step, "replace")):
            replacement = in_replacement([value])  # A password may hold `$1`.
        arguments = script_arguments(
            config, firstLine=first, lastLine=last, replace=replacement, regexSeconds=REGEX_SECONDS
        )
        scripts = ("text_files.ps1", "text_edits.ps1", "text_file_edit.ps1")
        paths = {"path": config.path}
        answer = run_file_script(step, *scripts, arguments=arguments, paths=paths, reads_only=config.dry_run)
        operation, changed = config.operation.lower(), answer["Changed"]
        params = {
            "operation": operation,
            "path": config.path,
            "linesBefore": answer["Before"],
            "linesAfter": answer["After"],
            "linesChanged": changed,
            "encoding": answer["Encoding"],
            "lineEnding": answer["LineEnding"],
            "dryRun": config.dry_run,
            "backupPath": config.path + config.backup_suffix if answer["BackedUp"] else "",
        }
        if config.dry_run:
            return Done(f"dryRun: {operation} would change {changed} line(s) in {config.path}", params)
        return Done(f"{operation}: {changed} line(s) changed in {config.path}", params)
