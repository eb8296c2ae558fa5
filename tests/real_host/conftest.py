"""Points the tests beside this file at the Windows machine that REAL_WINRM_HOST names."""

import os
import uuid
from pathlib import Path

import pytest

from tests.support.definitions import chain
from tests.support.engine import run
from tests.support.machines import on_target
from workflows.models import Credential, Machine
from workflows.resources.credentials.verbs import save_credential
from workflows.resources.machines.verbs import save_machine


def setting(name, default=""):
    return os.environ.get(f"REAL_WINRM_{name}", default)


@pytest.fixture(scope="session")
def host():
    if not setting("HOST"):
        pytest.skip("REAL_WINRM_HOST is not set")
    return setting("HOST")


@pytest.fixture
def machine(host, transactional_db):
    credential = Credential(name="Real account", domain=setting("DOMAIN"), username=setting("USER"))
    save_credential(None, credential, setting("PASSWORD"))
    use_tls = setting("TLS") == "1"
    machine = Machine(
        name="target",
        hostname=host,
        port=int(setting("PORT", 5986 if use_tls else 5985)),
        use_tls=use_tls,
        ca_certificate=Path(setting("CA_FILE")).read_text() if setting("CA_FILE") else "",
        authentication=setting("AUTHENTICATION", "negotiate"),
        default_credential=credential,
    )
    save_machine(None, machine)
    yield machine
    # Each test has a new database, so the lockout guard would let every one of them try the password.
    if Credential.objects.get(pk=credential.pk).held_at:
        pytest.exit("The logon was denied. Stopping, so that the account is not locked out.", returncode=1)


@pytest.fixture
def do(machine):
    """Runs one step on the machine and returns it. It must succeed."""

    def do(type, **config):
        step = run(chain(on_target("step", type, {"timeoutSeconds": 50} | config)))["step"]
        assert step.status == "Succeeded", step.error
        return step

    return do


@pytest.fixture
def name():
    """For a scratch service, key or task."""
    return f"NodePilotTest-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def scratch():
    """Empty for the account's TEMP."""
    return setting("SCRATCH")
