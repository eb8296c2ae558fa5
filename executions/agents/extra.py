"""The optional libraries of the AI steps."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from executions.activities.contract import Failure, StepError


@contextmanager
def ai_extra() -> Iterator[None]:
    """Wraps imports that need the `ai` extra, and fails the step in plain words if it is missing."""
    try:
        yield
    except ImportError as error:
        raise StepError(
            "The AI libraries are not installed on this host. Install NodePilot with its `ai` extra "
            f"(pip install 'nodepilot[ai]'). {error}",
            Failure.PERMANENT,
        ) from None


def silence(*loggers: str) -> None:
    """These libraries log what they send and receive, unmasked. We report their failures ourselves."""
    for name in loggers:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
