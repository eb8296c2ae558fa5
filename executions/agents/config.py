"""The settings of the two agent steps."""

from collections import Counter
from typing import Annotated, Any, ClassVar, Literal

from django.conf import settings
from pydantic import Field, ValidationInfo, field_validator
from pydantic.json_schema import SkipJsonSchema

from executions.agents.definitions import AgentDefinition, Member
from executions.agents.result_schema import read_schema
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS, NodeConfig, RetryPolicy
from workflows.definition.hints import Code, When
from workflows.definition.values import Json

_TIME_TO_STOP_SECONDS = 30


class AgentStepConfig(NodeConfig):
    """What an agent and a team have in common."""

    kind: ClassVar[Literal["AGENT", "TEAM"]]

    task: Annotated[str, Code("text")] = Field(
        min_length=1, max_length=64_000, description="What to find out."
    )
    result_format: Literal["text", "json"] = Field(default="text", description="The form of the report.")
    result_schema: Annotated[Json, Code("json"), When("resultFormat", "json")] = Field(
        default=None,
        validate_default=True,
        description="The JSON Schema that the report must fit, without external references.",
    )
    max_model_calls: int | None = Field(
        default=None,
        ge=2,
        description="The most model calls, the report's included. Empty: the admin's limit.",
    )
    max_tool_calls: int | None = Field(
        default=None,
        ge=1,
        description="The most tool calls, refused ones included. Empty: the admin's limit.",
    )
    timeout_seconds: float = Field(
        default=0,
        validate_default=True,
        description="The time budget, waiting included. 0: the admin's limit.",
    )
    retry: SkipJsonSchema[RetryPolicy] = Field(
        default=RetryPolicy(), description="Not allowed, since each attempt would spend the budgets again."
    )

    def budget(self, field: str) -> int:
        return getattr(self, field) or self._ceiling(field)[1]

    @property
    def time_limit(self) -> float:
        """Only a backstop: the step keeps its time budget itself."""
        return self.timeout_seconds + _TIME_TO_STOP_SECONDS

    @classmethod
    def _ceiling(cls, field: str) -> tuple[str, int]:
        setting = f"NODEPILOT_{cls.kind}_{field.upper()}"
        return setting, getattr(settings, setting)

    @field_validator(
        "max_model_calls", "max_tool_calls", "max_delegations", "timeout_seconds", check_fields=False
    )
    @classmethod
    def _within_ceiling(cls, asked: float | None, info: ValidationInfo) -> float | None:
        setting, ceiling = cls._ceiling(str(info.field_name))
        if asked and asked > ceiling:
            raise ValueError(f"must be at most {ceiling}, unless an admin raises {setting}")
        return min(ceiling, LONGEST_TIMEOUT_SECONDS) if asked is not None and asked <= 0 else asked

    @field_validator("result_schema")
    @classmethod
    def _usable_schema(cls, given: Json, info: ValidationInfo) -> Json:
        if info.data.get("result_format") != "json":
            return None
        if given is None:
            raise ValueError("is required when resultFormat is json")
        return read_schema(given)

    @field_validator("retry")
    @classmethod
    def _no_retry(cls, retry: RetryPolicy) -> RetryPolicy:
        if retry.max_attempts > 1:
            raise ValueError("is not allowed, since each attempt would spend the budgets again")
        return retry


class AgentConfig(AgentStepConfig):
    kind = "AGENT"

    agent: AgentDefinition = Field(
        default=AgentDefinition(), description="The agent. Its machine and credential are the node's."
    )

    @field_validator("agent", mode="before")
    @classmethod
    def _works_alone(cls, given: Any) -> Any:
        if isinstance(given, dict):
            if given.get("targetMachineId") or given.get("credentialId"):
                raise ValueError("must not name a machine or credential; set them on the node")
            if given.get("isReviewer"):
                raise ValueError("only a member of a team can be a reviewer")
        return given


class TeamConfig(AgentStepConfig):
    kind = "TEAM"

    members: list[Member] = Field(
        min_length=2, max_length=12, description="The agents, of whom exactly one is the supervisor."
    )
    max_delegations: int | None = Field(
        default=None, ge=1, description="The most assignments to members. Empty: the admin's limit."
    )
    max_parallel_members: int | None = Field(
        default=None, ge=1, description="The most members that work at once. Empty: 3."
    )

    @field_validator("members")
    @classmethod
    def _form_a_team(cls, members: list[Member]) -> list[Member]:
        if (supervisors := sum(member.is_supervisor for member in members)) != 1:
            raise ValueError(f"must have exactly one supervisor, not {supervisors}")
        if twice := [name for name, count in Counter(each.id for each in members).items() if count > 1]:
            raise ValueError(f"two members have the id '{twice[0]}'")
        return members

    @field_validator("max_parallel_members")
    @classmethod
    def _within_the_team(cls, most: int | None, info: ValidationInfo) -> int | None:
        if most and "members" in info.data and most > (others := len(info.data["members"]) - 1):
            raise ValueError(f"must be at most {others}, the number of members besides the supervisor")
        return most
