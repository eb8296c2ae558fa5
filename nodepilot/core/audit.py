"""Writes the audit log."""

from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q

from nodepilot.core import quick_sql
from nodepilot.core.models import AuditEntry, ErasableDetail, User


class Named(NamedTuple):
    """A subject that is no row, such as a name that failed to sign in."""

    name: str
    pk: UUID | None = None

    def __str__(self) -> str:
        return self.name


def record(actor: User | None, action: str, subject: Any, detail: str = "", erasable: str = "") -> None:
    """Call it inside the transaction that makes the change."""
    entry = AuditEntry(
        actor=actor.username if actor else "",
        action=action,
        object_id=subject.pk,
        object_name=str(subject),
        detail=detail,
    )
    quick_sql.insert(entry)
    if erasable:
        ErasableDetail.objects.create(entry_id=entry.pk, text=erasable)


def erase_values_with(secret: str) -> None:
    ErasableDetail.objects.filter(text__contains=secret).delete()


def erase_values(action: str, subject: Any) -> None:
    """Also those of an earlier subject of that name."""
    same = Q(entry__object_id=subject.pk) | Q(entry__object_name__iexact=str(subject))
    ErasableDetail.objects.filter(same, entry__action=action).delete()
