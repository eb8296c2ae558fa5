"""The audit log as CSV for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC

from django.db.models import QuerySet

from nodepilot.core import audit
from nodepilot.core.models import AuditEntry, User
from nodepilot.core.roles import require

SYSTEM = "(system)"
_COLUMNS = ("Time", "Actor", "Action", "Object", "Object id", "Detail")
_ENTRIES_PER_QUERY = 1000
# What begins with a letter is text to a spreadsheet, except truth values, and dates and sums like "Mar 5".
_STAYS_TEXT = re.compile(r"(?!(true|false)\s*$|[^\W\d_]+[\W\d]*\d[\W\d]*([ap]m?)?$)[^\W\d_]", re.IGNORECASE)
# Where the list separator is a semicolon, Excel disregards our quotes and begins new cells at these points.
_INNER_FORMULA = re.compile(r"""(?<=[;\t\r\n])(?=[ "]*[=+\-@])""")


def export(actor: User, entries: QuerySet[AuditEntry], filters: str) -> Iterator[bytes]:
    """The export is on record before its first byte leaves."""
    require(actor, "core.view_auditentry", "export the audit log")
    audit.record(actor, "audit.export", audit.Named("Audit log"), filters or "everything")
    return _chunks(entries.select_related("erasable").order_by("-at", "-pk"))


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from taking the cell for a formula, a number or a date."""
    cell = _INNER_FORMULA.sub("'", cell)
    return cell if not cell or _STAYS_TEXT.match(cell) else f"'{cell}"


def _chunks(entries: QuerySet[AuditEntry]) -> Iterator[bytes]:
    # Without the byte order mark, Excel reads the file in the local code page.
    yield _lines([_COLUMNS]).encode("utf-8-sig")
    # One short query per chunk, so that a slow download keeps no cursor or snapshot open.
    rest = entries
    while some := list(rest[:_ENTRIES_PER_QUERY]):
        yield _lines(map(_cells, some)).encode()
        last = some[-1]
        rest = entries.filter(at__lte=last.at).exclude(at=last.at, pk__gte=last.pk)


def _cells(entry: AuditEntry) -> tuple[str, ...]:
    return (
        # With "UTC" at its end it is no date to a spreadsheet, and it still sorts by time.
        f"{entry.at.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f} UTC",
        as_text(entry.actor) or SYSTEM,
        as_text(entry.action),
        as_text(entry.object_name),
        str(entry.object_id or ""),
        as_text(entry.whole_detail),
    )


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
