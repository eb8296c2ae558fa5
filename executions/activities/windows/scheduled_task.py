import re
from collections.abc import Iterator, Mapping
from datetime import datetime, time
from functools import partial
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.remote import (
    RemoteActivity,
    choice_in,
    lone_argument_problems,
    require_value,
    script_arguments,
)
from executions.activities.windows.functions import run_on_windows
from workflows.definition.catalog import catalog
from workflows.definition.escaping.arguments import in_task_arguments
from workflows.definition.escaping.files import in_path
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When
from workflows.definition.problems import Problem
from workflows.definition.templates import Escaper
from workflows.definition.values import Json, compact, to_text

_TIMED_TRIGGERS = ("once", "daily", "weekly")
_TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d))?")
_DONE = {
    "start": "Started",
    "stop": "Stopped",
    "enable": "Enabled",
    "disable": "Disabled",
    "register": "Registered",
    "unregister": "Unregistered",
}

_TO_REGISTER = When("action", "register")

Weekday = Annotated[
    Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    BeforeValidator(lambda day: day.strip().capitalize() if isinstance(day, str) else day),
]


@catalog.register
class ScheduledTask(RemoteActivity):
    """Reads, starts, stops, enables, disables, registers or removes a task of the Windows Task Scheduler."""

    name = "scheduledTask"
    icon = "calendar-clock"
    outputs = {
        "taskName": "With `get`: the task's name.",
        "state": "With `get`: Ready, Running, Disabled, Queued or Unknown.",
        "lastTaskResult": "With `get`: the last run's result code.",
        "lastRunTime": "With `get`: when it last ran, in ISO 8601; empty for never.",
        "nextRunTime": "With `get`: when it runs next, in ISO 8601; empty for never.",
    }
    output_types = {"lastTaskResult": "number"}

    class Config(OperationConfig):
        needs = [
            ({"action": "register"}, ["program", "triggerType"]),
            *(({"action": "register", "triggerType": kind}, ["startTime"]) for kind in _TIMED_TRIGGERS),
            ({"action": "register", "triggerType": "weekly"}, ["daysOfWeek"]),
        ]

        action: Literal["get", "start", "stop", "enable", "disable", "register", "unregister"] = Field(
            default="get", description="`start` does not wait for the task to end."
        )
        task_name: WindowsText = Field(min_length=1, description="The exact name, without its folder.")
        task_path: WindowsText = Field(default="\\", description="The folder; outer backslashes are added.")
        program: Annotated[WindowsText, _TO_REGISTER] = Field(
            default="", description="For `register`: the program to run."
        )
        arguments: Annotated[WindowsText, _TO_REGISTER] = Field(
            default="", description="For `register`: its command line."
        )
        working_directory: Annotated[WindowsText, _TO_REGISTER] = Field(
            default="", description="For `register`: where it starts."
        )
        description: Annotated[WindowsText, _TO_REGISTER] = Field(
            default="", description="For `register`: what the task is for."
        )
        trigger_type: Annotated[
            Literal["once", "daily", "weekly", "atLogon", "atStartup"] | None, _TO_REGISTER
        ] = Field(default=None, description="For `register`: when the task runs.")
        start_time: Annotated[str, _TO_REGISTER, When("triggerType", *_TIMED_TRIGGERS)] = Field(
            default="", description="For `once`, `daily` and `weekly`: `03:00` or an ISO date and time."
        )
        days_interval: Annotated[int, _TO_REGISTER, When("triggerType", "daily")] = Field(
            default=1, ge=1, description="For `daily`: every how many days."
        )
        weeks_interval: Annotated[int, _TO_REGISTER, When("triggerType", "weekly")] = Field(
            default=1, ge=1, description="For `weekly`: every how many weeks."
        )
        days_of_week: Annotated[list[Weekday], _TO_REGISTER, When("triggerType", "weekly")] = Field(
            default=[], description="For `weekly`: on which days."
        )
        run_as_user: Annotated[WindowsText, _TO_REGISTER] = Field(
            default="SYSTEM", description="For `register`: the task's account."
        )
        run_level: Annotated[Literal["limited", "highest"], _TO_REGISTER] = Field(
            default="limited", description="For `register`: `highest` runs the task elevated."
        )
        force: Annotated[bool, _TO_REGISTER] = Field(
            default=False, description="For `register`: overwrite a task of that name."
        )

        @field_validator("task_name")
        @classmethod
        def _has_no_folder(cls, text: str) -> str:
            if re.search(r"[\\/]", text) or not text.strip(". "):
                raise ValueError("must be a name without slashes; its folder belongs in taskPath")
            return text

        @field_validator("task_path")
        @classmethod
        def _with_outer_backslashes(cls, text: str) -> str:
            folders = [folder for folder in re.split(r"[\\/]", text.strip()) if folder]
            if {".", ".."} & set(folders):
                raise ValueError("must not have . or .. as a part")
            return "\\".join(["", *folders, ""])

        @field_validator("start_time")
        @classmethod
        def _in_iso_form(cls, text: str, info: ValidationInfo) -> str:
            if info.data.get("action") != "register" or info.data.get("trigger_type") not in _TIMED_TRIGGERS:
                return text
            try:
                if match := _TIME_OF_DAY.fullmatch(text.strip()):
                    return time(int(match[1]), int(match[2]), int(match[3] or 0)).isoformat()
                return datetime.fromisoformat(text.strip()).isoformat(timespec="seconds")
            except ValueError:
                raise ValueError("must be a time such as 03:00 or 2030-01-31T03:00:00") from None

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        if choice_in(config, "action") != "register":
            return {"taskPath": in_path}
        arguments = partial(in_task_arguments, program=to_text(config.get("program")))
        return dict.fromkeys(("taskPath", "program", "workingDirectory"), in_path) | {"arguments": arguments}

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        yield from super().check(node, graph)
        if choice_in(node.config, "action") == "register":
            yield from lone_argument_problems(node, graph)

    def reads_only(self, config: Config) -> bool:
        return config.action == "get"

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        require_value(step, "taskPath")
        if config.action == "register":
            require_value(step, "runAsUser")  # It would be SYSTEM.
        arguments = script_arguments(
            config,
            # The cmdlet adds up a number for each day, so a day that is listed twice would become another.
            daysOfWeek=list(dict.fromkeys(config.days_of_week)),
            runAsUser=config.run_as_user.strip() or "SYSTEM",
            runLevel=config.run_level.capitalize(),
        )
        answer = run_on_windows(step, "scheduled_task.ps1", arguments, self.reads_only(config))
        if config.action != "get":
            return Done(f"{_DONE[config.action]} {config.task_path}{answer['TaskName']}")
        return Done(compact(answer), {param: answer[param[0].upper() + param[1:]] for param in self.outputs})
