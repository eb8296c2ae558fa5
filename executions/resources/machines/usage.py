"""How much each machine is used by the workflows that the caller may see, in four queries."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from executions.models import Execution, Step
from executions.states import UNDER_WAY, Status
from workflows.models import Machine
from workflows.models.dependency import Dependency
from workflows.rights import Rights

RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Usage:
    workflows: int
    recent_steps: int
    recent_failed_steps: int
    active_runs: int


def usage_of(rights: Rights, machines: Sequence[Machine]) -> dict[uuid.UUID, Usage]:
    ids = [machine.pk for machine in machines]
    steps = Step.objects.filter(machine_id__in=ids).order_by().values_list("machine_id")
    recent = steps.filter(
        rights.workflow_filter(through="execution__workflow__"), started_at__gte=timezone.now() - RECENT
    ).annotate(total=Count("*"), failed=Count("status", filter=Q(status=Status.FAILED)))
    recent_counts = {pk: (total, failed) for pk, total, failed in recent}
    live_runs = Execution.objects.live().filter(rights.workflow_filter(through="workflow__"))
    under_way = steps.filter(execution__in=live_runs, status__in=UNDER_WAY)
    active = dict(under_way.annotate(runs=Count("execution", distinct=True)))
    workflows = _count_workflows(rights)
    return {pk: Usage(workflows[pk], *recent_counts.get(pk, (0, 0)), active.get(pk, 0)) for pk in ids}


def _count_workflows(rights: Rights) -> Counter[uuid.UUID]:
    """A workflow counts if its latest or its published version names the machine."""
    by_name, by_host = defaultdict(set), defaultdict(set)
    # All machines, since one that the caller cannot see may have taken a host name as its name.
    for pk, name, hostname in Machine.objects.values_list("pk", "name", "hostname"):
        by_name[name.lower()].add(pk)
        by_host[hostname.lower()].add(pk)

    def machines_called(target: str) -> set[uuid.UUID]:
        """In the order of `Machine.objects.called`."""
        try:
            return {uuid.UUID(target)}
        except ValueError:
            return by_name.get(target) or by_host.get(target, set())

    dependencies = Dependency.objects.filter(rights.workflow_filter(through="workflow__"), kind="machine")
    targets = dependencies.values_list("workflow", "written").distinct()
    uses = {(workflow, pk) for workflow, text in targets for pk in machines_called(text.lower())}
    return Counter(pk for _, pk in uses)
