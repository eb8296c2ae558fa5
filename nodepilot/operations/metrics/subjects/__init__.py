"""One module per subject. Each has `collect()`, which reads the database and yields metric families.

Nothing is kept in memory, so any web process gives the same answer.
"""

from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from nodepilot.core.discovery import import_modules_of


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        for subject in import_modules_of(__name__):
            yield from subject.collect()
