"""Everything is read from the database when it is asked for, so any web process gives the same answer."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from nodepilot.core.discovery import import_modules_of


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        for subject in import_modules_of("nodepilot.operations.metrics.subjects"):
            yield from subject.collect()
