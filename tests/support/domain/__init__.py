"""A real Active Directory domain: Samba as its controller, with Kerberos and LDAP.

A test module imports the fixture `domain`, and is marked `full`. Its servers must start after the fixture,
which moves the tests into a network that has only loopback.
"""

import os
import shutil
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from django.db import connection

from tests.support.domain.controller import DomainController
from tests.support.domain.network import own_network

__all__ = ["DomainController", "domain"]


@pytest.fixture(scope="module")
def domain():
    """In this process, Kerberos uses the controller, and every name in its domain is 127.0.0.1."""
    if connection.vendor == "postgresql":
        pytest.skip("PostgreSQL is out of reach from the domain's own network")
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        pytest.skip("A domain controller needs root")
    if missing := [name for name in ("samba", "samba-tool", "ldbmodify", "ip") if not shutil.which(name)]:
        pytest.skip(f"A domain controller needs {', '.join(missing)}, which `scripts/test.py --all` installs")
    with ExitStack() as stack:
        try:
            stack.enter_context(own_network())
        except PermissionError:
            pytest.skip("A domain controller needs a network namespace, which root may not make here")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="domain-")))
        controller = stack.enter_context(DomainController(folder))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in controller.environment.items():
            patch.setenv(name, value)
        patch.setattr(socket, "getaddrinfo", _resolving(controller.dns_name, socket.getaddrinfo))
        yield controller


def _resolving(dns_name, usual):
    def resolve(host, *args, **options):
        is_ours = str(host).lower().removesuffix(".").endswith(f".{dns_name}")
        return usual("127.0.0.1" if is_ours else host, *args, **options)

    return resolve
