from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def import_modules_of(package: str) -> list[ModuleType]:
    """For packages whose modules register themselves, so that adding one takes no edit elsewhere."""
    paths = import_module(package).__path__
    return [import_module(f"{package}.{module.name}") for module in iter_modules(paths)]
