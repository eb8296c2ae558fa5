"""One entry into an agent step, from its saved state to a report or the next wait.

Import it only once the AI libraries are loaded.
"""

import socket
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

from django.conf import settings

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext, StepError, Wait
from executions.agents import prompts
from executions.agents.agent import Agent, Session, Waiting
from executions.agents.budget import Budget
from executions.agents.config import AgentConfig, TeamConfig
from executions.agents.definitions import AgentDefinition, Member
from executions.agents.journal import Journal, Kind
from executions.agents.llm import active_endpoint
from executions.agents.report import Report, final_report
from executions.agents.state import State
from executions.agents.step_view import masking_all_secrets, view_of
from executions.agents.team import Supervisor
from executions.agents.tools.logs import Logs
from executions.agents.tools.toolbox import Toolbox, equip
from executions.agents.tools.workflows import tell_result
from executions.connectors.stopping import Stopped, TimeIsUp, within
from executions.remote.slots import slot
from executions.wording import seconds_text
from workflows.definition.values import Json


def run_agents(config: AgentConfig | TeamConfig, step: StepContext) -> Outcome:
    step = masking_all_secrets(step)
    if step.state is None:
        state = State(journal_id=uuid4(), deadline=step.now + timedelta(seconds=config.timeout_seconds))
    else:
        state = State.model_validate(step.state)
    for child in step.ended_children:
        state.child_results[child.index or 0] = (child.succeeded, tell_result(child))
    journal = Journal(step, state.journal_id)
    try:
        # Our own timer, since the engine's starts afresh after each wait in a queue.
        with within((state.deadline - step.now).total_seconds(), step.stop) as stop, ExitStack() as cleanup:
            endpoint = active_endpoint(step)
            _take_slot(replace(step, stop=stop), cleanup)
            budget = Budget(config, journal.spent, state.exhausted)
            session = Session(view_of(step, stop), state, journal, budget, endpoint)
            report = _work(config, session, Logs(state.log_sizes, cleanup, step.mask))
    except Waiting:
        state.exhausted = budget.exhausted
        saved = state.model_dump(mode="json")
        return Wait("Waiting for a workflow that an agent runs.", saved, state.deadline, session.new_children)
    except TimeIsUp:
        return _failed(journal, f"The time budget of {seconds_text(config.timeout_seconds)} is used up.")
    except Stopped:
        return _failed(journal, "It was stopped before it had a report.", cancelled=True)
    except StepError as error:
        return _failed(journal, str(error))
    journal.succeed(report.text, report.outcome, report.reason)
    return Done(
        report.text, _params(journal, report.outcome, report.reason), partial=report.outcome != "completed"
    )


def _take_slot(step: StepContext, cleanup: ExitStack) -> None:
    cap = settings.NODEPILOT_AGENT_STEPS_AT_ONCE
    reason = f"Waiting for one of the {cap} agent steps that this server runs at once."
    cleanup.enter_context(slot(f"agents on {socket.gethostname()[:200]}", cap, reason, "agent steps", step))


def _work(config: AgentConfig | TeamConfig, session: Session, logs: Logs) -> Report:
    is_new = not session.state.conversations
    definitions = config.members if isinstance(config, TeamConfig) else [config.agent]
    toolboxes = {each.id: _toolbox(each, session.step, logs) for each in definitions}
    lead = _lead(config, session, toolboxes)
    lacking = [(name, why) for name, toolbox in toolboxes.items() for why in toolbox.withheld.values()]
    if is_new:
        for name, why in lacking:
            session.journal.add(Kind.NOTICE, name, why)
        lead.tell(config.task)
    reply = lead.work()
    open_points = [
        *(lead.open_points() if isinstance(lead, Supervisor) else ()),
        *(why for _, why in lacking),
    ]
    return final_report(lead, reply, config, session.budget, open_points)


def _toolbox(definition: AgentDefinition, step: StepContext, logs: Logs) -> Toolbox:
    try:
        return equip(definition, step, logs)
    except StepError as error:
        who = f"Member '{definition.id}': " if isinstance(definition, Member) else ""
        raise StepError(f"{who}{error}", error.kind) from None


def _lead(config: AgentConfig | TeamConfig, session: Session, toolboxes: dict[str, Toolbox]) -> Agent:
    def agent(definition: AgentDefinition) -> Agent:
        toolbox = toolboxes[definition.id]
        return Agent(
            definition, toolbox, prompts.system_prompt(definition, config, toolbox.skills, []), session
        )

    if isinstance(config, AgentConfig):
        return agent(config.agent)
    head = next(member for member in config.members if member.is_supervisor)
    others = [member for member in config.members if member is not head]
    prompt = prompts.system_prompt(head, config, toolboxes[head.id].skills, others)
    return Supervisor(
        head, toolboxes[head.id], prompt, session, config, {each.id: agent(each) for each in others}
    )


def _failed(journal: Journal, error: str, *, cancelled: bool = False) -> Failed:
    journal.fail(error, cancelled=cancelled)
    return Failed(error, Failure.PERMANENT, params=_params(journal, "unassessed", error))


def _params(journal: Journal, outcome: str, reason: str) -> dict[str, Json]:
    spent = journal.spent
    return {
        "agentRunId": str(journal.id),
        "outcome": outcome,
        "outcomeReason": reason,
        "modelCalls": spent.model_calls,
        "toolCalls": spent.tool_calls,
        "delegations": spent.delegations,
        "promptTokens": spent.input_tokens,
        "completionTokens": spent.output_tokens,
    }
