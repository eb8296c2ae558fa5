"""Machines and credentials for tests that go through the WS-Man server."""

from tests.support.definitions import node
from workflows.models import Credential, Machine
from workflows.resources.credentials.verbs import save_credential
from workflows.resources.machines.verbs import save_machine


def credential_for(server, password=None, name="Service account", **fields):
    credential = Credential(name=name, domain=server.domain, username=server.username, **fields)
    save_credential(None, credential, password or server.password)
    return credential


def register(server, credential=None, name="target", **fields):
    """The server as a machine. Without a credential, it gets the right one as its default."""
    fields = {"hostname": "127.0.0.1", "port": server.port} | fields
    machine = Machine(name=name, default_credential=credential or credential_for(server), **fields)
    save_machine(None, machine)
    return machine


def on_target(id, type, config, machine="target", **data):
    return node(id, type, config, targetMachineId=machine, **data)
