"""The product's settings in a throwaway home, on SQLite or (NODEPILOT_TEST_DATABASE) PostgreSQL."""

import atexit
import gc
import os
import shutil
import tempfile

from tests.support.dotnet import SHORT_LIVED

# As in the `nodepilot` command. With the default of 700, much time goes into looking for garbage.
gc.set_threshold(20_000)
os.environ.update(SHORT_LIVED)

for name in [name for name in os.environ if name.startswith("NODEPILOT_")]:
    if name not in ("NODEPILOT_PWSH", "NODEPILOT_TEST_DATABASE", "NODEPILOT_TEST_ALL"):
        del os.environ[name]

os.environ["NODEPILOT_HOME"] = tempfile.mkdtemp(prefix="nodepilot-tests-")
atexit.register(shutil.rmtree, os.environ["NODEPILOT_HOME"], ignore_errors=True)
os.environ["NODEPILOT_HTTP_ALLOW"] = "127.0.0.1,localhost"

POSTGRES = None
if os.environ.get("NODEPILOT_TEST_DATABASE") == "postgresql":
    from tests.support.postgres import PostgresServer

    POSTGRES = PostgresServer()
    POSTGRES.start()
    atexit.register(POSTGRES.stop)
    os.environ["NODEPILOT_DATABASE_URL"] = POSTGRES.url()

from nodepilot.settings import *  # noqa: E402, F403
from nodepilot.settings import DATABASES, NODEPILOT_HOME  # noqa: E402

if POSTGRES is None:
    # The engine's threads each open a connection, so the database must be a file.
    DATABASES["default"]["TEST"] = {"NAME": str(NODEPILOT_HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

# Otherwise every test client lists all static files when it starts.
WHITENOISE_AUTOREFRESH = True
