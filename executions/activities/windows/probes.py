"""One try of each condition that waitForCondition knows, on the step's target or else on the server."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from django.conf import settings

from executions.activities.contract import Failure, StepContext, StepError
from executions.activities.failures import PermanentError
from executions.activities.files.file_scripts import run_file_script
from executions.activities.windows.functions import SCRIPTS, run_on_windows
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import Stopped, TimeIsUp, within
from executions.remote.scripting import run_request, run_shipped
from workflows.definition.problems import shorten
from workflows.definition.values import Json

# Enough to send a connection's first packet three times. A longer try would notice an open port late.
_PORT_MILLISECONDS = 10_000

# A plain cast would make true of the text 'false', and of any two outputs, such as a message and $false.
_VERDICT = (
    "& { [bool]$args[0] -and @(foreach ($item in $args[0]) {"
    " if ($item -is [bool] -or $item -is [string]) { ([string]$item).Trim() } }) -notcontains 'false' }"
)

# Strict, so that .NET cannot find another host in a URL than the one that was checked here.
_URL = re.compile(r"https?://(\[[0-9a-f:.]+\]|[\w.-]+)(:[0-9]{1,5})?([/?#].*)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Finding:
    is_met: bool
    detail: str = ""


def try_within(seconds: float, probe: Callable[[StepContext], Finding], step: StepContext) -> Finding:
    """An error counts as false, unless it is permanent: no later try could then do better."""
    try:
        with within(seconds, step.stop) as stop:
            return probe(replace(step, stop=stop))
    except (Stopped, TimeIsUp):
        step.stop.check()
        return Finding(False, "The probe did not end in time, and was stopped.")
    except StepError as error:
        if error.kind is Failure.PERMANENT or step.stop.requested:
            raise
        return Finding(False, str(error))


def script_holds(step: StepContext, script: str, engine: str) -> Finding:
    reply = Reply(step.result_limit)
    # The block keeps the script's variables from being sent back, and its lines keep their numbers.
    request = Request(f"{_VERDICT} @(& {{ {script}\n}})", step.result_limit)
    run_request(request, reply, step, reads_only=True, engine=engine)
    if reply.refused or reply.overflow:
        place = f" (line {reply.line})" if reply.line else ""
        raise PermanentError(reply.overflow or reply.error + place)
    return Finding(not reply.failed and reply.output == "True", reply.error)


def path_exists(step: StepContext, path: str) -> Finding:
    answer = run_file_script(step, SCRIPTS / "probe_path.ps1", arguments={"Path": path}, reads_only=True)
    if "Refusal" in answer:
        raise PermanentError(answer["Refusal"])
    return _finding(answer)


def service_runs(step: StepContext, name: str) -> Finding:
    return _finding(run_on_windows(step, "probe_service.ps1", {"Name": name}, reads_only=True))


def port_is_open(step: StepContext, host: str, port: int) -> Finding:
    arguments = {"HostName": _allowed(host), "Port": port, "Milliseconds": _PORT_MILLISECONDS}
    return _ask(step, "probe_port.ps1", arguments)


def http_is_ok(step: StepContext, url: str, seconds: float) -> Finding:
    _allowed(host_of(url))
    return _ask(step, "probe_http.ps1", {"Url": url, "Milliseconds": round(seconds * 1000)})


def host_of(url: str) -> str:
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


def _ask(step: StepContext, script: str, arguments: Mapping[str, Json]) -> Finding:
    return _finding(run_shipped(step, SCRIPTS / script, arguments=arguments, reads_only=True))


def _finding(answer: Json) -> Finding:
    return Finding(answer["IsMet"], answer.get("Detail", ""))
