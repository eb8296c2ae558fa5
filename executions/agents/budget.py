"""What the agents of one step may still spend. A team shares it."""

import threading
from dataclasses import dataclass

from executions.agents.config import AgentStepConfig, TeamConfig
from executions.agents.tools.contract import Refused


@dataclass
class Spent:
    model_calls: int = 0
    tool_calls: int = 0
    delegations: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None


class Budget:
    def __init__(self, config: AgentStepConfig, spent: Spent, exhausted: str = "") -> None:
        self.spent = spent
        self.exhausted = exhausted
        """Says which budget has cut the work short, once one has."""
        self._model_calls = config.budget("max_model_calls")
        self._tool_calls = config.budget("max_tool_calls")
        self._delegations = config.budget("max_delegations") if isinstance(config, TeamConfig) else 0
        # One for the report and, where that leaves any for the work, one for its repair.
        self._reserved = 2 if config.result_format == "json" and self._model_calls > 2 else 1
        self._lock = threading.Lock()

    def take_model_call(self, *, for_report: bool = False) -> bool:
        with self._lock:
            if self.spent.model_calls >= self._model_calls - (0 if for_report else self._reserved):
                self._run_out(self._model_calls, "model calls")
                return False
            self.spent.model_calls += 1
            return True

    def take_tool_call(self) -> bool:
        with self._lock:
            if self.spent.tool_calls >= self._tool_calls:
                self._run_out(self._tool_calls, "tool calls")
                return False
            self.spent.tool_calls += 1
            return True

    def take_delegations(self, count: int) -> None:
        """All or none. Each is also a tool call, and the call that asks for them has paid for the first."""
        with self._lock:
            left = min(
                self._delegations - self.spent.delegations, self._tool_calls - self.spent.tool_calls + 1
            )
            if left <= 0:
                self._run_out(self._delegations, "delegations")
            if count > left:
                raise Refused(f"the budget leaves room for {left} more assignments, not {count}.")
            self.spent.delegations += count
            self.spent.tool_calls += count - 1

    def count_tokens(self, sent: int, received: int) -> None:
        """An endpoint that does not count them yields 0 for both."""
        if 0 < sent + received < 2**40 and min(sent, received) >= 0:
            with self._lock:
                self.spent.input_tokens = (self.spent.input_tokens or 0) + sent
                self.spent.output_tokens = (self.spent.output_tokens or 0) + received

    def _run_out(self, limit: int, what: str) -> None:
        self.exhausted = self.exhausted or f"The budget of {limit} {what} is used up."
