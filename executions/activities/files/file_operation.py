from typing import Literal

from pydantic import Field

from executions.activities.files.file_items import ItemActivity, ItemConfig
from workflows.definition.catalog import catalog


@catalog.register
class FileOperation(ItemActivity):
    """Copies, moves, deletes, creates, renames or looks for one file, or takes all that match."""

    name = "fileOperation"
    icon = "file"
    kind = "file"

    class Config(ItemConfig):
        operation: Literal["copy", "move", "delete", "exists", "create", "rename"] = Field(
            description="Create makes an empty file and its parents."
        )
