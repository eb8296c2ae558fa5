"""Tasks that run for as long as their cluster does, such as the trigger watcher.

Each gets a worker of its own on top of NODEPILOT_WORKERS. The keeper starts it again when it is missing,
and a stopping cluster waits for it. A file with its process id says that it runs, so that the keeper needs
no query.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from executions.cluster.instance import Instance, is_alive


@dataclass(frozen=True)
class LongTask:
    function: str
    """The dotted path of the django-q2 task."""

    def is_running(self, instance: Instance) -> bool:
        """For the keeper. It clears the file of a task that has died, so that another can take its turn."""
        try:
            pid = self._pid_file(instance).read_text()
        except FileNotFoundError:
            return False
        if not pid or is_alive(int(pid)):
            return True
        self.forget(instance)
        return False

    def forget(self, instance: Instance) -> None:
        self._pid_file(instance).unlink(missing_ok=True)

    @contextmanager
    def turn(self, instance: Instance) -> Iterator[bool]:
        """For the task itself. False means that this cluster runs it already."""
        try:
            with self._pid_file(instance).open("x") as file:
                file.write(str(os.getpid()))
        except FileExistsError:
            yield False
            return
        try:
            yield True
        finally:
            self.forget(instance)

    def _pid_file(self, instance: Instance) -> Path:
        return settings.NODEPILOT_HOME / f"{self.function.rpartition('.')[2]}-{instance.id.hex}.pid"


registered: list[LongTask] = []
"""Add to it when the app is ready."""


def stop_check(instance: Instance | None) -> Callable[[], bool]:
    """Whether a task in this worker should end: its cluster is stopping, or its sentinel has died."""
    parent_pid = os.getppid()
    return lambda: os.getppid() != parent_pid or bool(instance and instance.stop_flag.is_set())
