"""Loads with which one workflow could hurt the others. Each module here declares some with `@load`.

tests/system/test_loads.py runs their short forms, and `python -m benchmarks.isolation` the full ones.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

_LOADS = {}


@dataclass(frozen=True)
class Load:
    name: str
    apply: Callable
    databases: tuple
    alone: bool


def load(*databases, alone=False):
    """Declares a function of a `Site`, which may return figures as text.

    The short forms share an installation unless they are `alone`. Such a load calls `site.open()` itself.
    """

    def declare(function):
        _LOADS[function.__name__] = Load(function.__name__, function, databases, alone)
        return function

    return declare


def all_loads():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return list(_LOADS.values())
