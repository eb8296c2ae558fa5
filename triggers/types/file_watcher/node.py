import os
from typing import Annotated, Literal

from django.conf import settings
from pydantic import AfterValidator, Field

from executions.activities.contract import Done, Failed, Outcome, StepContext
from triggers.types.contract import WatchedTrigger
from triggers.types.file_watcher.folder import Folder, FolderError, name_pattern, watchable_path
from workflows.definition.catalog import Need, catalog
from workflows.definition.config import TriggerConfig
from workflows.definition.graph import Node
from workflows.definition.hints import When
from workflows.uses import Use


def _name_only(wildcards: str) -> str:
    if "/" in wildcards or "\\" in wildcards:
        raise ValueError("must match a file's name, without a folder")
    return wildcards


@catalog.register
class FileWatcherTrigger(WatchedTrigger):
    """Starts a run for each file in a folder of the server, once that file has stopped growing.

    In a run that it did not start, it lists the folder.
    """

    name = "fileWatcherTrigger"
    icon = "folder-search"
    event_input = "filePath"
    source = "triggers.types.file_watcher.source.FileSource"
    outputs = {
        "fileAction": "created, changed, deleted or renamed.",
        "filePath": "The file's full path.",
        "fileName": "Its name.",
        "fileNameWithoutExtension": "Its name up to the last dot.",
        "fileDirectory": "The folder that it is in.",
        "fileOldPath": "Its path before it was renamed.",
    }

    class Config(TriggerConfig):
        directory: Annotated[str, AfterValidator(watchable_path)] = Field(
            min_length=1, description="A full path or a share. No links, and no system folders."
        )
        filter: Annotated[str, AfterValidator(_name_only)] = Field(
            default="*", max_length=255, description="Such as *.csv. Case is ignored."
        )
        watch_type: Literal["created", "changed", "deleted", "renamed", "any"] = Field(
            default="created", description="What must happen to a file."
        )
        include_subdirectories: bool = Field(default=False, description="Also watch the folders below it.")
        settle_seconds: float = Field(
            default=2, ge=0.1, le=3600, description="How long a file must stay unchanged before it counts."
        )
        mode: Literal["auto", "native", "polling"] = Field(
            default="auto", description="`auto` polls network shares, and uses the system's events elsewhere."
        )
        polling_interval_seconds: Annotated[float, When("mode", "auto", "polling")] = Field(
            default=5, ge=0.5, le=86_400, description="The pause between two looks at a polled folder."
        )

        def folder(self) -> Folder:
            """Raises FolderError."""
            roots = settings.NODEPILOT_FILE_ROOTS
            return Folder(self.directory, is_recursive=self.include_subdirectories, roots=roots)

    def needs(self, node: Node) -> list[Need]:
        return [Need("target", "")]

    def summary(self, config: Config) -> str:
        what = "Any change to" if config.watch_type == "any" else config.watch_type.capitalize()
        where = "in and below" if config.include_subdirectories else "in"
        return f"{what} files {config.filter or '*'} {where} {config.directory}"

    def probe(self, config: Config, step: StepContext) -> Outcome:
        step.require_right(Use(None))
        try:
            folder = config.folder()
            folder.identity()
            files = folder.scan()
        except FolderError as error:
            return Failed(str(error))
        pattern = name_pattern(config.filter)
        paths = sorted(path for path in files if pattern.match(os.path.basename(path)))
        lead = f"{len(paths):,} file(s) in {folder.path} match {config.filter or '*'}."
        return Done("\n".join([lead, *paths]))
