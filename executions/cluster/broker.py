"""django-q2's ORM broker, with a second queue that belongs to this one cluster."""

import time

from django.db import Error, connection
from django_q.brokers.orm import ORM
from django_q.conf import Conf

from executions.cluster.instance import Instance


class ClusterBroker(ORM):  # type: ignore[misc]
    def dequeue(self) -> list[tuple[int, str]]:
        """Takes a message for good. All of ours can be lost, and none should come back minutes later."""
        instance = Instance.current()
        queues = [self.list_key, instance.own_queue] if instance else [self.list_key]
        try:
            messages = self.get_connection()
            for pk, payload in (
                messages.filter(key__in=queues).order_by("pk").values_list("pk", "payload")[:1]
            ):
                return [(pk, payload)] if messages.filter(pk=pk).delete()[0] else []
        except Error:
            # django-q2 would stall for ten seconds.
            connection.close()
        time.sleep(Conf.POLL)
        return []

    def acknowledge(self, task_id: int) -> None:
        """The message is gone already."""
