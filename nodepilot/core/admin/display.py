"""How names, states, times and durations look on every page."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal

from django.contrib import admin
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

Tone = Literal["good", "bad", "warning", "busy", "waiting", "paused", "stopped", "off", "note"]
NOTHING = "–"


def badge(text: str, tone: Tone) -> SafeString:
    """The stylesheet gives each tone a symbol as well as a colour."""
    return format_html('<span class="badge {}">{}</span>', tone, text)


def enabled_badge(is_enabled: bool) -> SafeString:
    return badge("Enabled", "good") if is_enabled else badge("Disabled", "off")


def name_with_aside(url: str, name: object, aside: str) -> SafeString:
    """The first cell of a list's row."""
    return format_html('<a class="name" href="{}">{}</a><span class="aside">{}</span>', url, name, aside)


def moment(at: datetime | None) -> str:
    if at is None:
        return NOTHING
    local = timezone.localtime(at)
    exact = local.isoformat(timespec="milliseconds")
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', exact, f"{local:%Y-%m-%d %H:%M:%S}")


def time_column(field: str, heading: str, *, sortable: bool = False) -> Callable[..., str]:
    """A list's column that shows a time: `made = time_column("created_at", "made")` in its ModelAdmin."""

    @admin.display(description=heading, ordering=field if sortable else None)
    def column(_: object, row: object) -> str:
        return moment(getattr(row, field))

    return column


def span(duration: timedelta | None) -> str:
    if duration is None:
        return NOTHING
    # Start and end may come from the clocks of two hosts.
    milliseconds = max(round(duration.total_seconds() * 1000), 0)
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    if milliseconds < 60_000:
        return f"{milliseconds // 100 / 10} s"
    minutes, seconds = divmod(milliseconds // 1000, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s"
