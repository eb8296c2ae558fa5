import sys

import pytest
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command

from nodepilot.management import serving
from nodepilot.operations.keys import require_fitting_key
from nodepilot.server import preparing
from tests.support.api import stored_credential
from tests.support.engine import set_global


def test_a_host_starts_only_with_a_key_that_reads_some_stored_secret(db, settings, monkeypatch):
    monkeypatch.setattr(preparing, "migrate", lambda: None)
    monkeypatch.setattr(serving, "become_supervisor", lambda _: sys.exit("started"))
    monkeypatch.setattr(serving, "_publish_address", lambda host, port: "")
    monkeypatch.setattr(preparing, "set_up_new_installation", lambda: None)
    require_fitting_key()
    set_global("token", "under the lost key", secret=True)
    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]

    for command in (["worker"], ["web", "--port=0"]):
        with pytest.raises(CommandError, match="reads none of the stored secrets"):
            call_command(*command)
    with pytest.raises(SystemExit, match="started"):
        call_command("web", "--port=0", "--key-is-lost")

    stored_credential()
    require_fitting_key()
