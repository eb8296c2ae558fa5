"""How each of our processes starts. It imports nothing that needs Django to be set up."""

import gc
import io
import os
import sys
from importlib import import_module


def write_utf8() -> None:
    """Windows would encode redirected output in the ANSI code page, which lacks most characters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def set_up_django(*more_modules: str) -> None:
    """What this makes lasts as long as the process, so no collection visits it.

    Otherwise the collector walks all of it many times over: while it grows, in each fork, and at the exit.
    """
    write_utf8()
    # With the default of 700, collecting takes a good part of the imports and migrations that follow.
    gc.set_threshold(20_000)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nodepilot.settings")
    gc.disable()
    try:
        import django

        django.setup()
        for module in more_modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()
