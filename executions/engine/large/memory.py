"""Gives a driver's freed memory back to the system."""

import ctypes
import gc
import platform
from collections.abc import Callable

import psutil

_MIB = 1024 * 1024
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SECONDS_BETWEEN_LOOKS = 2
_GROWTH_WHEN_BUSY, _GROWTH_WHEN_IDLE = 128 * _MIB, 24 * _MIB

_glibc = ctypes.CDLL(None) if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc" else None


class Memory:
    def __init__(self, drop_caches: Callable[[], None]) -> None:
        self._drop_caches = drop_caches
        self._process = psutil.Process()
        self._least = self._least_when_idle = self._process.memory_info().rss
        self._next_look = 0.0
        self._idle_looks = 0
        """One pause between two runs is no reason to drop anything."""
        if _glibc:
            # Left to itself it raises both with the largest block, and each thread's arena then keeps 64 MiB.
            _glibc.mallopt(_M_MMAP_THRESHOLD, _MIB)
            _glibc.mallopt(_M_TRIM_THRESHOLD, 2 * _MIB)

    def look(self, now: float, *, is_idle: bool) -> None:
        """For each tick. The collector goes by counts of objects, so it overlooks a few large ones."""
        if not is_idle:
            self._idle_looks = 0
        if now < self._next_look or self._idle_looks > 1:
            return
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        self._idle_looks += is_idle
        used = self._process.memory_info().rss
        self._least = min(self._least, used)
        if self._idle_looks == 2 and used > self._least_when_idle + _GROWTH_WHEN_IDLE:
            self._drop_caches()
            self._least_when_idle = self._give_back()
        elif used > self._least + _GROWTH_WHEN_BUSY:
            self._give_back()

    def _give_back(self) -> int:
        gc.collect()
        if _glibc:
            _glibc.malloc_trim(0)
        self._least = self._process.memory_info().rss
        return int(self._least)
