"""The form of a resource. A secret goes in and never comes out."""

from collections.abc import Mapping
from typing import Any, TypeVar

from django import forms
from django.db.models import Model

from nodepilot.core.admin.fields import ask_again, forget_and_ask_again
from workflows.resources.registry import kind_of
from workflows.rights import Rights

M = TypeVar("M", bound=Model)


def password_field(*, strip: bool = False, **options: Any) -> forms.CharField:
    return forms.CharField(
        strip=strip, widget=forms.PasswordInput({"autocomplete": "new-password"}), **options
    )


class ResourceForm(forms.ModelForm[M]):
    """Has a field for each of the kind's secrets and, once an optional one is stored, a box to remove it."""

    secret_words: Mapping[str, str] = {}
    """What a secret is called in sentences and in `remove_WORD`, if not by its name."""

    def __init__(self, data: Any, rights: Rights, instance: M) -> None:
        super().__init__(data, instance=instance)
        self.rights, self.kind = rights, kind_of(type(instance))
        self._words = {name: self.secret_words.get(name, name) for name in self.kind.secrets}
        for name, column in self.kind.secrets.items():
            word = self._words[name]
            field = self.fields.setdefault(name, password_field(required=not column.blank))
            if not getattr(instance, column.name):
                self.fields.pop(f"remove_{word}", None)
                continue
            field.required = False
            field.help_text = self.help_when_stored(field, word.replace("_", " "))
            if column.blank:
                self.fields.setdefault(f"remove_{word}", forms.BooleanField(required=False))

    def help_when_stored(self, field: forms.Field, word: str) -> str:
        return f"The {word} is never shown. Leave this blank to keep it."

    def entered_secrets(self) -> dict[str, Any]:
        """As verbs take them: None keeps one, and an empty value removes it."""
        given = self.cleaned_data
        return {
            name: given[name] if given[name] or given.get(f"remove_{word}") else None
            for name, word in self._words.items()
        }

    def submit(self) -> None:
        """Calls the verb."""
        self.kind.save(self.rights.user, self.instance, **self.entered_secrets())

    def changes_nothing(self) -> bool:
        """For a kind where saving has a price."""
        return False

    def forget_secrets(self) -> None:
        """Before a refused form is shown again."""
        for name, word in self._words.items():
            is_hidden = isinstance(self.fields[name].widget, forms.PasswordInput)
            (ask_again if is_hidden else forget_and_ask_again)(self, name, word.replace("_", " "))
