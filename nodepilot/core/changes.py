"""Says what a change did, for the audit log. No entry can be taken back, so a doubtful value is left out."""

import re
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Model

_MOST_CHARACTERS = 300
_MOST_MEMBERS = 50
# A header, a connection string, a command's option, a logon before an @, or a query without a scheme.
_MAY_HOLD_SECRET = re.compile(
    r"(?:pass|pwd|kennwort|secret|token|key|auth|cookie|credential|sig)[\w -]{0,30}[\\\"']{0,2} {0,9}[:=]"
    r"|(?<!\w)-[\w-]{0,30}(?:pass|pwd|secret|token|key|auth)|\b(?:bearer|basic) \S{8}|[:/][^\s/@]{1,200}@"
    r"|\A[^\s:]*\?\w+=",
    re.IGNORECASE,
)
# Many services put a token into the path or the query.
_AFTER_THE_HOST = re.compile(r"(://[^\s/?#;]*[/?#;])\S+")


@dataclass(frozen=True)
class Unshown:
    """Of this, the log says only that it changed."""

    value: object


def values_of(row: Model) -> dict[str, object]:
    """The fields that people can edit, by their labels."""
    fields = (field for field in row._meta.fields if field.editable)
    return {str(field.verbose_name): getattr(row, field.name) for field in fields}


def describe(
    before: Mapping[str, object],
    after: Mapping[str, object],
    holds_secret: Callable[[str], bool] = lambda text: False,
) -> str:
    """As in `port: 5985 → 5986; groups: added 'Admin'`. Of a set, it names what came and what went."""

    def shown(value: object) -> str:
        text = _in_words(value)
        if holds_secret(text) or _MAY_HOLD_SECRET.search(text, 0, 2 * _MOST_CHARACTERS):
            return "(not shown)"
        text = _AFTER_THE_HOST.sub(r"\1…", text)
        text = text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"
        return f"'{text}'" if value and isinstance(value, str | Model) else text

    def listed(verb: str, members: Set[object]) -> list[str]:
        texts, more = sorted(map(shown, members)), len(members) - _MOST_MEMBERS
        rest = f" and {more:,} more" if more > 0 else ""
        return [f"{verb} {', '.join(texts[:_MOST_MEMBERS])}{rest}"] if texts else []

    def difference(old: object, new: object) -> str:
        if isinstance(old, Set) and isinstance(new, Set):
            return ", ".join(listed("added", new - old) + listed("removed", old - new))
        if isinstance(old, Unshown) or isinstance(new, Unshown) or shown(old) == shown(new):
            return "changed"
        return f"{shown(old)} → {shown(new)}"

    changed = (name for name in after if before[name] != after[name])
    return "; ".join(f"{name}: {difference(before[name], after[name])}" for name in changed)


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return "none" if value in (None, "") else str(value)
