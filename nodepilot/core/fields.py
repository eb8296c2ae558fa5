"""Model fields for text that comes from outside."""

from typing import Any

from django.db import models


def storable(text: str) -> str:
    """Escape what databases refuse: NUL, and halves of surrogate pairs (undecodable bytes)."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\u0000")


class SafeTextField(models.TextField[str, str]):
    """Text that never fails a write or a lookup."""

    def get_prep_value(self, value: Any) -> Any:
        return storable(value) if isinstance(value, str) else super().get_prep_value(value)
