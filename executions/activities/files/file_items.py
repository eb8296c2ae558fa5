"""What fileOperation and folderOperation share."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.files.file_scripts import run_file_script
from executions.activities.remote import RemoteActivity, choice_in, script_arguments
from executions.connectors.paths import PlainPath, plain_name, plain_path
from workflows.definition.catalog import OutputType
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.files import in_path
from workflows.definition.hints import When
from workflows.definition.templates import Escaper
from workflows.definition.values import Json


class ItemConfig(NodeConfig):
    operation: str
    path: PlainPath = Field(description="The item. UNC paths, wildcards, `..` and links are refused.")
    destination: Annotated[str, When("operation", "copy", "move")] = Field(
        default="",
        validate_default=True,
        description="For copy and move: the new path, or an existing folder that receives the item.",
    )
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

    @field_validator("new_name")
    @classmethod
    def _has_new_name(cls, name: str, info: ValidationInfo) -> str:
        return plain_name(name) if info.data.get("operation") == "rename" else name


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
    }
    output_types: ClassVar[Mapping[str, OutputType]] = {"exists": "boolean"}

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        has_destination = choice_in(config, "operation") in ("copy", "move")
        return dict.fromkeys(["path", "destination"] if has_destination else ["path"], in_path)

    def reads_only(self, config: ItemConfig) -> bool:
        return config.operation in ("exists", "list")

    def run_on_target(self, config: ItemConfig, step: StepContext) -> Outcome:
        arguments = script_arguments(config, kind=self.kind)
        answer = run_file_script(
            step, "trees.ps1", "file_items.ps1", arguments=arguments, reads_only=self.reads_only(config)
        )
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


def done(config: ItemConfig, output: str, **params: Json) -> Done:
    return Done(output, {"operation": config.operation, "path": config.path, **params})
