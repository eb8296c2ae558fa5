"""Form fields that several pages share."""

from copy import copy
from typing import Any

from django import forms


class LinesField(forms.CharField):
    """Text as it was typed: browsers send each line break as CR LF."""

    def __init__(self, *, rows: int = 3, code: bool = False, **options: Any) -> None:
        attributes = {"class": "code", "spellcheck": "false", "autocomplete": "off"} if code else {}
        super().__init__(widget=forms.Textarea({"rows": rows, **attributes}), **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


def ask_again(form: forms.BaseForm, name: str, what: str) -> None:
    """For the password field of a refused form. It comes back empty, which would quietly mean "as before"."""
    if form.data.get(name) and not form.has_error(name):
        form.add_error(name, f"Enter the {what} again.")


def forget_and_ask_again(form: forms.BaseForm, name: str, what: str) -> None:
    """Keeps a secret in a field that shows its text out of the page that reports a refusal."""
    if form.data.get(name):
        data: Any = copy(form.data)
        del data[name]
        form.data = data
        form.add_error(name, f"Enter the {what} again.")
