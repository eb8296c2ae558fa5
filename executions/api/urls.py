from executions.agents.api import AgentRuns
from executions.alerts.api import Deliveries, Incidents, Rules
from executions.api.views import Executions
from executions.api.workflows import WorkflowsWithRuns
from executions.debugging.api import DebugRuns, StepTests
from executions.designer.api.progress import Progress
from executions.designer.api.steps import Steps
from executions.designer.api.variables import Variables
from executions.rehearsals.api import Rehearsals
from executions.retrying.api import Retries
from nodepilot.core.api.views import routes

urlpatterns = [
    *routes({"workflows": WorkflowsWithRuns, "executions": Executions, "agents/runs": AgentRuns}),
    *routes({"workflows": StepTests, "executions": DebugRuns}),
    *routes({"workflows": Rehearsals, "executions": Retries}),
    *routes({"workflows": Variables, "designer/runs": Progress}),
    *routes({"designer/runs": Steps}),
    *routes({"alerts/rules": Rules, "alerts/incidents": Incidents, "alerts/deliveries": Deliveries}),
]
