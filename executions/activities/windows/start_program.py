import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated

from django.conf import settings
from pydantic import Field, field_validator

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext
from executions.activities.files.file_scripts import run_file_script
from executions.activities.remote import (
    RemoteActivity,
    lone_argument_problems,
    require_value,
    script_arguments,
)
from executions.activities.windows.functions import SCRIPTS
from executions.connectors.paths import PlainPath, plain_path
from executions.wording import seconds_text
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.arguments import in_arguments
from workflows.definition.escaping.files import in_path
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import Escaper, has_template
from workflows.definition.text import NotText, decode
from workflows.definition.values import Json, to_text

_SECONDS_TO_CONNECT_AND_KILL = 30
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")
_NOT_ABSOLUTE = r"must be an absolute path, such as C:\Windows\System32\cmd.exe"


@catalog.register
class StartProgram(RemoteActivity):
    """Starts a program, and either waits for its exit code and output or leaves it running."""

    name = "startProgram"
    icon = "app-window"
    may_fail_halfway = True
    outputs = {
        "exitCode": "The exit code; null without waiting, and after a timeout.",
        "processId": "The id of the process.",
        "stdout": "Standard output, untrimmed.",
        "stderr": "Standard error, untrimmed.",
        "waited": "Whether the step waited for the program.",
    }
    output_types = {"exitCode": "number", "processId": "number", "waited": "boolean"}

    class Config(NodeConfig):
        file_path: PlainPath = Field(description="The program's absolute path. The PATH is not searched.")
        arguments: str = Field(
            default="", description="The command line. Double quotes group words; a template is one value."
        )
        working_directory: str = Field(default="", description="The folder in which the program starts.")
        wait_for_exit: bool = Field(default=True, description="If false, the program outlives the step.")
        timeout_seconds: float = Field(
            default=300, description="When to kill the program and all it started; 0 or less means never."
        )
        success_exit_codes: Annotated[str, When("waitForExit", True)] = Field(
            default="0", max_length=1000, description="Such as `0,3010`, or `*`. Another code fails the step."
        )
        encoding: Annotated[str, When("waitForExit", True)] = Field(
            default="", description="The output's charset, such as `cp850`, if it is not recognised."
        )
        use_shell_execute: bool = Field(
            default=False,
            description="Open the file as Explorer would, capturing nothing. An admin must allow this.",
        )

        @field_validator("arguments")
        @classmethod
        def _has_no_nul(cls, arguments: str) -> str:
            if "\0" in arguments:
                raise ValueError("must not hold a NUL character, which would cut the command line short")
            return arguments

        @field_validator("working_directory")
        @classmethod
        def _is_plain(cls, path: str) -> str:
            return plain_path(path) if path.strip() else ""

        @field_validator("success_exit_codes")
        @classmethod
        def _lists_numbers(cls, text: str) -> str:
            if text.strip() == "*":
                return "*"
            codes = re.findall(r"[^\s,;\[\]]+", text)
            if not all(re.fullmatch(r"-?[0-9]{1,10}", code) for code in codes):
                raise ValueError("must be whole numbers with commas between them, such as 0,3010, or *")
            return ",".join(codes) or "0"

        @field_validator("encoding")
        @classmethod
        def _is_a_charset(cls, name: str) -> str:
            try:
                "".encode(name.strip() or "utf-8")
            except (LookupError, ValueError):
                raise ValueError("must be a charset, such as utf-8, utf-16le, cp850 or cp1252") from None
            return name.strip()

        def accepts(self, exit_code: int) -> bool:
            if self.success_exit_codes == "*":
                return True
            # Windows shows the same 32 bits as a negative number in some places and a large one in others.
            return any((int(code) - exit_code) % 2**32 == 0 for code in self.success_exit_codes.split(","))

        @property
        def program_seconds(self) -> float | None:
            return super().time_limit

        @property
        def time_limit(self) -> float | None:
            """Only a backstop: the script times the program itself, and so can keep its output."""
            limit = self.program_seconds
            return limit + _SECONDS_TO_CONNECT_AND_KILL if limit and self.wait_for_exit else limit

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        arguments = partial(in_arguments, program=to_text(config.get("filePath")))
        return {"filePath": in_path, "workingDirectory": in_path, "arguments": arguments}

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        yield from super().check(node, graph)
        yield from lone_argument_problems(node, graph)
        # Not an error: bare names are common in old workflows, whose other branches still work.
        path = to_text(node.config.get("filePath")).strip()
        if path and not has_template(path) and not _ABSOLUTE.match(path):
            message = f"{_NOT_ABSOLUTE}, or the step will fail"
            yield Problem(Level.WARNING, "relative-program", message, node.id, field="config.filePath")

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        if not _ABSOLUTE.match(config.file_path):
            return Failed(f"filePath {_NOT_ABSOLUTE}, not '{config.file_path}'.", Failure.PERMANENT)
        if config.use_shell_execute and not settings.NODEPILOT_ALLOW_SHELL_EXECUTE:
            message = "useShellExecute is refused unless an admin sets NODEPILOT_ALLOW_SHELL_EXECUTE."
            return Failed(message, Failure.PERMANENT)
        require_value(step, "workingDirectory")
        most_bytes = step.result_limit // 2
        arguments = script_arguments(config, seconds=config.program_seconds, mostBytes=most_bytes)
        answer = run_file_script(
            step,
            SCRIPTS / "programs.ps1",
            SCRIPTS / ("program_run.ps1" if config.wait_for_exit else "program_detach.ps1"),
            arguments=arguments,
            paths={"filePath": config.file_path, "workingDirectory": config.working_directory},
            reads_only=False,
            most_bytes=3 * most_bytes + 1000,  # Two streams in Base64.
        )
        return _ended(answer, config, most_bytes) if config.wait_for_exit else _left_running(answer)


def _left_running(answer: Json) -> Done:
    duration = answer["Milliseconds"]
    return Done(
        f"[startProgram] PID={answer['Id']} (fire-and-forget, not waited) Duration={duration}ms",
        {"exitCode": None, "processId": answer["Id"], "stdout": "", "stderr": "", "waited": False},
    )


def _ended(answer: Json, config: StartProgram.Config, most_bytes: int) -> Outcome:
    code = answer["ExitCode"]
    params = {"exitCode": code, "processId": answer["Id"], "waited": True}
    problems, kind = [], Failure.TRANSIENT
    if code is None:
        fate = "could not be killed, and may still be running" if answer["Survived"] else "was killed"
        problems.append(f"Timed out after {seconds_text(config.timeout_seconds)}. The program {fate}.")
    elif not config.accepts(code):
        problems.append(f"The exit code is {code}, but successExitCodes is {config.success_exit_codes}.")
    has_worked = not problems
    for name in ("stdout", "stderr"):
        if answer[name]["IsTooLarge"]:
            problems.append(
                f"The program's {name} is over the limit of {most_bytes / 2**20:g} MiB, "
                "which is half of NODEPILOT_RESULT_LIMIT_MIB. Have it write to a file."
            )
            continue
        try:
            candidates = [f"cp{number}" for number in answer["CodePages"]]
            params[name] = decode(b64decode(answer[name]["Bytes"]), config.encoding, candidates)
        except NotText as error:
            problems.append(f"The program's {name} {error}. Set `encoding`, or have it write to a file.")
    shown = "(timed out)" if code is None else code
    output = f"[startProgram] PID={answer['Id']} ExitCode={shown} Duration={answer['Milliseconds']}ms"
    output = f"{output}\n{params.get('stdout', '')}".rstrip()
    stderr = params.get("stderr", "").rstrip()
    if not problems:
        return Done(output, params, error=stderr)
    if answer["Survived"]:
        kind = Failure.UNKNOWN
    elif has_worked:
        kind = Failure.PERMANENT  # Only its output is lost, so another try would do its work twice.
    return Failed("\n".join([*problems, stderr]).rstrip(), kind, output, params, in_doubt=has_worked)
