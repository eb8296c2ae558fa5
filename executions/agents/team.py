"""The supervisor of a team: it delegates, and keeps track of questions and approvals."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pydantic import Field
from pydantic_ai.tools import ToolDefinition

from executions.agents import prompts
from executions.agents.agent import Agent, Session, Waiting, arguments_of
from executions.agents.config import TeamConfig
from executions.agents.definitions import Member
from executions.agents.journal import Kind
from executions.agents.llm import why_cut_off
from executions.agents.result_schema import parse_json
from executions.agents.state import Answer, Assignment, Call
from executions.agents.tools.contract import (
    MOST_OUTPUT_CHARACTERS,
    Arguments,
    Refused,
    read_arguments,
    schema_of,
)
from executions.agents.tools.excerpts import masked_beginning
from executions.agents.tools.skills import READING_TOOLS
from executions.agents.tools.toolbox import Toolbox
from executions.connectors.stopping import Stopped
from nodepilot.core.fields import storable
from workflows.definition.problems import shorten
from workflows.definition.values import compact, to_text

DELEGATE = "delegate"
_USUAL_PARALLEL_MEMBERS = 3


class Order(Arguments):
    member_id: str
    task: str = Field(min_length=1, max_length=64_000)
    reason: str = Field(default="", description="Why this member, and why now.")


class Delegation(Arguments):
    assignments: list[Order] = Field(min_length=1)


class Supervisor(Agent):
    def __init__(
        self,
        definition: Member,
        toolbox: Toolbox,
        prompt: str,
        session: Session,
        config: TeamConfig,
        members: Mapping[str, Agent],
    ) -> None:
        super().__init__(definition, toolbox, prompt, session)
        self._members = members
        self._reviewers = [member.id for member in config.members if member.is_reviewer]
        self._at_once = config.max_parallel_members or _USUAL_PARALLEL_MEMBERS
        self._answers = session.state.answers

    def open_points(self) -> list[str]:
        """What keeps the outcome from being `completed`."""
        statuses = {name: answer.status for name, answer in self._answers.items()}
        asking = [
            name for name in statuses if statuses[name] == "needs_input" and name not in self._reviewers
        ]
        unconvinced = [name for name in self._reviewers if statuses.get(name) != "completed"]
        return [
            *(f"A question of '{name}' is open." for name in asking),
            *(f"The reviewer '{name}' has not approved." for name in unconvinced),
        ]

    def _offer(self) -> list[ToolDefinition]:
        description = "Gives tasks to distinct members, who work in parallel, and returns their answers."
        delegate = ToolDefinition(
            name=DELEGATE, description=description, parameters_json_schema=schema_of(Delegation)
        )
        return [delegate, *super()._offer()]

    def _most_characters(self, call: Call) -> int:
        """Each answer in a batch was cut by itself, and JSON may make a character six."""
        return MOST_OUTPUT_CHARACTERS * (1 + 6 * len(call.batch))

    def _run(self, call: Call) -> str:
        if call.name != DELEGATE:
            result = super()._run(call)
            if call.name not in READING_TOOLS:
                self._void_approvals()
            return result
        call.batch = call.batch or self._accept(read_arguments(Delegation, arguments_of(call)).assignments)
        self._work_off([each for each in call.batch if not each.answer])
        answers = [
            {"memberId": each.member_id, **each.answer.model_dump()} for each in call.batch if each.answer
        ]
        if len(answers) < len(call.batch):
            raise Waiting
        return compact({"answers": answers, "open": self.open_points()})

    def _accept(self, orders: list[Order]) -> list[Assignment]:
        names = [order.member_id for order in orders]
        if unknown := [name for name in names if name not in self._members]:
            raise Refused(f"'{shorten(unknown[0])}' is not among your members: {', '.join(self._members)}.")
        if len(set(names)) < len(names):
            raise Refused("a member can have only one assignment in a batch.")
        reviews = {name in self._reviewers for name in names}
        if len(reviews) > 1:
            raise Refused("reviewers need a batch of their own, after the work that they review.")
        self._session.budget.take_delegations(len(orders))
        if reviews == {False}:
            self._void_approvals()
        for order in orders:
            why = f" ({order.reason})" if order.reason else ""
            self.note(Kind.DELEGATION, f"To '{order.member_id}'{why}: {order.task}")
        return [Assignment(member_id=order.member_id, task=storable(order.task)) for order in orders]

    def _void_approvals(self) -> None:
        for name in self._reviewers:
            if (answer := self._answers.pop(name, None)) and answer.status == "completed":
                self.note(Kind.NOTICE, f"Further work has voided the approval of '{name}'.")

    def _work_off(self, assignments: list[Assignment]) -> None:
        with ThreadPoolExecutor(self._at_once, thread_name_prefix="member") as pool:
            futures = [pool.submit(self._carry_out, assignment) for assignment in assignments]
        errors = [error for future in futures if (error := future.exception())]
        if errors:
            raise next((error for error in errors if not isinstance(error, Stopped)), errors[0])

    def _carry_out(self, assignment: Assignment) -> None:
        member, stop = self._members[assignment.member_id], self._session.step.stop
        try:
            stop.check()
            with suppress(Waiting):
                answer = self._answer_of(member, assignment)
                assignment.answer = self._answers[member.id] = answer
                member.note(Kind.ANSWER, f"{answer.status}: {answer.content}")
        except BaseException:
            stop.request()  # The step fails, so the others need not go on.
            raise

    def _answer_of(self, member: Agent, assignment: Assignment) -> Answer:
        budget, is_reviewer = self._session.budget, member.id in self._reviewers
        if not assignment.has_begun:
            work = {
                name: each.content
                for name, each in dict(self._answers).items()
                if name not in self._reviewers
            }
            member.tell(prompts.for_reviewer(assignment.task, work) if is_reviewer else assignment.task)
            assignment.has_begun = True
        reply = member.work() or (member.wrap_up() if budget.take_model_call() else None)
        if reply is None or not reply.text:
            return Answer(status="failed", content=budget.exhausted)
        if why := why_cut_off(reply):
            answer = Answer(status="failed", content=f"{why} It began: {storable(reply.text)}")
        else:
            answer = read_answer(storable(reply.text), is_reviewer=is_reviewer)
        answer.content = storable(
            masked_beginning(answer.content, MOST_OUTPUT_CHARACTERS, self._session.step.mask)
        )
        return answer


def read_answer(text: str, *, is_reviewer: bool) -> Answer:
    """Findings in plain text will do, but an approval must be given in so many words."""
    with suppress(ValueError):
        given = parse_json(text)
        if isinstance(given, dict) and "status" in given:
            return Answer(status=to_text(given["status"]).lower(), content=to_text(given.get("content")))
    if is_reviewer:
        return Answer(
            status="failed", content=f"This answer has no valid status, so it approves nothing: {text}"
        )
    return Answer(status="completed", content=text)
