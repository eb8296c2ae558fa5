"""A host and everything that it starts, on Windows: a job object, which dies with the worker's handle."""

# ruff: noqa: E402 - the assertion tells mypy to skip this file on other systems
import sys

assert sys.platform == "win32"

import ctypes
import msvcrt
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ctypes import wintypes

import psutil

_PROCESS_ID_LIST = 3
_EXTENDED_LIMITS = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101


class _BasicLimits(ctypes.Structure):
    _fields_ = [
        ("user_time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("active_process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling_class", wintypes.DWORD * 2),
    ]


class _ExtendedLimits(ctypes.Structure):
    _fields_ = [("basic", _BasicLimits), ("io", ctypes.c_uint64 * 6), ("memory", ctypes.c_size_t * 4)]


class _ProcessIds(ctypes.Structure):
    _fields_ = [("assigned", wintypes.DWORD), ("listed", wintypes.DWORD), ("ids", ctypes.c_size_t * 4096)]


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE
_kernel.OpenProcess.restype = wintypes.HANDLE


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class ProcessTree:
    def __init__(self, command: Sequence[str], pipes: Sequence[int], environment: Mapping[str, str]) -> None:
        """Start `command` with the pipes, whose handles become its last arguments."""
        handles = [msvcrt.get_osfhandle(pipe) for pipe in pipes]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        self._lock = threading.Lock()
        self.process = subprocess.Popen(
            [*command, *map(str, handles)],
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            creationflags=subprocess.CREATE_NO_WINDOW,
        )
        self._job: wintypes.HANDLE | None = None
        try:
            # The host starts no program before its first request, so none can slip out meanwhile.
            self._job = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
            _checked(self._set_flags(_KILL_ON_JOB_CLOSE))
            host = wintypes.HANDLE(
                _checked(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self.process.pid))
            )
            try:
                _checked(_kernel.AssignProcessToJobObject(self._job, host))
            finally:
                _kernel.CloseHandle(host)
        except OSError:
            self.kill()
            raise

    def members(self) -> list[psutil.Process]:
        members = []
        for pid in self._process_ids():
            with suppress(psutil.Error):
                members.append(psutil.Process(pid))
        return members

    def size(self) -> int:
        return len(self._process_ids())

    def wait(self) -> int | None:
        """The host's exit code, signed as PowerShell shows it."""
        code = self.process.wait()
        self.kill()
        return ctypes.c_int32(code).value

    def kill(self) -> None:
        """End every process. Returns at once."""
        with self._lock:
            self._close()

    def release(self) -> None:
        """End the host, and leave running what its scripts started. Returns at once."""
        with self._lock:
            if self._job:
                self._set_flags(0)
            self._close()

    def disown(self) -> None:
        """Windows does not fork, and no child inherits the job's handle."""

    def _close(self) -> None:
        if self._job:
            _kernel.CloseHandle(self._job)
            self._job = None
        with suppress(OSError):
            self.process.kill()

    def _set_flags(self, flags: int) -> int:
        limits = _ExtendedLimits(basic=_BasicLimits(flags=flags))
        size = ctypes.sizeof(limits)
        return int(_kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), size))

    def _process_ids(self) -> list[int]:
        found = _ProcessIds()
        with self._lock:
            if self._job:
                _kernel.QueryInformationJobObject(
                    self._job, _PROCESS_ID_LIST, ctypes.byref(found), ctypes.sizeof(found), None
                )
        return list(found.ids[: found.listed])
