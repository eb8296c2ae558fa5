from executions.models.agents import AgentRun
from tests.access.table import VIEW, Row
from tests.access.world import NAME

API = [
    Row("GET", "api/agents/runs", VIEW, path="api/agents/runs?executionId={run}"),
    Row("GET", "api/agents/runs/<guid:id>/events", VIEW, "agent_run"),
]
ADMIN_PAGES = []


def populate(world):
    world.agent_run = AgentRun.objects.create(execution=world.run, position=0, node_id="tell", result=NAME)
    world.agent_run.events.create(sequence=1, kind="notice", content=NAME)
