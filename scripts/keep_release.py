"""Stores a database and a backup as this release writes them, for the tests of every later release.

    python scripts/keep_release.py NAME

Run it once for each release, when its migrations are final, and commit the folder that it makes.
"""

import gzip
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]


def main(name: str, home: Path) -> None:
    for variable in [each for each in os.environ if each.startswith("NODEPILOT_")]:
        del os.environ[variable]
    os.environ.update(NODEPILOT_HOME=str(home), DJANGO_SETTINGS_MODULE="nodepilot.settings")
    sys.path.insert(0, str(ROOT))

    import django

    django.setup()

    from django.conf import settings
    from django.db import connection

    from nodepilot.operations.backups import envelope, writing
    from nodepilot.server import preparing

    preparing.migrate()
    everything = import_module("tests.support.everything")
    everything.store_everything(home)
    folder = ROOT / "tests" / "nodepilot" / "operations" / "releases" / name
    folder.mkdir(exist_ok=True)
    (folder / "backup").unlink(missing_ok=True)
    envelope.COST = 10
    writing.write_backup(folder / "backup", everything.PASSWORD)
    dump = "\n".join(connection.connection.iterdump())
    (folder / "database.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
    (folder / "test-key.txt").write_text(settings.NODEPILOT_ENCRYPTION_KEYS[0] + "\n")
    connection.close()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
