from typing import Any

from nodepilot.core import quick_sql
from nodepilot.core.models import AuditEntry, User


def record(actor: User | None, action: str, subject: Any, detail: str = "") -> None:
    """Call it inside the transaction that makes the change."""
    entry = AuditEntry(
        actor=actor.username if actor else "",
        action=action,
        object_id=subject.pk,
        object_name=str(subject),
        detail=detail,
    )
    quick_sql.insert(entry)
