"""A run that waits for capacity says so, and only those who may see the holder learn its name."""

import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from executions import verbs
from executions.activities.contract import Scarce
from executions.api.representations import show_execution
from executions.cluster.inline import driving
from executions.cluster.shortages import forget_past_waits, waits_for_capacity
from executions.engine.storage.set_aside import set_aside
from executions.models import DriverLease, Execution
from executions.models.capacity import StepWait
from nodepilot.core.models import ClusterHeartbeat
from nodepilot.operations.doctor import stored
from tests.support.admin import granted, make_run, make_workflow, run_url, text_of
from tests.support.engine import finish, step_reaches, wait_until, with_types
from tests.support.gates import Gate, gated
from workflows.rights import Rights

pytestmark = pytest.mark.postgresql

RUN_LIST = "/admin/executions/execution/"


def a_while_ago():
    return timezone.now() - timedelta(seconds=5)


def part(response, id):
    return text_of(response, f"//*[@id='{id}']")


@pytest.fixture
def starved(db):
    """It waits while the only driver is full of another workflow's runs."""
    later = timezone.now() + timedelta(hours=1)
    ClusterHeartbeat.objects.create(id=uuid.uuid4(), name="default", host="a", pid=1, seen_at=later)
    lease = DriverLease.objects.create(cluster="default", pid=1, expires_at=later, has_room=False)
    make_run(make_workflow("<b>Hog"), status="Running", owner=lease, cluster="default")
    since = a_while_ago()
    return make_run(
        make_workflow("Small"), status="Pending", cluster="default", wake_at=since, created_at=since
    )


def test_every_place_says_that_it_waits_and_names_the_holder(starved, administrator):
    home = administrator.get("/admin/")

    assert "1 run waits for run slots in the cluster 'default'" in part(home, "warnings")
    assert "held by <b>Hog" in part(home, "warnings")
    assert "Healthy" not in part(home, "figures")
    assert "held by <b>Hog" in part(administrator.get(run_url("change", starved)), "capacity")
    assert text_of(administrator.get(RUN_LIST)).count("Waiting for capacity") == 1
    [wait] = show_execution(Rights(None), starved.pk)["waitsForCapacity"]
    assert (wait["things"], wait["stepId"], wait["heldByWorkflowName"]) == ("run slots", None, "<b>Hog")
    [finding] = stored.capacity()
    assert (finding.level, finding.message.endswith("Most are held by '<b>Hog'.")) == ("warning", True)


def test_the_holder_is_hidden_from_those_who_may_not_see_it(starved, guest):
    client = granted(guest, "view", starved.workflow)
    hog = str(Execution.objects.get(status="Running").workflow_id)

    pages = [client.get(address) for address in ("/admin/", run_url("change", starved))]
    shown = show_execution(Rights(pages[0].wsgi_request.user), starved.pk)

    for page in pages:
        assert "held by another workflow" in text_of(page)
        assert "Hog" not in page.text
        assert hog not in page.text
    [wait] = shown["waitsForCapacity"]
    assert (wait["heldByWorkflowId"], wait["heldByWorkflowName"]) == (None, None)


def test_while_a_driver_has_room_only_a_long_wait_is_reported(starved):
    DriverLease.objects.update(has_room=True)
    Execution.objects.filter(pk=starved.pk).update(wake_at=timezone.now() + timedelta(hours=1))
    assert [each.level for each in stored.capacity()] == ["ok"]

    Execution.objects.filter(pk=starved.pk).update(wake_at=timezone.now() - timedelta(minutes=2))
    assert [each.level for each in stored.capacity()] == ["warning"]
    assert show_execution(Rights(None), starved.pk)["waitsForCapacity"] == []


class QueuedGate(Gate):
    def __init__(self, holder):
        super().__init__()
        self._scarce = Scarce("PowerShell hosts", holder.pk)

    def run(self, config, step):
        with step.queued("Waiting for a host.", self._scarce):
            return super().run(config, step)


def test_a_waiting_step_is_reported_for_as_long_as_it_waits(transactional_db, administrator):
    gate = QueuedGate(make_workflow("Hog"))
    with driving(with_types(gate)):
        run = verbs.start(None, gated("Small"))
        step_reaches(run, "hold", reason="Waiting for a host.")
        wait_until(lambda: StepWait.objects.update(since=a_while_ago()))
        Execution.objects.update(created_at=a_while_ago())
        forget_past_waits()
        page, home = administrator.get(run_url("change", run)), administrator.get("/admin/")
        [wait] = show_execution(Rights(None), run.pk)["waitsForCapacity"]
        gate.opened.set()
        finish(run)

    assert "Most of the PowerShell hosts are held by Hog." in part(page, "step-1")
    assert "Waiting for capacity" in part(page, "run-heading")
    assert "1 run waits for PowerShell hosts" in part(home, "warnings")
    assert (wait["stepId"], wait["heldByWorkflowName"]) == ("hold", "Hog")
    assert not StepWait.objects.exists()


def test_a_wait_under_a_lost_driver_does_not_count(starved):
    Execution.objects.filter(pk=starved.pk).update(wake_at=None)
    StepWait.objects.create(execution=starved, epoch=0, position=0, things="hosts", since=a_while_ago())

    assert [each.level for each in stored.capacity()] == ["ok"]
    forget_past_waits()
    assert not StepWait.objects.exists()


def test_nothing_waits_for_capacity_once_the_last_worker_is_dead(starved):
    held = Execution.objects.get(status="Running")
    StepWait.objects.create(execution=held, epoch=0, position=0, things="hosts", since=a_while_ago())
    assert Execution.objects.filter(waits_for_capacity()).count() == 2

    DriverLease.objects.update(expires_at=a_while_ago())

    assert not Execution.objects.filter(waits_for_capacity()).exists()
    assert [each.level for each in stored.capacity()] == ["ok"]


def test_a_run_that_was_stored_without_a_lane_and_set_aside_counts_for_its_workflow(starved):
    held = Execution.objects.filter(status="Running")
    held.update(lane="")
    set_aside([held.get().pk], timezone.now() + timedelta(hours=1))

    [finding] = stored.capacity()

    assert finding.message.endswith("Most are held by '<b>Hog'.")
