"""Saving what workflows refer to by name."""

from django.db import IntegrityError, transaction

from nodepilot.core.errors import Conflict, field_refusal
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection


def save_under_its_name(instance: Calendar | Connection) -> None:
    if "{{" in instance.name:
        raise field_refusal("name", "must not look like a template.")
    try:
        with transaction.atomic():
            instance.save()
    except IntegrityError:
        message = f"name: there is already a {instance._meta.verbose_name} called '{instance.name}'."
        raise Conflict(message, field="name") from None
