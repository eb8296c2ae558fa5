"""Validation problems as text for a page."""

from collections.abc import Sequence

from nodepilot.core.fields import storable
from workflows.definition.problems import Problem


def listed(problems: Sequence[Problem], most: int = 100) -> list[str]:
    """Each line begins with the problem's place."""
    lines = [storable(str(problem)) for problem in problems[:most]]
    return [*lines, f"… and {len(problems) - most:,} more"] if len(problems) > most else lines
