"""Finds and imports the modules that register themselves."""

import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def import_modules_of(package: str) -> list[ModuleType]:
    """For packages whose modules register themselves, so that adding one takes no edit elsewhere."""
    paths = import_module(package).__path__
    return [import_module(f"{package}.{module.name}") for module in iter_modules(paths)]


def import_all_named(name: str, package: str) -> list[ModuleType]:
    """The modules of that name at any depth below the package. Of a package, every module in it."""

    def walk(folders: Iterable[str], parent: str) -> Iterator[ModuleType]:
        for found in iter_modules(folders):
            module = f"{parent}.{found.name}"
            if found.name == name:
                yield from import_modules_of(module) if found.ispkg else [import_module(module)]
            elif found.ispkg:
                yield from walk([os.path.join(each, found.name) for each in folders], module)

    return list(walk(import_module(package).__path__, package))
