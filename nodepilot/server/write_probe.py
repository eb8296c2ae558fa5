"""Whether the database would store a heartbeat. One that is full or read-only still answers every query."""

import secrets

from django.db import Error, connection
from django.utils import timezone
from django_q.models import OrmQ

# No cluster reads this queue, and housekeeping clears old messages of queues with an @.
_QUEUE = "@probe"
_RANDOM_BYTES = 32_000


def refuses_writes() -> bool:
    """SQLite's write lock does not count: a frozen cluster may hold it, and only a restart frees that."""
    try:
        if connection.vendor == "sqlite":
            connection.cursor().execute("PRAGMA busy_timeout = 1000")
        # Committed, since SQLite keeps a small write that is rolled back off the disk.
        OrmQ.objects.create(
            key=_QUEUE, payload=secrets.token_hex(_RANDOM_BYTES), lock=timezone.now()
        ).delete()
    except Error as error:
        return not getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    finally:
        connection.close()
    return False
