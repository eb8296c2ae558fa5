"""The counters of runs, steps and steps on machines."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from django.db import OperationalError
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from executions.models.totals import Total
from executions.states import RunOutcome
from nodepilot.operations.metrics import totals
from workflows.models import Machine, Workflow

Labels = dict[str, list[str]]
"""By the subject of a total."""


def collect() -> Iterator[Metric]:
    # A full disk can still be read, and the gauges matter most then. The totals catch up later.
    with suppress(OperationalError):
        totals.begin()
        totals.keep_up()
    stored: dict[str, list[Total]] = {kind: [] for kind in Total.Kind.values}
    for total in Total.objects.all():
        stored[total.kind].append(total)
    runs, steps = stored[Total.Kind.RUNS], stored[Total.Kind.STEPS]
    workflows = {str(pk): [name, str(pk)] for pk, name in Workflow.objects.values_list("pk", "name")}
    machines = {str(pk): [name, str(pk)] for pk, name in Machine.objects.values_list("pk", "name")}

    # Prometheus sees no increase in a series that starts at 1, and would miss a workflow's first failure.
    seen = {(each.subject, each.ending) for each in runs}
    for pk in map(str, Workflow.objects.filter(is_enabled=True).values_list("pk", flat=True)):
        runs += [
            Total(subject=pk, ending=outcome.value) for outcome in RunOutcome if (pk, outcome) not in seen
        ]

    yield from _counters("runs", "Ended runs", ["workflow", "workflow_id", "outcome"], runs, workflows)
    types = {each.subject: [each.subject] for each in steps}
    yield from _counters("steps", "Steps of ended runs", ["type", "status"], steps, types)
    remote = stored[Total.Kind.REMOTE_STEPS]
    yield from _counters(
        "winrm_steps", "Steps on a machine", ["machine", "machine_id", "status"], remote, machines
    )
    yield _durations(stored[Total.Kind.RUN_DURATIONS])


def _counters(name: str, what: str, names: list[str], rows: list[Total], labels: Labels) -> Iterator[Metric]:
    count = CounterMetricFamily(f"nodepilot_{name}", f"{what}.", labels=names)
    seconds = CounterMetricFamily(f"nodepilot_{name}_seconds", f"{what}: the time they took.", labels=names)
    for row in rows:
        if row.subject in labels:
            count.add_metric([*labels[row.subject], row.ending], row.count)
            seconds.add_metric([*labels[row.subject], row.ending], row.seconds)
    yield from (count, seconds)


def _durations(rows: list[Total]) -> Metric:
    counts = {float(row.subject): row.count for row in rows}
    running = accumulate(counts.get(bound, 0) for bound in totals.DURATION_BOUNDS)
    return HistogramMetricFamily(
        "nodepilot_run_duration_seconds",
        "From a run's admission to its end.",
        buckets=list(zip(map(floatToGoString, totals.DURATION_BOUNDS), running, strict=True)),
        sum_value=sum(row.seconds for row in rows),
    )
