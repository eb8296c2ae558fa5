"""How a cluster starts. tests/system/test_serving.py has one that spawns its workers."""

import os

import pytest
from django.utils import timezone

from executions.cluster.sentinel import start_method
from nodepilot.core.models import ClusterHeartbeat
from nodepilot.server.supervisor import Cluster


def test_macos_forks_no_worker_since_getproxies_could_abort_it():
    assert [start_method(each) for each in ("darwin", "win32", "linux")] == ["spawn", "spawn", "fork"]


def looks_until_restart(cluster):
    return next(looks for looks in range(1, 1000) if cluster._has_fallen_silent())


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_the_time_to_start_lasts_until_a_worker_has_beaten():
    cluster = Cluster(None)
    assert not cluster._has_fallen_silent()
    by_keeper = ClusterHeartbeat(cluster._instance_id, "default", "host", os.getpid(), timezone.now())
    by_keeper.save()

    assert looks_until_restart(cluster) > 120

    ClusterHeartbeat.objects.update(seen_at=timezone.now())

    assert looks_until_restart(cluster) < 20
