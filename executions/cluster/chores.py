"""Short jobs that other modules hand to every cluster. Register them when the app is ready.

    with_housekeeping.add("package.module.function")

They run one after another in the worker that is kept free for short tasks, so each must be quick. Several
clusters may run the same one at once.
"""

import logging
from collections.abc import Callable

from django.db import Error, close_old_connections
from django.utils.module_loading import import_string

from nodepilot.core.outages import is_outage

logger = logging.getLogger(__name__)

Chore = Callable[[], object] | str
"""A function, or its dotted path, which spares every other process the import."""


class Chores:
    def __init__(self) -> None:
        self._chores: list[Chore] = []

    def add(self, chore: Chore) -> None:
        if chore not in self._chores:
            self._chores.append(chore)

    def run(self) -> None:
        """One that fails does not keep the others from running."""
        for chore in self._chores:
            try:
                (import_string(chore) if isinstance(chore, str) else chore)()
            except Exception as error:
                if is_outage(error):
                    return
                logger.exception("The chore %s failed.", chore)
                if isinstance(error, Error):
                    close_old_connections()


with_housekeeping = Chores()
"""Each minute, in one cluster of each name."""

on_heartbeat = Chores()
"""Every two seconds, in each cluster."""
