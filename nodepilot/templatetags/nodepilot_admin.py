"""For the frame of every admin page, Django's own included, and for the dashboard."""

from datetime import datetime, timedelta

from django import template
from django.utils import dateformat, timezone
from django.utils.html import format_html

from nodepilot.core.admin import navigation
from nodepilot.core.admin.display import moment

register = template.Library()
register.filter(moment)
_UNITS = (("d", timedelta(days=1), 2), ("h", timedelta(hours=1), 2), ("min", timedelta(minutes=1), 1))


@register.simple_tag(takes_context=True)
def navigation_areas(context: template.Context) -> list[navigation.Area]:
    request = context.get("request")
    return navigation.areas(context.get("available_apps") or [], request.path if request else "")


@register.simple_tag(takes_context=True)
def current_section(context: template.Context) -> navigation.Section | None:
    return next(
        (each for area in navigation_areas(context) for each in area.sections if each.is_current), None
    )


@register.filter
def day_and_time(at: datetime) -> str:
    local = timezone.localtime(at)
    return dateformat.format(
        local, "D j M, H:i" if local.year == timezone.localdate().year else "D j M Y, H:i"
    )


@register.filter
def from_now(at: datetime) -> str:
    """Such as "in 5 min" or "3 h ago", with the exact time as its tooltip."""
    ahead = at - timezone.now()
    rough = (f"{abs(ahead) // unit} {name}" for name, unit, least in _UNITS if abs(ahead) >= least * unit)
    distance = next(rough, f"{abs(ahead).seconds} s")
    words = f"in {distance}" if ahead > timedelta() else f"{distance} ago"
    local = timezone.localtime(at)
    exact = f"{local:%Y-%m-%d %H:%M:%S}"
    return format_html('<time datetime="{}" title="{}">{}</time>', local.isoformat(), exact, words)
