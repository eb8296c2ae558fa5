"""A command's process and its three streams."""

import os
import queue
import signal
import subprocess
import threading
from contextlib import suppress

_MOST_BUFFERED_BYTES = 1024 * 1024


class Process:
    def __init__(self, arguments, environment, folder):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # Not a session: Linux gives each of those an equal share of the CPU, so fifty would starve all else.
        self._process = subprocess.Popen(arguments, env=environment, cwd=folder, process_group=0, **pipes)
        self.pid = self._process.pid
        self._changed = threading.Condition()
        self._input = queue.SimpleQueue()
        self._output = {"stdout": bytearray(), "stderr": bytearray()}
        self._open_streams = 2
        self._abandoned = False
        self.exit_code = None
        for work, *details in ((self._write,), (self._read, "stdout"), (self._read, "stderr"), (self._wait,)):
            threading.Thread(target=work, args=details, name="wsman-process", daemon=True).start()

    def send(self, data, last):
        self._input.put(data)
        if last:
            self._input.put(None)

    def receive(self, seconds, room):
        """The streams' next bytes and, at the very end, the exit code. None if nothing came in time."""
        with self._changed:
            if not self._changed.wait_for(lambda: any(self._output.values()) or self._ended(), seconds):
                return None
            streams = {}
            for name, buffer in self._output.items():
                streams[name] = bytes(buffer[:room])
                del buffer[:room]
                room -= len(streams[name])
            self._changed.notify_all()
            return streams, self.exit_code if self._ended() and not any(self._output.values()) else None

    def interrupt(self):
        self._process.send_signal(signal.SIGINT)

    def terminate(self):
        """Ends this process alone, so that a client gets no help with its children."""
        self._process.kill()
        with self._changed:
            self._abandoned = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.exit_code is not None, 10)

    def _ended(self):
        # A command lasts for as long as anything holds its output open.
        return self.exit_code is not None and (self._abandoned or not self._open_streams)

    def _write(self):
        with suppress(OSError), self._process.stdin as stdin:
            for data in iter(self._input.get, None):
                stdin.write(data)
                stdin.flush()

    def _read(self, name):
        buffer = self._output[name]

        def has_room():
            return len(buffer) < _MOST_BUFFERED_BYTES or self._abandoned

        with getattr(self._process, name) as stream:
            while data := os.read(stream.fileno(), 65536):
                with self._changed:
                    self._changed.wait_for(has_room)
                    if not self._abandoned:
                        buffer += data
                    self._changed.notify_all()
        with self._changed:
            self._open_streams -= 1
            self._changed.notify_all()

    def _wait(self):
        code = self._process.wait()
        self._input.put(None)
        with self._changed:
            self.exit_code = code if code >= 0 else 128 - code
            self._changed.notify_all()
