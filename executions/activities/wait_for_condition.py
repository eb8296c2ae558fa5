from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities import probes
from executions.activities.contract import (
    Activity,
    Done,
    Failed,
    Failure,
    Outcome,
    StepContext,
    StepError,
    Wait,
)
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.paths import plain_path
from workflows.definition.catalog import catalog
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code, When
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import references
from workflows.definition.values import compact, to_text

LEAST_PROBE_SECONDS = 15
"""Even the probe at the deadline needs time to log on and to start PowerShell."""

_MOST_BUILT_IN_PROBE_SECONDS = 60  # So that one connection that hangs does not use up the whole wait.


@catalog.register
class WaitForCondition(Activity):
    """Probes until a condition holds. Between probes it holds no thread, and it survives a restart."""

    name = "waitForCondition"
    scope = "hybrid"
    announces_effect = True
    outputs = {
        "attempts": "How many probes were made.",
        "elapsedSeconds": "The time since the first probe began, with one decimal.",
        "lastResult": "What the last probe found: true or false.",
    }

    class Config(OperationConfig):
        needs = [
            ({"conditionType": "script"}, ["script"]),
            ({"conditionType": "pathExists"}, ["path"]),
            ({"conditionType": "serviceRunning"}, ["serviceName"]),
            ({"conditionType": "portOpen"}, ["host", "port"]),
            ({"conditionType": "httpOk"}, ["url"]),
        ]

        condition_type: Literal["script", "pathExists", "serviceRunning", "portOpen", "httpOk"] = Field(
            default="script", description="What to wait for."
        )
        script: Annotated[str, Verbatim, Code("powershell"), When("conditionType", "script")] = Field(
            default="",
            description="For `script`: PowerShell whose result is cast to bool. No templates.",
            json_schema_extra={"x-templates": False},
        )
        engine: Annotated[
            Literal["auto", "powershell", "pwsh", "runspace"], When("conditionType", "script")
        ] = Field(
            default="auto", description="For `script` on the server: which PowerShell, as in runScript."
        )
        path: Annotated[str, When("conditionType", "pathExists")] = Field(
            default="", description="For `pathExists`: a file or folder; no pattern."
        )
        service_name: Annotated[WindowsText, When("conditionType", "serviceRunning")] = Field(
            default="", description="For `serviceRunning`: the exact name."
        )
        host: Annotated[str, When("conditionType", "portOpen")] = Field(
            default="", description="For `portOpen`: a host in NODEPILOT_PROBE_HOSTS."
        )
        port: Annotated[int | None, When("conditionType", "portOpen")] = Field(
            default=None, ge=1, le=65535, description="For `portOpen`: the TCP port."
        )
        url: Annotated[str, When("conditionType", "httpOk")] = Field(
            default="", description="For `httpOk`: must answer 2xx, from a host in NODEPILOT_PROBE_HOSTS."
        )
        interval_seconds: float = Field(default=5, description="The pause between probes; at least 1.")
        timeout_seconds: float = Field(default=300, description="When to give up; at least 1.")

        @field_validator("interval_seconds", "timeout_seconds")
        @classmethod
        def _within_bounds(cls, seconds: float) -> float:
            return min(max(seconds, 1), LONGEST_TIMEOUT_SECONDS)

        @field_validator("url")
        @classmethod
        def _names_a_host(cls, text: str, info: ValidationInfo) -> str:
            if info.data.get("condition_type") == "httpOk":
                probes.host_of(text.strip())
            return text.strip()

        @field_validator("path")
        @classmethod
        def _is_a_plain_path(cls, text: str, info: ValidationInfo) -> str:
            return plain_path(text) if info.data.get("condition_type") == "pathExists" else text

        @property
        def time_limit(self) -> None:
            """The step keeps its own time, so that it can report its attempts."""
            return None

    def reads_only(self, config: Config) -> bool:
        return config.condition_type != "script"

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        is_script = to_text(node.config.get("conditionType")).strip().lower() in ("", "script")
        if is_script and any(references(to_text(node.config.get("script")), graph)):
            message = "cannot hold templates; the other condition types can"
            yield Problem(Level.ERROR, "invalid-config", message, node.id, field="config.script")

    def run(self, config: Config, step: StepContext) -> Outcome:
        state = step.state or {"began": step.now.isoformat(), "attempts": 0}
        began, attempts = datetime.fromisoformat(state["began"]), state["attempts"] + 1
        deadline = began + timedelta(seconds=config.timeout_seconds)

        def params(is_met: bool) -> dict[str, str]:
            elapsed = f"{(step.now - began).total_seconds():.1f}"
            return {"attempts": str(attempts), "elapsedSeconds": elapsed, "lastResult": compact(is_met)}

        seconds = max((deadline - step.now).total_seconds(), LEAST_PROBE_SECONDS)
        if config.condition_type != "script":
            seconds = min(seconds, _MOST_BUILT_IN_PROBE_SECONDS)
        try:
            finding = probes.try_within(seconds, partial(_probe, config), step)
        except StepError as error:
            return Failed(str(error), error.kind, params=params(False))
        if finding.is_met:
            met = params(True)
            return Done(f"Condition met after {attempts} attempt(s) in {met['elapsedSeconds']}s", met)
        # Masked first, because the cut could halve a secret.
        detail = f" Last probe: {shorten(step.mask(finding.detail), 500)}" if finding.detail else ""
        if step.now >= deadline:
            error_text = f"Timeout after {config.timeout_seconds:.10g}s ({attempts} attempts).{detail}"
            return Failed(error_text, params=params(False))
        return Wait(
            f"The condition was not met in {attempts} attempt(s).{detail}",
            state | {"attempts": attempts},
            min(step.now + timedelta(seconds=config.interval_seconds), deadline),
        )


def _probe(config: WaitForCondition.Config, step: StepContext) -> probes.Finding:
    match config.condition_type:
        case "pathExists":
            return probes.path_exists(step, config.path)
        case "serviceRunning":
            return probes.service_runs(step, config.service_name)
        case "portOpen":
            assert config.port
            return probes.port_is_open(step, config.host.strip(), config.port)
        case "httpOk":
            return probes.http_is_ok(step, config.url)
    if step.placeholders(config.script):
        raise StepError("A condition's script cannot hold templates.", Failure.PERMANENT)
    return probes.script_holds(step, config.script, config.engine)
