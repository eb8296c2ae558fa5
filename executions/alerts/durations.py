"""Lengths of time as people write them."""

import re

_UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
_PART = re.compile(
    r"([0-9]{1,9}(?:[.,][0-9]{1,9})?)\s*(d(?:ays?)?|h(?:ours?)?|m(?:in(?:utes?)?)?|s(?:ec(?:onds?)?)?)\s*"
)


def in_words(seconds: int) -> str:
    parts = []
    for unit, length in _UNITS.items():
        count, seconds = divmod(seconds, length)
        parts += [f"{count} {unit}"] if count else []
    return " ".join(parts) or "0 s"


def read_seconds(text: str) -> int:
    """Reads `90 min` or `1 d 12 h`. Raises ValueError."""
    text = text.strip().lower()
    if _PART.sub("", text):
        raise ValueError("Write a number and a unit, such as 90 s, 15 min, 2 h or 1 d 12 h.")
    lengths = {unit[0]: length for unit, length in _UNITS.items()}
    return round(
        sum(float(count.replace(",", ".")) * lengths[unit[0]] for count, unit in _PART.findall(text))
    )
