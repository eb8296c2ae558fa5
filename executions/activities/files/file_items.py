"""What fileOperation and folderOperation share."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext
from executions.activities.failures import PermanentError
from executions.activities.files.file_scripts import (
    require_no_wildcard_value,
    run_file_script,
    stopped_halfway,
)
from executions.activities.files.matching_files import PAST, work_on_matches
from executions.activities.remote import (
    RemoteActivity,
    choice_in,
    require_no_empty_template,
    script_arguments,
)
from executions.connectors.paths import PlainPath, plain_name, plain_path
from executions.connectors.stopping import Stopped
from workflows.definition.catalog import OutputType
from workflows.definition.config import NodeConfig, shapes_of
from workflows.definition.escaping.files import in_path, in_path_pattern
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import Escaper
from workflows.definition.values import Json, to_text

_WITH_PATTERN = ("copy", "move", "delete", "list")
_PICKS = When("operation", "copy", "move", "delete")
PICKS_OR_LISTS = When("operation", *_WITH_PATTERN)
_MOST_DAYS = 100_000
_SEVERAL_PATTERNS = re.compile(r"[*?].*\.[A-Za-z]\w*[;,|\s]+\S*[*?]")

Pattern = Annotated[
    str,
    Field(
        max_length=255,
        description="Such as `*.log`: work on the files in the folder `path` whose name matches.",
    ),
]
OlderThan = Annotated[
    float | None,
    Field(ge=0, le=_MOST_DAYS, description="With `pattern`: only those last written before that."),
]
NewerThan = Annotated[
    float | None, Field(gt=0, le=_MOST_DAYS, description="With `pattern`: only those written since then.")
]
Subdirectories = Annotated[bool, Field(description="With `pattern`: also look in the folders below.")]


class ItemConfig(NodeConfig):
    operation: str
    path: PlainPath = Field(
        description="The item, or with `pattern` the folder. Wildcards, `..` and links are refused."
    )
    destination: Annotated[str, When("operation", "copy", "move")] = Field(
        default="",
        validate_default=True,
        description="For copy and move: the new path, or an existing folder that receives the item.",
    )
    pattern: Annotated[Pattern, _PICKS] = ""
    older_than_days: Annotated[OlderThan, _PICKS] = None
    newer_than_days: Annotated[NewerThan, _PICKS] = None
    include_subdirectories: Annotated[Subdirectories, _PICKS] = False
    new_name: Annotated[str, When("operation", "rename")] = Field(
        default="", validate_default=True, description="For rename: a plain name that is not taken."
    )
    force: Annotated[bool, When("operation", "copy", "move", "create")] = Field(
        default=False, description="Overwrite files that exist. Without it, they fail the step."
    )

    @field_validator("destination")
    @classmethod
    def _has_destination(cls, path: str, info: ValidationInfo) -> str:
        return plain_path(path) if info.data.get("operation") in ("copy", "move") else path

    @field_validator("pattern")
    @classmethod
    def _matches_names(cls, pattern: str, info: ValidationInfo) -> str:
        if not pattern or info.data.get("operation", "list") not in _WITH_PATTERN:
            return ""
        if re.search(r"[\\/]", pattern):
            raise ValueError("must match a file's name, without a folder")
        if _SEVERAL_PATTERNS.search(pattern):
            raise ValueError(
                "must be one pattern, so use a step for each. Write ? for a separator within a name"
            )
        # On Windows, *.* has always meant every file.
        return "*" if pattern.strip() == "*.*" else plain_path(pattern, allow_pattern=True)

    @field_validator("older_than_days", "newer_than_days", "include_subdirectories")
    @classmethod
    def _narrows_a_pattern(cls, value: float | None, info: ValidationInfo) -> float | None:
        if value is None or value is False or info.data.get("operation") not in _WITH_PATTERN:
            return value
        # Ignoring it would delete the whole folder. A pattern that is absent from `data` is a template.
        if info.data.get("pattern") == "":
            raise ValueError("needs a pattern; write * for all files")
        if info.field_name == "newer_than_days" and value <= (info.data.get("older_than_days") or 0):
            raise ValueError("must be more than olderThanDays, or no file can match")
        return value

    @field_validator("new_name")
    @classmethod
    def _has_new_name(cls, name: str, info: ValidationInfo) -> str:
        return plain_name(name) if info.data.get("operation") == "rename" else name

    @property
    def paths(self) -> dict[str, str]:
        has_destination = self.operation in ("copy", "move")
        return {"path": self.path} | ({"destination": self.destination} if has_destination else {})


class ItemActivity(RemoteActivity):
    kind: ClassVar[Literal["file", "folder"]]
    outputs = {
        "operation": "The operation, in lower case.",
        "path": "The path as given.",
        "destination": "After copy and move: the destination as given.",
        "exists": "After exists: `true` or `false`.",
        "fullName": "After create: the full path.",
        "creationTime": "After create: when the item was made, in ISO 8601.",
        "newPath": "After rename: the full new path.",
        "newName": "After rename: the new name.",
        "files": "With a pattern: the files that were copied, moved or deleted, each with path and any "
        "destination. A step that failed has it too.",
        "count": "With a pattern: the number of `files`.",
        "failed": "With a pattern: the files that could not be, each with path and error.",
    }
    output_types: ClassVar[Mapping[str, OutputType]] = {
        "exists": "boolean",
        "files": "list",
        "count": "number",
        "failed": "list",
    }

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        operation = choice_in(config, "operation")
        escapers: dict[str, Escaper] = {"path": in_path}
        if operation in ("copy", "move"):
            escapers["destination"] = in_path
        if operation in _WITH_PATTERN:
            escapers["pattern"] = in_path_pattern
        return escapers

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        yield from super().check(node, graph)
        if choice_in(node.config, "operation") not in ("delete", "move"):
            return
        for key in node.config:
            if key not in shapes_of(self.Config) and not key.startswith("_"):
                message = "is not a setting. If it is meant as a filter, the step would take too much"
                yield Problem(Level.ERROR, "invalid-config", message, node.id, field=f"config.{key}")

    def reads_only(self, config: ItemConfig) -> bool:
        return config.operation in ("exists", "list")

    def run_on_target(self, config: ItemConfig, step: StepContext) -> Outcome:
        try:
            return self._work(config, step)
        except Stopped:
            if config.operation in PAST and step.effect_began:
                return stopped_halfway(PAST[config.operation], is_repeatable=self._is_repeatable(config))
            raise

    def _is_repeatable(self, config: ItemConfig) -> bool:
        """A retry would leave the files that are done out of its list, or put a folder into its half copy."""
        if config.pattern:
            return config.operation == "copy" and config.force
        return self.kind == "file" or config.operation == "delete"

    def _work(self, config: ItemConfig, step: StepContext) -> Outcome:
        arguments = script_arguments(config, kind=self.kind)
        require_plain_pattern(config, step)
        if config.pattern:
            if config.operation != "copy":
                require_no_empty_template(step, "path")
            return work_on_matches(step, arguments, config.paths, is_repeatable=self._is_repeatable(config))
        answer = run_file_script(
            step,
            "trees.ps1",
            "file_items.ps1",
            arguments=arguments,
            paths=config.paths,
            reads_only=self.reads_only(config),
        )
        if "Halfway" in answer:
            error = f"{answer['Halfway']} Some or all of the folder is now at '{config.destination}'."
            return Failed(error, Failure.PERMANENT, in_doubt=True)
        match config.operation:
            case "copy" | "move":
                output = f"{config.operation}: {config.path} -> {config.destination}"
                return done(config, output, destination=config.destination)
            case "exists":
                return done(config, str(answer["Exists"]), exists=answer["Exists"])
            case "create":
                return done(config, answer["Path"], fullName=answer["Path"], creationTime=answer["Created"])
            case "rename":
                return done(config, answer["Path"], newPath=answer["Path"], newName=config.new_name)
        return done(config, "OK")


def require_plain_pattern(config: ItemConfig, step: StepContext) -> None:
    """What no escaper sees: a template that is the whole pattern, and a pattern that came out empty."""
    if config.operation not in _WITH_PATTERN:
        return
    if to_text(step.node.config.get("pattern")) and not config.pattern:
        raise PermanentError("config.pattern is empty, so the step would take the whole of its path.")
    require_no_wildcard_value(step, "pattern")


def done(config: ItemConfig, output: str, **params: Json) -> Done:
    return Done(output, {"operation": config.operation, "path": config.path, **params})
