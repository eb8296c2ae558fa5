"""Short ways to move workflows in tests."""

import io
import json
import uuid

from tests.support.definitions import envelope, node
from workflows.definition.slots import slots_in
from workflows.models.mcp_server import McpServer
from workflows.models.skill import Skill
from workflows.portability.bundle import Bundle, read_bundle
from workflows.portability.importing import import_bundle


def guid(number):
    return str(uuid.UUID(int=0xABCDEF << 64 | number))


def declared(kind, source_id, name, **more):
    return {"kind": kind, "sourceId": source_id, "name": name, **more}


def file_with(dependencies, **definitions):
    """Each workflow declares the same dependencies."""
    content = envelope(**definitions)
    for item in content["workflows"]:
        item["dependencies"] = dependencies
    return content


def bring_in(content, actor=None, **options):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return import_bundle(actor, Bundle(read_bundle(io.BytesIO(content)), "test.json"), **options)


def ids_in(workflow):
    """Of its latest version, in order."""
    workflow.refresh_from_db()
    return [slot.guid for slot in slots_in(workflow.latest.definition) if slot.guid]


def script_on(machine, id="it", script="'ran'", **data):
    return node(id, "runScript", {"script": script}, targetMachineId=str(machine), **data)


def team(id="team", **worker):
    members = [{"id": "lead", "isSupervisor": True}, {"id": "worker", **worker}]
    return node(id, "aiAgentTeam", {"task": "Look into it.", "members": members, "maxParallelMembers": 1})


def stored_skill(name="triage", version="1.0", sha256="ab" * 32, **fields):
    return Skill.objects.create(name=name, version=version, sha256=sha256, package=b"the package", **fields)


def stored_server(name="tickets", **fields):
    return McpServer.objects.create(name=name, command="/bin/false", **fields)
