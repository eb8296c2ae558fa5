from typing import Annotated, Literal

from pydantic import Field

from executions.activities.contract import Failed, Failure, Outcome, StepContext
from executions.activities.files.file_items import (
    PICKS_OR_LISTS,
    ItemActivity,
    ItemConfig,
    NewerThan,
    OlderThan,
    Pattern,
    Subdirectories,
    done,
    require_plain_pattern,
)
from executions.activities.files.file_scripts import run_file_script
from executions.activities.remote import require_no_empty_template, script_arguments
from workflows.definition.catalog import catalog
from workflows.definition.values import compact

_ITEM_KEYS = ("name", "length", "lastWriteTime", "isFolder")
_LEAST_ITEM_BYTES = 80


@catalog.register
class FolderOperation(ItemActivity):
    """Copies, moves, deletes, creates, renames, lists or looks for one folder."""

    name = "folderOperation"
    icon = "folder"
    kind = "folder"
    outputs = {
        **ItemActivity.outputs,
        "items": "After list: the children by name, each with name, length, lastWriteTime and isFolder.",
        "count": "After list: the number of `items`. Else with a pattern: the number of `files`.",
    }
    output_types = {**ItemActivity.output_types, "items": "list"}

    class Config(ItemConfig):
        operation: Literal["copy", "move", "delete", "exists", "create", "rename", "list"] = Field(
            description="Without `pattern`, copy, move and delete take all that is inside. Copy merges; "
            "move fails on a taken name."
        )
        pattern: Annotated[Pattern, PICKS_OR_LISTS] = ""
        older_than_days: Annotated[OlderThan, PICKS_OR_LISTS] = None
        newer_than_days: Annotated[NewerThan, PICKS_OR_LISTS] = None
        include_subdirectories: Annotated[Subdirectories, PICKS_OR_LISTS] = False

    def run_on_target(self, config: ItemConfig, step: StepContext) -> Outcome:
        if config.operation in ("delete", "move", "rename"):
            require_no_empty_template(step, "path")
        if config.operation != "list":
            return super().run_on_target(config, step)
        require_plain_pattern(config, step)
        arguments = script_arguments(config, mostItems=step.result_limit // _LEAST_ITEM_BYTES)
        scripts = ("trees.ps1", "matches.ps1", "list_folder.ps1")
        answer = run_file_script(step, *scripts, arguments=arguments, paths=config.paths, reads_only=True)
        if "TooMany" in answer:
            what = "or more matches" if config.pattern else "children"
            return Failed(
                f"The folder has {answer['TooMany']:,} {what}, whose list is over the limit of "
                f"{step.result_limit / 2**20:g} MiB (NODEPILOT_RESULT_LIMIT_MIB).",
                Failure.PERMANENT,
            )
        items = [{key: item[key] for key in _ITEM_KEYS} for item in answer["Children"]]
        return done(config, compact(items), items=items, count=len(items))
