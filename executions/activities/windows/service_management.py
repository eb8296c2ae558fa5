from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.remote import RemoteActivity, choice_in, script_arguments
from executions.activities.windows.functions import run_on_windows
from workflows.definition.catalog import catalog
from workflows.definition.escaping.arguments import in_arguments
from workflows.definition.hints import When
from workflows.definition.templates import Escaper
from workflows.definition.values import Json, compact


@catalog.register
class ServiceManagement(RemoteActivity):
    """Reads, starts, stops, creates or deletes a Windows service, or sets how it starts."""

    name = "serviceManagement"
    icon = "cog"
    outputs = {
        "name": "With `status`: the service's name.",
        "status": "With `status`: Running, Stopped, StartPending and so on.",
        "startType": "With `status`: Automatic, Manual or Disabled.",
    }

    class Config(OperationConfig):
        needs = [({"action": "create"}, ["binaryPath"]), ({"action": "setStartType"}, ["startupType"])]

        service_name: WindowsText = Field(
            min_length=1, description="The exact name, such as `Spooler`; no display name or pattern."
        )
        action: Literal["status", "start", "stop", "restart", "create", "delete", "setStartType"] = Field(
            default="status", description="`stop`, `restart` and `delete` also stop dependent services."
        )
        binary_path: Annotated[WindowsText, When("action", "create")] = Field(
            default="", description="For `create`: the command line. Quote a path that holds spaces."
        )
        display_name: Annotated[WindowsText, When("action", "create")] = Field(
            default="", description="For `create`: the name that people see."
        )
        description: Annotated[WindowsText, When("action", "create")] = Field(
            default="", description="For `create`: what the service is for."
        )
        startup_type: Annotated[
            Literal["Automatic", "Manual", "Disabled", "AutomaticDelayedStart"] | None,
            When("action", "create", "setStartType"),
        ] = Field(
            default=None, description="Required for `setStartType`. For `create` it defaults to Automatic."
        )

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        return {"binaryPath": in_arguments} if choice_in(config, "action") == "create" else {}

    def reads_only(self, config: Config) -> bool:
        return config.action == "status"

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        arguments = script_arguments(config, startupType=config.startup_type or "Automatic")
        answer = run_on_windows(step, "service_management.ps1", arguments, self.reads_only(config))
        if config.action != "status":
            return Done(answer["Text"])
        return Done(
            compact({key: answer[key] for key in ("Name", "Status", "StartType")}),
            {"name": answer["Name"], "status": answer["Status"], "startType": answer["StartType"]},
        )
