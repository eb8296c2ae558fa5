"""Everything lives in one root folder, whose id clients of the original NodePilot know."""

import uuid
from typing import Any

from rest_framework import serializers

from nodepilot.core.api.fields import Guid

ROOT_FOLDER_ID = uuid.UUID(int=1)
ROOT_FOLDER_PATH = "/"


class FolderId(Guid):
    def __init__(self) -> None:
        super().__init__(required=False, allow_null=True)

    def to_internal_value(self, data: Any) -> uuid.UUID:
        if super().to_internal_value(data) != ROOT_FOLDER_ID:
            raise serializers.ValidationError(f"There is no such folder. The root is {ROOT_FOLDER_ID}.")
        return ROOT_FOLDER_ID
