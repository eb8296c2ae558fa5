import os
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def import_modules_of(package: str) -> list[ModuleType]:
    """For packages whose modules register themselves, so that adding one takes no edit elsewhere."""
    paths = import_module(package).__path__
    return [import_module(f"{package}.{module.name}") for module in iter_modules(paths)]


def import_all_named(name: str, package: str) -> None:
    """The modules of that name at any depth below the package. Of a package, every module in it."""

    def walk(folder: str, parent: str) -> None:
        for found in iter_modules([folder]):
            module = f"{parent}.{found.name}"
            if found.name == name:
                import_modules_of(module) if found.ispkg else import_module(module)
            elif found.ispkg:
                walk(os.path.join(folder, found.name), module)

    walk(import_module(package).__path__[0], package)
