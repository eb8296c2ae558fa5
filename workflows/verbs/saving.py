"""What the verbs that save a plain model share."""

from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db import models

from nodepilot.core.errors import NotFound, field_refusal
from nodepilot.core.fields import storable

M = TypeVar("M", bound=models.Model)


def require_valid(instance: models.Model) -> None:
    """Checks the fields that people can edit."""
    fields = instance._meta.concrete_fields
    for field in fields:
        value = getattr(instance, field.attname)
        if isinstance(field, models.CharField) and isinstance(value, str) and storable(value) != value:
            raise field_refusal(field.name, "holds a character that cannot be stored.")
    try:
        instance.clean_fields(exclude=[field.name for field in fields if not field.editable])
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise field_refusal(name, messages[0]) from None


def stored_state(instance: M) -> M | None:
    """The row as it is stored, locked until the transaction ends. None for a new instance."""
    if instance._state.adding:
        return None
    stored = type(instance)._default_manager.select_for_update(no_key=True).filter(pk=instance.pk).first()
    if stored is None:
        raise NotFound(f"This {instance._meta.verbose_name} has been deleted.")
    return stored


def editable_fields(instance: models.Model) -> list[str]:
    """Saving only these leaves alone what workers write in the meantime."""
    return [field.name for field in instance._meta.concrete_fields if field.editable]
