import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext, StepError
from executions.activities.windows.script.checks import (
    failing_answer,
    possible_globals,
    problems_in,
    read_as_json,
)
from executions.activities.windows.script.mentions import mentions_in
from executions.activities.windows.script.readers import reads_of
from executions.activities.windows.script.source import blanked, read_source
from executions.activities.windows.script.variables import EarlierStep, Unreadable, declared_inputs, injected
from executions.connectors.powershell.captured import Capture
from executions.connectors.powershell.errors import RequestTooLarge
from executions.connectors.powershell.host import NO_CAPS, Caps
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.stopping import Stopped
from executions.remote.scripting import run_request
from workflows.definition.catalog import Manner, catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Code, When
from workflows.definition.mentions import Mention
from workflows.definition.problems import Level, Problem
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE, is_secret_name
from workflows.definition.templates import Placeholder, scan
from workflows.definition.values import MISSING, WITHHELD_ITEMS, Json, to_text

_EXIT_CODES = re.compile(r"\*|\s*\[?\s*(-?\d{1,10}\s*([,;]\s*-?\d{1,10}\s*)*[,;]?\s*)?\]?\s*")
_OUTPUT_SHOWN_AFTER_OVERFLOW = 5_000
_KEPT_BACK = "What it wrote is not kept: it assigns a secret, and ended before the value was known."


@catalog.register
class RunScript(Activity):
    """Runs a PowerShell script. Every variable that it assigns at its top level becomes a param."""

    name = "runScript"
    icon = "square-terminal"
    scope = "hybrid"
    outputs = {"exitCode": "The number given to `exit`, else the last program's exit code, else 0."}
    output_types = {"exitCode": "number"}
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
            description="The exit codes that mean success, such as `0,3`, or `*` for all. If empty, only 0.",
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
                raise ValueError("must be whole numbers with commas between them, such as 0,3, or * for all")
            return text

        @model_validator(mode="after")
        def _can_isolate(self) -> Self:
            if self.isolated and self.engine == "runspace":
                raise ValueError("isolated needs a process of its own, so the engine cannot be 'runspace'")
            return self

        @property
        def accepted_codes(self) -> list[int]:
            return [int(code) for code in re.findall(r"-?\d+", self.success_exit_codes)]

        def accepts(self, code: int) -> bool:
            return "*" in self.success_exit_codes or code in (self.accepted_codes or [0])

        @property
        def caps(self) -> Caps:
            return Caps(self.memory_limit_mb, self.max_processes) if self.isolated else NO_CAPS

    def globals_read(self, node: Node, graph: Graph) -> Iterator[tuple[str, str, Manner]]:
        found = possible_globals(to_text(node.config.get("script")), node, graph)
        return (("config.script", name, manner) for name, manner in found)

    def without_comments(self, config: Mapping[str, Json]) -> Mapping[str, Json]:
        script = config.get("script")
        if not (isinstance(script, str) and "#" in script and "{{" in script):
            return config
        return {**config, "script": blanked(script, read_source(script).comments)}

    def mentions(self, node: Node, graph: Graph) -> Iterator[Mention]:
        if isinstance(script := node.config.get("script"), str):
            yield from (each.below("script") for each in mentions_in(script))

    def param_names(self, node: Node) -> list[str]:
        return [*self.outputs, *read_source(to_text(node.config.get("script"))).published]

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        def warning(code: str, key: str, message: str) -> Problem:
            return Problem(Level.WARNING, code, message, node=node.id, field=f"config.{key}")

        script = node.config.get("script")
        for code, message in problems_in(script, node, graph) if isinstance(script, str) else ():
            yield warning(code, "script", message)
        if message := failing_answer(node, graph):
            yield warning("exit-code-fails", "successExitCodes", message)
        for key in ("memoryLimitMb", "maxProcesses"):
            if node.config.get(key) and not node.config.get("isolated"):
                yield warning("cap-without-isolation", key, "has no effect unless isolated is true")

    def run(self, config: Config, step: StepContext) -> Outcome:
        reply, capture = Reply(step.result_limit), _capture_for(config, step)
        try:
            request = _request_for(config, step, capture)
            run_request(
                request,
                reply,
                step,
                succeeded=lambda reply: not _bad_exit(reply, config),
                engine=config.engine,
                isolated=config.isolated,
                caps=config.caps,
            )
            outcome = _outcome_of(reply, config)
        except (RequestTooLarge, Unreadable) as error:
            return Failed(str(error), Failure.PERMANENT)
        except StepError as error:
            if not step.effect_began:
                raise
            outcome = _failed(reply, str(error), error.kind)
        except Stopped:
            if not (reply.output or reply.error or reply.trace or reply.warnings):
                raise
            outcome = _failed(reply)
        for secret in reply.captured.secrets:
            if len(secret) >= SHORTEST_MASKED_EVERYWHERE:
                step.hide(secret)
        if capture.secrets and not (reply.captured.is_complete or reply.refused):
            return _kept_back(outcome, reply, step)
        if reply.overflow:
            # No step may read a part as if it were the whole. Masked first, as the cut could halve a secret.
            start = reply.trace or step.mask(reply.output)[:_OUTPUT_SHOWN_AFTER_OVERFLOW]
            return replace(outcome, trace=start)
        return outcome


def _capture_for(config: RunScript.Config, step: StepContext) -> Capture:
    listed = config.sensitive if isinstance(config.sensitive, list) else ()
    sensitive = {name.lower().removeprefix("param.") for name in listed}
    secrets = {
        name for name in read_source(config.script).assigned if is_secret_name(name) or name in sensitive
    }
    reads = reads_of(step.node, step.graph)
    return Capture(reads.variables, reads.items, secrets)


def _request_for(config: RunScript.Config, step: StepContext, capture: Capture) -> Request:
    earlier = (
        EarlierStep(
            (node.id, node.alias) if node.alias else (node.id,),
            result,
            republishes=node.type in catalog and catalog[node.type].republishes,
        )
        for node, result in step.ancestors()
    )
    script = config.script
    placeholders = step.placeholders(blanked(script, read_source(script).comments))
    # One in a comment needs no value. The wrapper checks that PowerShell sees a comment there too.
    valued = {each.start for each in placeholders}
    placeholders += [
        Placeholder(each.start, each.end, MISSING)
        for each in scan(script, step.graph)
        if each.start not in valued
    ]
    placeholders.sort(key=lambda each: each.start)
    params, variables = injected(script, step.inputs, step.globals, earlier, step.globals_at_publishing)
    inputs = declared_inputs(script, step.inputs)
    if step.predates_types and (parsed := read_as_json(script)):
        # The script still expects JSON as text there.
        params |= {name: to_text(value) for name, value in params.items() if f"${name.lower()}" in parsed}
        placeholders = [
            replace(each, value=each.text) if each.written.lower() in parsed else each
            for each in placeholders
        ]
    return Request(
        script, step.result_limit, placeholders, params, variables, config.transcript, capture, inputs
    )


def _outcome_of(reply: Reply, config: RunScript.Config) -> Done | Failed:
    if reply.overflow:
        return Failed(reply.overflow, Failure.PERMANENT)
    if reply.failed:
        kind = Failure.PERMANENT if reply.refused else Failure.TRANSIENT
        return _failed(reply, "" if reply.error else "The script failed without a message.", kind)
    return _bad_exit(reply, config) or Done(reply.output, error=reply.error, **_results_in(reply))


def _bad_exit(reply: Reply, config: RunScript.Config) -> Failed | None:
    accepted = f", but successExitCodes is {', '.join(map(str, config.accepted_codes))}"
    ending = f"{accepted}." if config.accepted_codes else "."
    for code, line in reply.failed_programs.items():
        if not config.accepts(code):
            return replace(_failed(reply, f"A program ended with exit code {code}{ending}"), line=line)
    # A script that looks at its programs' exit codes has dealt with them, unless the step lists its own.
    if not config.accepts(reply.exit_code) and (config.accepted_codes or not reply.is_programs_code):
        return _failed(reply, f"The exit code is {reply.exit_code}{ending}")
    return None


def _failed(reply: Reply, message: str = "", kind: Failure = Failure.TRANSIENT) -> Failed:
    error = "\n".join(filter(None, (reply.error, message)))
    return Failed(error, kind, reply.output, line=reply.line, **_results_in(reply))


def _results_in(reply: Reply) -> dict[str, Json]:
    captured = reply.captured
    params = {name: value for name, value in captured.variables.items() if name.lower() != "exitcode"}
    ended_early = {} if captured.is_complete else {WITHHELD_ITEMS: "the script did not reach its end"}
    return {
        "params": params | {"exitCode": reply.exit_code},
        "items": captured.items,
        "withheld": captured.withheld | ended_early,
        "warnings": reply.warnings,
        "trace": reply.trace,
    }


def _kept_back(outcome: Done | Failed, reply: Reply, step: StepContext) -> Done | Failed:
    """Without what the script wrote, since any of it may be a secret that masking does not know."""
    if not (reply.output or reply.error or reply.trace or reply.warnings):
        return outcome
    outcome = replace(outcome, trace="", warnings=[_KEPT_BACK])
    if isinstance(outcome, Failed):
        return replace(outcome, output="", error=outcome.error.removeprefix(reply.error).strip())
    # It ended its own process, and later steps need its output.
    step.hide(outcome.output)
    return replace(outcome, error="", warnings=[_KEPT_BACK.replace("kept", "shown")])
