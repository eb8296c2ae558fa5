"""A second database for the test's own process."""

import uuid
from contextlib import contextmanager

from django.contrib.contenttypes.models import ContentType
from django.db import connection

from tests import settings


@contextmanager
def other_database(folder):
    """An empty one, which every thread uses within the block. Needs `transactional_db`."""
    name = f"other{uuid.uuid4().hex}"
    if settings.POSTGRES:
        settings.POSTGRES.create_database(name)
    own = _switch_to(name if settings.POSTGRES else str(folder / f"{name}.sqlite3"))
    try:
        yield
    finally:
        _switch_to(own)


def _switch_to(name):
    connection.close()
    ContentType.objects.clear_cache()
    before, connection.settings_dict["NAME"] = connection.settings_dict["NAME"], name
    return before
