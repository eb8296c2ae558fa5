"""One agent's conversation: ask the model, run the tools that it calls, ask again."""

import threading
from dataclasses import dataclass, field, replace

from pydantic_ai.messages import (
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from executions.activities.contract import ChildCall, StepContext, StepError
from executions.agents import prompts
from executions.agents.budget import Budget
from executions.agents.definitions import AgentDefinition
from executions.agents.journal import Journal, Kind
from executions.agents.llm import ask
from executions.agents.result_schema import parse_json
from executions.agents.state import Call, Conversation, State
from executions.agents.tools.contract import MOST_OUTPUT_CHARACTERS, Refused, ToolFailed
from executions.agents.tools.excerpts import masked_beginning
from executions.agents.tools.toolbox import Toolbox
from executions.connectors.ai.endpoints import ModelEndpoint
from executions.connectors.stopping import TimeIsUp, within
from executions.wording import seconds_text
from nodepilot.core.fields import storable
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact


class Waiting(Exception):
    """The agent can only go on once a child run has ended."""


@dataclass
class Session:
    """What the agents of a step share during one entry into it."""

    step: StepContext
    state: State
    journal: Journal
    budget: Budget
    endpoint: ModelEndpoint
    new_children: list[ChildCall] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def start_child(self, call: ChildCall) -> int:
        with self._lock:
            index = self.state.children_started
            self.state.children_started += 1
            self.new_children.append(replace(call, index=index, item=compact(dict(call.inputs))))
            return index


class Agent:
    def __init__(self, definition: AgentDefinition, toolbox: Toolbox, prompt: str, session: Session) -> None:
        self.id = definition.id
        self.toolbox = toolbox
        self._prompt = prompt
        self._session = session
        self._endpoint = replace(session.endpoint, model=definition.model.strip() or session.endpoint.model)
        self._conversation = session.state.conversations.setdefault(self.id, Conversation())

    def tell(self, text: str) -> None:
        opening = [] if self._conversation.messages else [SystemPromptPart(self._clean(self._prompt))]
        self._append(*opening, UserPromptPart(self._clean(text)))

    def work(self) -> ModelResponse | None:
        """Until the model replies without a tool call, or None if a budget runs out. May raise Waiting."""
        budget = self._session.budget
        while True:
            self._finish_calls()
            if budget.exhausted or not budget.take_model_call():
                return None
            reply = self._ask(self._offer())
            if not reply.tool_calls:
                return reply
            self._conversation.calls = [
                Call(
                    id=storable(each.tool_call_id),
                    name=storable(each.tool_name),
                    arguments=storable(_text_of(each.args)),
                )
                for each in reply.tool_calls
            ]

    def wrap_up(self) -> ModelResponse:
        """After a budget has run out. The caller has taken the model call."""
        exhausted = self._session.budget.exhausted
        self.note(Kind.NOTICE, exhausted)
        return self.ask_without_tools(prompts.wrap_up(exhausted))

    def ask_without_tools(self, text: str, *, json_mode: bool = False) -> ModelResponse:
        self.tell(text)
        reply = self._ask([], json_mode)
        for call in reply.tool_calls:
            self.note(Kind.TOOL_REFUSED, "Refused: this reply must do without tools.", call.tool_name)
        # An endpoint rejects a conversation in which a call has no result.
        self._conversation.messages[-1] = replace(
            reply, parts=[part for part in reply.parts if part.part_kind != "tool-call"]
        )
        return reply

    def note(self, kind: Kind, content: str, tool_name: str = "") -> None:
        self._session.journal.add(kind, self.id, content, tool_name)

    def _offer(self) -> list[ToolDefinition]:
        return [
            ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=tool.schema)
            for tool in self.toolbox.tools.values()
        ]

    def _ask(self, tools: list[ToolDefinition], json_mode: bool = False) -> ModelResponse:
        self.note(Kind.MODEL_CALL, self._endpoint.model)
        reply = ask(
            self._endpoint,
            self._conversation.messages,
            self._session.step.mask,
            self._session.step.stop,
            tools=tools,
            json_mode=json_mode,
            on_retry=lambda why: self.note(Kind.NOTICE, f"{why} Trying once more."),
        )
        sent, received = reply.usage.input_tokens, reply.usage.output_tokens
        self._session.budget.count_tokens(sent, received)
        tokens = f"[{sent:,} tokens in, {received:,} out]" if sent or received else ""
        self.note(Kind.MODEL_REPLY, f"{tokens}\n{reply.text or ''}".strip())
        if not (reply.tool_calls or (reply.text or "").strip()):
            cause = " It ran into the profile's token limit." if reply.finish_reason == "length" else ""
            raise StepError(f"The model's reply to '{self.id}' is empty.{cause}")
        self._conversation.messages.append(reply)
        return reply

    def _finish_calls(self) -> None:
        calls = self._conversation.calls
        for call in calls:
            self._session.step.stop.check()
            if call.result is not None:
                continue
            if call.child is None and not call.batch and not self._begin(call):
                break
            call.result = self._result_of(call)
        if calls:
            unpaid = f"Refused: {self._session.budget.exhausted}"
            self._append(*(ToolReturnPart(call.name, call.result or unpaid, call.id) for call in calls))
            self._conversation.calls = []

    def _begin(self, call: Call) -> bool:
        is_paid = self._session.budget.take_tool_call()
        self.note(Kind.TOOL_CALL, call.arguments, call.name)
        if not is_paid:
            self.note(Kind.TOOL_REFUSED, f"Refused: {self._session.budget.exhausted}", call.name)
        return is_paid

    def _result_of(self, call: Call) -> str:
        try:
            kind, text = Kind.TOOL_RESULT, self._run(call) or "(no output)"
        except Refused as refusal:
            kind, text = Kind.TOOL_REFUSED, f"Refused: {refusal}"
        except ToolFailed as failure:
            kind, text = Kind.TOOL_FAILED, f"Failed: {failure}"
        text = storable(masked_beginning(text, self._most_characters(call), self._session.step.mask))
        self.note(kind, text, call.name)
        return text

    def _most_characters(self, call: Call) -> int:
        return MOST_OUTPUT_CHARACTERS

    def _run(self, call: Call) -> str:
        session = self._session
        if call.child is None:
            tool, arguments = self.toolbox.find(call.name), arguments_of(call)
            try:
                with within(tool.seconds, session.step.stop) as stop:
                    result = tool.call(arguments, stop)
            except TimeIsUp:
                raise ToolFailed(f"It did not finish within {seconds_text(tool.seconds or 0)}.") from None
            if isinstance(result, str):
                return result
            call.child = session.start_child(result)
        if call.child not in session.state.child_results:
            raise Waiting
        succeeded, text = session.state.child_results.pop(call.child)
        if not succeeded:
            raise ToolFailed(text)
        return text

    def _append(self, *parts: ModelRequestPart) -> None:
        self._conversation.messages.append(ModelRequest(list(parts)))

    def _clean(self, text: str) -> str:
        return storable(self._session.step.mask(text))


def _text_of(arguments: Json) -> str:
    """As the model wrote them, even if they are not JSON."""
    return arguments if isinstance(arguments, str) else compact(arguments or {})


def arguments_of(call: Call) -> dict[str, Json]:
    try:
        arguments = parse_json(call.arguments.strip() or "{}")
    except ValueError as error:
        raise Refused(f"the arguments are not JSON: {shorten(error, 200)}.") from None
    if not isinstance(arguments, dict):
        raise Refused("the arguments must be a JSON object.")
    return arguments
