"""Logging that never waits for whoever reads standard error.

logging's QueueHandler copies each record, bounds no bytes, and loses its listener in a fork.
"""

import logging
import multiprocessing.util
import os
import select
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import TextIO

# No format shows these, and this is logging's documented way not to look them up for each line.
logging._srcfile = None
logging.logThreads = logging.logMultiprocessing = False

_GATHER_SECONDS = 0.01
# A pipe takes this much in one piece, so the lines of several processes do not mix.
_PIPE_BYTES = getattr(select, "PIPE_BUF", 4096)
_FILE_BYTES = 256 * 1024


class BackgroundHandler(logging.Handler):
    """Queues lines for a thread that writes them. Past `most_bytes` it drops and counts them."""

    def __init__(
        self, stream: TextIO | None = None, most_bytes: int = 8 * 1024 * 1024, exit_seconds: float = 5
    ) -> None:
        super().__init__()
        self._stream, self._most_bytes, self._exit_seconds = stream or sys.stderr, most_bytes, exit_seconds
        self._reset()
        if sys.platform != "win32":
            # The parent writes what was queued, and its thread does not come along.
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._has_writer = False
        # Callers raise the first of each pair, under the handler's lock, and the writer the second.
        self._queued = self._written = 0
        self._dropped = self._reported = 0
        self._gave_up_at = -1

    def emit(self, record: logging.LogRecord) -> None:
        backlog = self._queued - self._written
        if backlog >= self._most_bytes:
            self._dropped += 1
            return
        try:
            line = self._line(record)
        except Exception as error:
            # logging's own report would go straight to the stream, and show the arguments.
            line = self._own_line(f"A line of {record.name} cannot be written: {type(error).__name__}.")
        self._queued += len(line)
        self._lines.put(line)
        if not self._has_writer:
            self._start_writer()
        elif backlog > self._most_bytes // 8:
            # The writer needs the interpreter's lock after each write, and a busy caller would starve it.
            time.sleep(0)

    def flush(self) -> None:
        """logging calls this at the exit. It waits as long as the reader keeps taking lines."""
        goal, written, since = self._queued, self._written, time.monotonic()
        while (self._written < goal or self._reported < self._dropped) and self._written != self._gave_up_at:
            time.sleep(0.002)
            if self._written != written:
                written, since = self._written, time.monotonic()
            elif time.monotonic() - since > self._exit_seconds:
                self._gave_up_at = written

    def _start_writer(self) -> None:
        self._has_writer = True
        # A child that multiprocessing has forked runs these at its end, but not those of atexit.
        multiprocessing.util.Finalize(None, self.flush, exitpriority=-100)
        try:
            threading.Thread(target=self._keep_writing, name="log", daemon=True).start()
        except RuntimeError:
            # Python starts no thread while it exits.
            self._has_writer = False
            self._write_out(self._lines.get())

    def _keep_writing(self) -> None:
        while True:
            first = self._lines.get()
            time.sleep(_GATHER_SECONDS)
            self._write_out(first)

    def _write_out(self, first: bytes) -> None:
        for batch in self._batches(first):
            self._write(batch)
            self._written += len(batch)
        if count := self._dropped - self._reported:
            self._write(
                self._own_line(f"{count} log lines were dropped, since the log was not read in time.")
            )
            self._reported += count

    def _batches(self, first: bytes) -> Iterator[bytes]:
        most = _PIPE_BYTES
        with suppress(OSError, ValueError, AttributeError):
            most = _FILE_BYTES if stat.S_ISREG(os.fstat(self._stream.fileno()).st_mode) else most
        batch, size = [first], len(first)
        for _ in range(self._lines.qsize()):
            line = self._lines.get()
            if size + len(line) > most:
                yield b"".join(batch)
                batch, size = [], 0
            batch.append(line)
            size += len(line)
        yield b"".join(batch)

    def _write(self, content: bytes) -> None:
        """Past the stream's buffer, whose lock a blocked write would keep from a fork and from the exit."""
        # With the stream closed or its disk full, there is nowhere to report that.
        with (
            suppress(OSError, ValueError, AttributeError),
            open(self._stream.fileno(), "wb", buffering=0, closefd=False) as raw,
        ):
            while content:
                if not (count := raw.write(content)):
                    time.sleep(_GATHER_SECONDS)  # a full pipe that another program made non-blocking
                content = content[count or 0 :]

    def _line(self, record: logging.LogRecord) -> bytes:
        text = f"{self.format(record)}\n".replace("\n", os.linesep)
        return text.encode(getattr(self._stream, "encoding", None) or "utf-8", "backslashreplace")

    def _own_line(self, message: str) -> bytes:
        return self._line(logging.LogRecord(__name__, logging.WARNING, "", 0, message, None, None))
