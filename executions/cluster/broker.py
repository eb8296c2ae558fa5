"""django-q2's ORM broker, with a second queue that belongs to this one cluster."""

import time

from django.db import Error, connection
from django_q.brokers.orm import ORM
from django_q.conf import Conf
from django_q.models import OrmQ

from executions.cluster.instance import Instance

# It is asked twice a second, and building the query would cost more than running it.
_OLDEST_MESSAGE = 'SELECT id, payload FROM django_q_ormq WHERE "key" IN (%s, %s) ORDER BY id LIMIT 1'


class ClusterBroker(ORM):  # type: ignore[misc]
    def dequeue(self) -> list[tuple[int, str]]:
        """Takes a message for good. All of ours can be lost, and none should come back minutes later."""
        instance = Instance.current()
        queues = [self.list_key, instance.own_queue if instance else self.list_key]
        try:
            with connection.cursor() as cursor:
                cursor.execute(_OLDEST_MESSAGE, queues)
                oldest = cursor.fetchone()
            if oldest:
                return [oldest] if OrmQ.objects.filter(pk=oldest[0]).delete()[0] else []
        except Error:
            # django-q2 would stall for ten seconds.
            connection.close()
        time.sleep(Conf.POLL)
        return []

    def acknowledge(self, task_id: int) -> None:
        """The message is gone already."""
