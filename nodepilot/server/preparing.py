"""What happens before a server process starts: migrations and, the first time, the admin and examples."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.files import locks
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from nodepilot.core.crypto import cipher
from nodepilot.core.models import User
from nodepilot.home import is_throwaway
from nodepilot.server.store_cache import cached_throwaway_store
from workflows.portability.bundle import read_file
from workflows.portability.importing import import_workflows
from workflows.verbs.publishing import enable

_ADVISORY_LOCK = 0x4E6F6465


def migrate() -> None:
    cipher()
    with one_process_at_a_time(), cached_throwaway_store() as is_migrated:
        if not is_migrated:
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def migrate_throwaway_store(command: str) -> None:
    if not is_throwaway(settings.NODEPILOT_HOME):
        raise CommandError(f"Start this as `nodepilot {command}`, which keeps it out of the real database.")
    # Nothing in it has to survive a power cut.
    connection.settings_dict["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    migrate()


def set_up_new_installation() -> str | None:
    """Does nothing once there is a user. Returns the admin's password if it had to make one up."""
    with one_process_at_a_time(), transaction.atomic():
        if User.objects.exists():
            return None
        given = os.environ.get("NODEPILOT_ADMIN_PASSWORD")
        password = given or secrets.token_hex(10)
        admin = User.objects.create_superuser("admin", password=password)
        admin.groups.add(Group.objects.get(name="Admin"))
        for path in sorted(settings.NODEPILOT_EXAMPLES.glob("*.json")):
            for imported in import_workflows(admin, read_file(path)).imported:
                if not imported.blockers:
                    enable(admin, imported.workflow)
    return None if given else password


@contextmanager
def one_process_at_a_time() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
        try:
            yield
        finally:
            # The lock ends with the connection.
            connection.close()
    else:
        with (settings.NODEPILOT_HOME / "migrate.lock").open("w") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
