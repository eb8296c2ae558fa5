from typing import Literal

from pydantic import Field

from executions.activities.contract import Outcome, StepContext
from executions.activities.file_items import ItemActivity, ItemConfig, done
from executions.activities.file_scripts import run_file_script
from executions.activities.remote import require_no_empty_template
from workflows.definition.catalog import catalog
from workflows.definition.values import compact, to_text

MOST_ITEMS = 5000

_ITEM_KEYS = ("name", "length", "lastWriteTime", "isFolder")


@catalog.register
class FolderOperation(ItemActivity):
    """Copies, moves, deletes, creates, renames, lists or looks for one folder."""

    name = "folderOperation"
    kind = "folder"
    outputs = {
        **ItemActivity.outputs,
        "items": f"After list: the first {MOST_ITEMS:,} children by name, as JSON.",
        "count": "After list: the number of all children.",
        "truncated": "After list: `true` if `items` leaves some out.",
    }

    class Config(ItemConfig):
        operation: Literal["copy", "move", "delete", "exists", "create", "rename", "list"] = Field(
            description="Copy and delete take all that is inside. Copy merges; move fails on a taken name."
        )

    def run_on_target(self, config: ItemConfig, step: StepContext) -> Outcome:
        if config.operation in ("delete", "move", "rename"):
            require_no_empty_template(step, "path")
        if config.operation != "list":
            return super().run_on_target(config, step)
        arguments = {"Path": config.path, "MostItems": MOST_ITEMS}
        answer = run_file_script(step, "list_folder.ps1", arguments=arguments, reads_only=True)
        items = compact([{key: item[key] for key in _ITEM_KEYS} for item in answer["Children"]])
        count = answer["Total"]
        return done(config, items, items=items, count=str(count), truncated=to_text(count > MOST_ITEMS))
