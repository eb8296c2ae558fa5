import os
import uuid
from argparse import SUPPRESS
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django_q.conf import Conf

from executions.cluster.instance import Instance
from executions.cluster.main_process import ClusterProcess
from nodepilot.core.errors import Refusal
from nodepilot.management.base import NodePilotCommand
from nodepilot.server.process import on_end_of_input, on_signals, take_input


class Command(NodePilotCommand):
    help = "Run a django-q2 cluster without a supervisor. It hands its runs over when it is stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("-n", "--name", help="The cluster to join (default).")
        parser.add_argument("--supervised", type=uuid.UUID, help=SUPPRESS)

    def handle(self, *args: Any, **options: Any) -> None:
        if name := options["name"]:
            # django-q2 has read the variable already, so its own --name would consume the default queue.
            Conf.CLUSTER_NAME = os.environ["Q_CLUSTER_NAME"] = name
        if len(Conf.CLUSTER_NAME) > 50 or "@" in Conf.CLUSTER_NAME:
            raise Refusal("A cluster's name has at most 50 characters, and no '@'.")
        instance = Instance.create(options["supervised"])
        on_signals(instance.stop_flag.set)
        if options["supervised"]:
            take_input()
        cluster = ClusterProcess(instance)
        cluster.start()
        # Only now, so that the sentinel is forked from a process with one thread.
        if options["supervised"]:
            on_end_of_input(instance.stop_flag.set)
        if not cluster.keep():
            raise CommandError("The cluster's sentinel died.")
