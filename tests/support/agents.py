"""Short ways to write agent steps, to call their tools, and to read their journals."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

from executions.agents.definitions import AgentDefinition
from executions.agents.tools.contract import Refused, ToolFailed
from executions.agents.tools.logs import Logs
from executions.agents.tools.toolbox import equip
from executions.connectors.stopping import StopToken
from executions.models.agents import AgentEvent
from nodepilot.core.redaction import Redactor
from tests.support.definitions import chain, node
from tests.support.engine import run
from tests.support.model_server import calls, says
from tests.support.scripted import fake_step


def tool(name, *paths, **settings):
    return {"name": name, "allowedPaths": [str(path) for path in paths], **settings}


def agent_node(*tools, agent=None, data=None, **config):
    config = {"task": "Look into it.", "agent": {"tools": list(tools), **(agent or {})}, **config}
    return node("a", "aiAgent", config, **(data or {}))


def run_agent(*tools, **config):
    """The finished step. Needs `transactional_db`."""
    return run(chain(agent_node(*tools, **config)))["a"]


def member(id, *tools, **settings):
    return {"id": id, "tools": list(tools), **settings}


def team_node(*members, **config):
    """The supervisor is called boss."""
    everyone = [member("boss", isSupervisor=True), *members]
    return node("a", "aiAgentTeam", {"task": "Look into it.", "members": everyone, **config})


def run_team(*members, **config):
    return run(chain(team_node(*members, **config)))["a"]


def speaking(member_id):
    """A condition for `ModelServer.when`."""
    return lambda request: request.system.startswith(f"You are '{member_id}'.")


def delegates(*member_ids):
    return calls(
        "delegate", assignments=[{"memberId": each, "task": f"Over to {each}."} for each in member_ids]
    )


def answers(content, status="completed"):
    return says({"status": status, "content": content})


def entries(*kinds):
    """The content of every journal entry of these kinds."""
    return [event.content for event in AgentEvent.objects.filter(kind__in=kinds).order_by("at", "sequence")]


class Bench(ExitStack):
    """One agent's tools on the server, without engine or model. A call gives what the model would be told."""

    def __init__(self, *tools, secrets=(), **agent):
        super().__init__()
        step = fake_step(
            node=SimpleNamespace(target="", credential_id=""),
            target="",
            stop=StopToken(),
            mask=Redactor(secrets).mask,
            require_right=lambda use: None,
        )
        definition = AgentDefinition.model_validate(
            json.loads(json.dumps({"tools": tools, **agent}, default=str))
        )
        self.toolbox = equip(definition, step, Logs([], self, step.mask))

    def __call__(self, name, /, **arguments):
        try:
            return self.toolbox.find(name).call(json.loads(json.dumps(arguments, default=str)), StopToken())
        except Refused as refusal:
            return f"Refused: {refusal}"
        except ToolFailed as failure:
            return f"Failed: {failure}"
