"""Form fields that several pages share."""

from typing import Any

from django import forms


class LinesField(forms.CharField):
    """Text as it was typed: browsers send each line break as CR LF."""

    def __init__(self, *, rows: int = 3, code: bool = False, **options: Any) -> None:
        attributes = {"class": "code", "spellcheck": "false", "autocomplete": "off"} if code else {}
        super().__init__(widget=forms.Textarea({"rows": rows, **attributes}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")
