from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.files.file_scripts import (
    require_no_wildcard_value,
    run_file_script,
    stopped_halfway,
)
from executions.activities.remote import RemoteActivity, script_arguments
from executions.connectors.paths import PlainPath, plain_path
from executions.connectors.stopping import Stopped
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.files import in_path, in_path_pattern
from workflows.definition.hints import When
from workflows.definition.templates import Escaper
from workflows.definition.values import Json


@catalog.register
class ZipOperation(RemoteActivity):
    """Packs files and folders into a zip archive, or unpacks one."""

    name = "zipOperation"
    icon = "file-archive"
    outputs = {"destination": "The destination as given.", "sizeBytes": "The archive's size; 0 for extract."}
    output_types = {"sizeBytes": "number"}

    class Config(NodeConfig):
        operation: Literal["compress", "extract"] = Field(
            default="compress", description="Whether to make an archive or to unpack one."
        )
        source: str = Field(
            description="What to pack, `*` and `?` allowed in the last segment; or the archive to unpack."
        )
        destination: PlainPath = Field(
            description="The archive to write, in a folder that exists; or the folder to unpack into."
        )
        compression_level: Annotated[
            Literal["Optimal", "Fastest", "NoCompression"], When("operation", "compress")
        ] = Field(default="Optimal", description="For compress: the trade between size and time.")
        force: bool = Field(default=False, description="Overwrite an existing archive or extracted file.")
        max_extracted_mb: Annotated[int, When("operation", "extract")] = Field(
            default=10_240,
            ge=1,
            alias="maxExtractedMB",
            description="For extract: an archive that holds more MiB than this fails the step.",
        )

        @field_validator("source")
        @classmethod
        def _is_plain(cls, path: str, info: ValidationInfo) -> str:
            return plain_path(path, allow_pattern=info.data.get("operation") != "extract")

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        return {"source": in_path_pattern, "destination": in_path}

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        require_no_wildcard_value(step, "source")
        arguments = script_arguments(config)
        script = f"zip_{config.operation}.ps1"
        paths = {"source": config.source, "destination": config.destination}
        try:
            size = run_file_script(
                step, "trees.ps1", "matches.ps1", script, arguments=arguments, paths=paths, reads_only=False
            )["Size"]
        except Stopped:
            if config.operation == "extract" and step.effect_began:
                return stopped_halfway("extracted", is_repeatable=True)
            raise
        output = config.destination + (f" ({size} bytes)" if config.operation == "compress" else "")
        return Done(output, {"destination": config.destination, "sizeBytes": size})
