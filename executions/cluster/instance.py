"""The cluster that this process belongs to. Its main process hands that down in the environment."""

import json
import os
import socket
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
from django.conf import settings
from django_q.conf import Conf
from django_q.humanhash import humanize

_VARIABLE = "NODEPILOT_CLUSTER_INSTANCE"


@dataclass(frozen=True)
class Instance:
    id: uuid.UUID
    main_pid: int

    @classmethod
    def create(cls, instance_id: uuid.UUID | None = None) -> "Instance":
        """Makes this process the main one of a new cluster."""
        instance = cls(instance_id or uuid.uuid4(), os.getpid())
        os.environ[_VARIABLE] = json.dumps([instance.id.hex, instance.main_pid])
        return instance

    @classmethod
    def current(cls) -> "Instance | None":
        if _VARIABLE not in os.environ:
            return None
        instance_id, main_pid = json.loads(os.environ[_VARIABLE])
        return cls(uuid.UUID(instance_id), main_pid)

    @property
    def own_queue(self) -> str:
        """For messages that only this cluster should take. django-q2's stock broker has no such queue."""
        return f"{Conf.CLUSTER_NAME}@{self.id.hex}" if Conf.BROKER_CLASS else str(Conf.CLUSTER_NAME)

    def __str__(self) -> str:
        return f"{Conf.CLUSTER_NAME} ({humanize(self.id.hex)} on {socket.gethostname()})"

    @cached_property
    def stop_flag(self) -> "StopFlag":
        return StopFlag(settings.NODEPILOT_HOME / f"stop-{self.id.hex}", self.main_pid)


@dataclass(frozen=True)
class StopFlag:
    """Has the methods of an Event, and counts as set once the main process is gone.

    It is a file, because setting a multiprocessing.Event hangs if one of its waiters was killed.
    """

    path: Path
    main_pid: int

    def set(self) -> None:
        self.path.touch()

    def is_set(self) -> bool:
        return self.path.exists() or not is_alive(self.main_pid)

    def wait(self, seconds: float) -> bool:
        time.sleep(seconds)
        return self.is_set()


def is_alive(pid: int) -> bool:
    if sys.platform == "win32":
        # Windows has no zombies, and reads every process of the host to tell the status of one.
        return psutil.pid_exists(pid)
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
