"""The home folder: the SQLite database and the keys."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path


def make_home() -> Path:
    home = Path(os.environ.get("NODEPILOT_HOME") or user_data_path("nodepilot", appauthor=False))
    home = home.expanduser().absolute()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {home} as the home folder: {error.strerror}. Set NODEPILOT_HOME."
        ) from None
    return home


@contextmanager
def throwaway_home() -> Iterator[None]:
    """Keeps a command away from the installation's database and keys."""
    with tempfile.TemporaryDirectory(prefix="nodepilot-", ignore_cleanup_errors=True) as home:
        os.environ["NODEPILOT_HOME"] = os.environ["NODEPILOT_THROWAWAY_HOME"] = home
        os.environ.pop("NODEPILOT_DATABASE_URL", None)
        yield


def is_throwaway(home: Path) -> bool:
    return os.environ.get("NODEPILOT_THROWAWAY_HOME") == str(home)


def read_or_create_key(path: Path, generate: Callable[[], str]) -> str:
    try:
        if not path.exists():
            _create_once(path, generate())
        key = path.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use the key file {path}: {error.strerror}.") from None
    if not key:
        raise ImproperlyConfigured(f"The key file {path} is empty. Restore it from a backup.")
    return key


def _create_once(path: Path, content: str) -> None:
    """Processes that start together must agree on one key, and none may read half of it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)  # mode 0600
    try:
        with os.fdopen(descriptor, "w") as file:
            file.write(content + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.link(draft, path)
    except FileExistsError:
        pass
    finally:
        os.unlink(draft)
