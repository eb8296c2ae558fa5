"""A log line as plain text or as one JSON object. Loggers name a run or a step through `extra`."""

import json
import logging
import time
from datetime import UTC, datetime
from functools import lru_cache

_FIELDS = ("run_id", "step_id", "workflow_id")


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = f"{_local_time(int(record.created))},{int(record.msecs):03d}"
        line = f"{when} {record.levelname} {record.name}: {record.getMessage()}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


@lru_cache(maxsize=1)
def _local_time(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **{name: str(getattr(record, name)) for name in _FIELDS if hasattr(record, name)},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)
