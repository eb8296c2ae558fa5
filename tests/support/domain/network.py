"""A network namespace, in which a domain controller can have its standard ports and reach nothing else."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

_CLONE_NEWNET = 0x40000000


@contextmanager
def own_network():
    """For this thread, and the threads and processes that it starts meanwhile. Raises PermissionError."""
    with open("/proc/thread-self/ns/net") as before:
        _call("unshare", _CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            _call("setns", before.fileno(), _CLONE_NEWNET)


def _call(name, *arguments):
    """`os` has these only from Python 3.12 on."""
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
