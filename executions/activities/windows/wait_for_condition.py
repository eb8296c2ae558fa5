import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

from django.conf import settings
from pydantic import Field, ValidationInfo, field_validator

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
from executions.activities.failures import PermanentError
from executions.activities.files.file_scripts import run_file_script
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.remote import choice_in
from executions.activities.windows.functions import SCRIPTS, run_on_windows
from executions.connectors.paths import plain_path
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import Stopped, TimeIsUp, within
from executions.remote.scripting import run_request, run_shipped
from workflows.definition.catalog import catalog
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS, Verbatim
from workflows.definition.escaping.files import in_path
from workflows.definition.escaping.urls import in_url
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code, When
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import Escaper, references
from workflows.definition.values import Json, to_text

LEAST_PROBE_SECONDS = 15
"""Even the probe at the deadline needs time to log on and to start PowerShell."""

_MOST_BUILT_IN_PROBE_SECONDS = 60  # So that one connection that hangs does not use up the whole wait.
# Enough to send a connection's first packet three times. A longer try would notice an open port late.
_PORT_MILLISECONDS = 10_000

# A plain cast would make true of the text 'false', and of any two outputs, such as a message and $false.
_VERDICT = (
    "& { [bool]$args[0] -and @(foreach ($item in $args[0]) {"
    " if ($item -is [bool] -or $item -is [string]) { ([string]$item).Trim() } }) -notcontains 'false' }"
)

# Strict, so that .NET cannot find another host in a URL than the one that was checked here.
_URL = re.compile(r"https?://(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?([/?#].*)?", re.IGNORECASE | re.ASCII)


@catalog.register
class WaitForCondition(Activity):
    """Probes until a condition holds. Between probes it holds no thread, and it survives a restart."""

    name = "waitForCondition"
    icon = "hourglass"
    scope = "hybrid"
    announces_effect = True
    outputs = {
        "attempts": "How many probes were made.",
        "elapsedSeconds": "The time since the first probe began, with one decimal.",
        "lastResult": "What the last probe found: true or false.",
    }
    output_types = {"attempts": "number", "elapsedSeconds": "number", "lastResult": "boolean"}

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
            description="For `script`: PowerShell that gives true or false. No templates.",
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
        interval_seconds: float = Field(
            default=5, ge=0, le=LONGEST_TIMEOUT_SECONDS, description="The pause between probes."
        )
        timeout_seconds: float = Field(
            default=300, ge=0, le=LONGEST_TIMEOUT_SECONDS, description="When to give up; 0 probes once."
        )

        @field_validator("url")
        @classmethod
        def _names_a_host(cls, text: str, info: ValidationInfo) -> str:
            if info.data.get("condition_type") == "httpOk":
                _host_of(text.strip())
            return text.strip()

        @field_validator("path")
        @classmethod
        def _is_a_plain_path(cls, text: str, info: ValidationInfo) -> str:
            return plain_path(text) if info.data.get("condition_type") == "pathExists" else text

        @property
        def time_limit(self) -> None:
            """The step keeps its own time, so that it can report its attempts."""
            return None

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        by_type: dict[str, dict[str, Escaper]] = {"httpok": {"url": in_url}, "pathexists": {"path": in_path}}
        return by_type.get(choice_in(config, "conditionType"), {})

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

        def params(is_met: bool) -> dict[str, Json]:
            elapsed = Decimal(f"{(step.now - began).total_seconds():.1f}")
            return {"attempts": attempts, "elapsedSeconds": elapsed, "lastResult": is_met}

        seconds = max((deadline - step.now).total_seconds(), LEAST_PROBE_SECONDS)
        if config.condition_type != "script":
            seconds = min(seconds, _MOST_BUILT_IN_PROBE_SECONDS)
        try:
            finding = _try_within(seconds, partial(_probe, config, seconds), step)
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


@dataclass(frozen=True)
class _Finding:
    is_met: bool
    detail: str = ""


def _try_within(seconds: float, probe: Callable[[StepContext], _Finding], step: StepContext) -> _Finding:
    """An error counts as false, unless it is permanent: no later try could then do better."""
    try:
        with within(seconds, step.stop) as stop:
            return probe(replace(step, stop=stop, queued=stop.not_counting(step.queued)))
    except (Stopped, TimeIsUp):
        step.stop.check()
        return _Finding(False, "The probe did not end in time, and was stopped.")
    except StepError as error:
        if error.kind is Failure.PERMANENT or step.stop.requested:
            raise
        return _Finding(False, str(error))


def _probe(config: WaitForCondition.Config, seconds: float, step: StepContext) -> _Finding:
    """One try, on the step's target or else on the server."""
    arguments: dict[str, Json]
    match config.condition_type:
        case "script":
            return _script_holds(step, config.script, config.engine)
        case "pathExists":
            arguments = {"Path": config.path}
            paths = {"path": config.path}
            answer = run_file_script(
                step, SCRIPTS / "probe_path.ps1", arguments=arguments, paths=paths, reads_only=True
            )
        case "serviceRunning":
            answer = run_on_windows(step, "probe_service.ps1", {"Name": config.service_name}, reads_only=True)
        case "portOpen":
            host = _allowed(config.host.strip())
            arguments = {"HostName": host, "Port": config.port, "Milliseconds": _PORT_MILLISECONDS}
            answer = run_shipped(step, SCRIPTS / "probe_port.ps1", arguments=arguments, reads_only=True)
        case "httpOk":
            _allowed(_host_of(config.url))
            arguments = {"Url": config.url, "Milliseconds": round(seconds * 1000)}
            answer = run_shipped(step, SCRIPTS / "probe_http.ps1", arguments=arguments, reads_only=True)
    if "Refusal" in answer:
        raise PermanentError(answer["Refusal"])
    return _Finding(answer["IsMet"], answer.get("Detail", ""))


def _script_holds(step: StepContext, script: str, engine: str) -> _Finding:
    if step.placeholders(script):
        raise PermanentError("A condition's script cannot hold templates.")
    reply = Reply(step.result_limit)
    # The block keeps the script's variables from being sent back, and its lines keep their numbers.
    request = Request(f"{_VERDICT} @(& {{ {script}\n}})", step.result_limit)
    run_request(request, reply, step, reads_only=True, engine=engine)
    if reply.refused or reply.overflow:
        place = f" (line {reply.line})" if reply.line else ""
        raise PermanentError(reply.overflow or reply.error + place)
    return _Finding(not reply.failed and reply.output == "True", reply.error)


def _host_of(url: str) -> str:
    if match := _URL.fullmatch(url):
        return match[1]
    raise ValueError("must be an http or https URL without a user name")


def _allowed(host: str) -> str:
    bare = host.strip("[]").lower()
    if bare not in (listed.strip("[]").lower() for listed in settings.NODEPILOT_PROBE_HOSTS):
        raise PermanentError(
            f"The host '{shorten(host)}' may not be probed. An admin can add it to NODEPILOT_PROBE_HOSTS."
        )
    return bare
