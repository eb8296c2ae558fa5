"""How a time is written for other programs."""

from datetime import UTC, datetime


def iso_utc(moment: datetime) -> str:
    """Always with a fraction, so that times sort as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
