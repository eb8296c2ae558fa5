import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext, StepError
from executions.powershell.errors import RequestTooLarge
from executions.powershell.host import NO_CAPS, Caps
from executions.powershell.reply import Reply
from executions.powershell.request import Request
from executions.powershell.variables import EarlierStep, injected
from executions.scripting import run_request
from executions.stopping import Stopped
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code, When
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import references

_EXIT_CODES = re.compile(r"\s*\[?\s*(-?\d{1,10}\s*([,;]\s*-?\d{1,10}\s*)*[,;]?\s*)?\]?\s*")
_RUNS_TEXT = re.compile(r"\b(Invoke-Expression|iex)\b", re.IGNORECASE)
_OTHER_SESSION = re.compile(r"\bStart-(Thread)?Job\b|(?<!\S)-Parallel\b", re.IGNORECASE)
_OUTPUT_KEPT_AFTER_OVERFLOW = 10_000


@catalog.register
class RunScript(Activity):
    """Runs a PowerShell script. Every variable that it assigns at its top level becomes a param."""

    name = "runScript"
    scope = "hybrid"
    outputs = {"exitCode": "The number given to `exit`, else the last program's exit code, else 0."}
    has_open_outputs = True
    announces_effect = True
    may_fail_halfway = True

    class Config(NodeConfig):
        script: Annotated[str, Verbatim, Code("powershell")] = Field(
            min_length=1, description="The PowerShell to run. Templates in it are data, never code."
        )
        engine: Literal["auto", "powershell", "pwsh", "runspace"] = Field(
            default="auto",
            description="`powershell` is Windows PowerShell 5.1; `pwsh` and `runspace` are PowerShell 7. "
            "`auto` takes 5.1 on a Windows server, and 7 elsewhere.",
        )
        success_exit_codes: str = Field(
            default="",
            max_length=1000,
            description="Such as `0,3`. If empty, the exit code never fails the step.",
        )
        transcript: bool = Field(
            default=False, description="Keep output, host messages, warnings and errors as the step's trace."
        )
        isolated: bool = Field(
            default=False, description="Run in a new process, and kill all that it started at the end."
        )
        memory_limit_mb: Annotated[int, When("isolated", True)] = Field(
            default=0,
            ge=0,
            description="With `isolated`: the most memory for all its processes; 0 means no limit.",
        )
        max_processes: Annotated[int, When("isolated", True)] = Field(
            default=0,
            ge=0,
            description="With `isolated`: the most processes, itself included; 0 means no limit.",
        )

        @field_validator("success_exit_codes")
        @classmethod
        def _lists_numbers(cls, text: str) -> str:
            if not _EXIT_CODES.fullmatch(" ".join(text.split())):
                raise ValueError("must be whole numbers with commas between them, such as 0,3")
            return text

        @model_validator(mode="after")
        def _can_isolate(self) -> Self:
            if self.isolated and self.engine == "runspace":
                raise ValueError("isolated needs a process of its own, so the engine cannot be 'runspace'")
            return self

        @property
        def accepted_codes(self) -> list[int]:
            return [int(code) for code in re.findall(r"-?\d+", self.success_exit_codes)]

        @property
        def caps(self) -> Caps:
            return Caps(self.memory_limit_mb, self.max_processes) if self.isolated else NO_CAPS

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        def warning(code: str, key: str, message: str) -> Problem:
            return Problem(Level.WARNING, code, message, node=node.id, field=f"config.{key}")

        script = node.config.get("script")
        if isinstance(script, str) and any(references(script, graph)):
            if _RUNS_TEXT.search(script):
                yield warning(
                    "template-run-as-code",
                    "script",
                    "Invoke-Expression runs text as code. If a template's value reaches it, "
                    "whoever supplies that value can run anything.",
                )
            if found := _OTHER_SESSION.search(script):
                yield warning(
                    "template-in-other-session",
                    "script",
                    f"{found[0]} runs its block in another session. A template there is empty unless the "
                    "block is written in the command itself. Assign it to a variable and read $using:name.",
                )
        for key in ("memoryLimitMb", "maxProcesses"):
            if node.config.get(key) and not node.config.get("isolated"):
                yield warning("cap-without-isolation", key, "has no effect unless isolated is true")

    def run(self, config: Config, step: StepContext) -> Outcome:
        reply = Reply(step.result_limit)
        try:
            request = _request_for(config, step)
            run_request(
                request, reply, step, engine=config.engine, isolated=config.isolated, caps=config.caps
            )
        except RequestTooLarge as error:
            return Failed(str(error), Failure.PERMANENT)
        except StepError as error:
            if not step.effect_began:
                raise
            return _failed(reply, str(error), error.kind)
        except Stopped:
            if not (reply.output or reply.error or reply.trace):
                raise
            return _failed(reply)
        if reply.overflow:
            # Masked first, because the cut could halve a secret.
            start = step.mask(reply.output)[:_OUTPUT_KEPT_AFTER_OVERFLOW]
            return Failed(reply.overflow, Failure.PERMANENT, start, trace=reply.trace)
        return _outcome_of(reply, config)


def _request_for(config: RunScript.Config, step: StepContext) -> Request:
    earlier = (
        EarlierStep(
            (node.id, node.alias) if node.alias else (node.id,),
            result,
            republishes=node.type in catalog and catalog[node.type].republishes,
        )
        for node, result in step.ancestors()
    )
    params, variables = injected(config.script, step.inputs, step.globals, earlier)
    placeholders = step.placeholders(config.script)
    return Request(config.script, step.result_limit, placeholders, params, variables, config.transcript)


def _outcome_of(reply: Reply, config: RunScript.Config) -> Outcome:
    if reply.refused:
        return _failed(reply, kind=Failure.PERMANENT)
    if config.accepted_codes and reply.exit_code not in config.accepted_codes:
        accepted = ", ".join(map(str, config.accepted_codes))
        return _failed(reply, f"The exit code is {reply.exit_code}, but successExitCodes is {accepted}.")
    if reply.failed:
        return _failed(reply, "" if reply.error else "The script failed without a message.")
    return Done(reply.output, _params_of(reply), error=reply.error, trace=reply.trace)


def _failed(reply: Reply, message: str = "", kind: Failure = Failure.TRANSIENT) -> Failed:
    error = "\n".join(filter(None, (reply.error, message)))
    return Failed(error, kind, reply.output, _params_of(reply), trace=reply.trace)


def _params_of(reply: Reply) -> dict[str, str]:
    captured = {name: value for name, value in reply.variables.items() if name.lower() != "exitcode"}
    return captured | {"exitCode": str(reply.exit_code)}
