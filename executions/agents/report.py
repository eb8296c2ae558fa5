"""From the lead agent's last reply to the step's result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_ai.messages import ModelResponse

from executions.activities.contract import StepError
from executions.agents import prompts
from executions.agents.agent import Agent
from executions.agents.budget import Budget
from executions.agents.config import AgentStepConfig
from executions.agents.journal import Kind
from executions.agents.llm import why_cut_off
from executions.agents.result_schema import misfits, parse_json
from workflows.definition.values import compact

MOST_RESULT_CHARACTERS = 64_000

_ADMISSION = re.compile(r"\**(PARTIAL|BLOCKED)\**:\**(.*)\n?")


@dataclass(frozen=True)
class Report:
    text: str
    outcome: str
    reason: str


def final_report(
    lead: Agent,
    reply: ModelResponse | None,
    config: AgentStepConfig,
    budget: Budget,
    open_points: Sequence[str],
) -> Report:
    """`reply` is None if a budget ended the work. The model can lower the outcome, but never raise it."""
    exhausted = budget.exhausted
    if reply is None and budget.take_model_call(for_report=True):
        reply = lead.wrap_up()
    if reply is None or not (text := _whole_text(reply).strip()):
        raise StepError(f"{exhausted} The model wrote no report.")
    admission = _ADMISSION.match(text)
    if admission:
        text = text[admission.end() :].strip() or admission[2].strip()
    if config.result_format == "json":
        text = _as_json(lead, text, config, budget)
    if len(text) > MOST_RESULT_CHARACTERS:
        raise StepError(f"The report has {len(text):,} characters; the limit is {MOST_RESULT_CHARACTERS:,}.")

    reasons = [
        (admission[2].strip() or "The agent gave no reason.") if admission else "",
        exhausted,
        *open_points,
    ]
    if reason := " ".join(filter(None, reasons)):
        return Report(text, admission[1].lower() if admission else "partial", reason)
    return Report(text, "completed", "The agent reported the task as done.")


def _whole_text(reply: ModelResponse) -> str:
    if why := why_cut_off(reply):
        raise StepError(f"The report is incomplete. {why}")
    return reply.text or ""


def _as_json(lead: Agent, text: str, config: AgentStepConfig, budget: Budget) -> str:
    if problem := _problem(text, config):
        lead.note(Kind.NOTICE, f"The report needs a repair: {problem}.")
        if not budget.take_model_call(for_report=True):
            raise StepError(f"The report cannot be used, and no model call is left to repair it: {problem}.")
        is_object = config.result_schema.get("type") == "object"
        text = _whole_text(lead.ask_without_tools(prompts.repair(problem), json_mode=is_object))
        if problem := _problem(text, config):
            raise StepError(f"The report cannot be used, even after one repair: {problem}.")
    return compact(parse_json(text))


def _problem(text: str, config: AgentStepConfig) -> str:
    try:
        where = misfits(parse_json(text), config.result_schema)
    except ValueError as error:
        return f"it is not JSON ({error})"
    return where and f"it does not fit resultSchema ({where})"
