import codecs
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from django.conf import settings
from pydantic import Field, field_validator

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext
from executions.activities.file_scripts import run_file_script
from executions.activities.paths import PlainPath, plain_path
from executions.activities.remote import RemoteActivity
from executions.wording import seconds_text
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import has_template
from workflows.definition.values import Json, to_text

MOST_STREAM_BYTES = 1024 * 1024

_SECONDS_TO_CONNECT_AND_KILL = 30
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]")
_NOT_ABSOLUTE = r"must be an absolute path, such as C:\Windows\System32\cmd.exe"
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@catalog.register
class StartProgram(RemoteActivity):
    """Starts a program, and either waits for its exit code and output or leaves it running."""

    name = "startProgram"
    may_fail_halfway = True
    outputs = {
        "exitCode": "The exit code; `(not waited)` without waiting, and empty after a timeout.",
        "processId": "The id of the process.",
        "stdout": "The first MiB of standard output, untrimmed.",
        "stderr": "The first MiB of standard error, untrimmed.",
        "waited": "`true` or `false`.",
        "stdoutTruncated": "`true` if the program wrote more than `stdout` holds.",
        "stderrTruncated": "`true` if the program wrote more than `stderr` holds.",
    }

    class Config(NodeConfig):
        file_path: PlainPath = Field(description="The program's absolute path. The PATH is not searched.")
        arguments: str = Field(
            default="", description="The command line. Double quotes group words; no shell reads it."
        )
        working_directory: str = Field(default="", description="The folder in which the program starts.")
        wait_for_exit: bool = Field(default=True, description="If false, the program outlives the step.")
        timeout_seconds: float = Field(
            default=300, description="When to kill the program and all it started; 0 or less means never."
        )
        success_exit_codes: Annotated[str, When("waitForExit", True)] = Field(
            default="0", max_length=1000, description="Such as `0,3010`. Any other code fails the step."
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
            codes = re.findall(r"[^\s,;\[\]]+", text)
            if not all(re.fullmatch(r"-?[0-9]{1,10}", code) for code in codes):
                raise ValueError("must be whole numbers with commas between them, such as 0,3010")
            return ",".join(codes) or "0"

        def accepts(self, exit_code: int) -> bool:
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

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        yield from super().check(node, graph)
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
        arguments = {
            "Path": config.file_path,
            "CommandLine": config.arguments,
            "Folder": config.working_directory,
            "ThroughShell": config.use_shell_execute,
            "Seconds": config.program_seconds,
            "MostBytes": MOST_STREAM_BYTES,
        }
        answer = run_file_script(
            step,
            "programs.ps1",
            "program_run.ps1" if config.wait_for_exit else "program_detach.ps1",
            arguments=arguments,
            reads_only=False,
            most_bytes=4 * MOST_STREAM_BYTES,  # Two streams in Base64.
        )
        return _ended(answer, config) if config.wait_for_exit else _left_running(answer)


def _left_running(answer: Json) -> Done:
    duration = answer["Milliseconds"]
    return Done(
        f"[startProgram] PID={answer['Id']} (fire-and-forget, not waited) Duration={duration}ms",
        {
            "exitCode": "(not waited)",
            "processId": str(answer["Id"]),
            "stdout": "",
            "stderr": "",
            "waited": "false",
            "stdoutTruncated": "false",
            "stderrTruncated": "false",
        },
    )


def _ended(answer: Json, config: StartProgram.Config) -> Outcome:
    code = answer["ExitCode"]
    params = {"exitCode": to_text(code), "processId": str(answer["Id"]), "waited": "true"}
    for name in ("stdout", "stderr"):
        stream = answer[name]
        params[name] = _decode(b64decode(stream["Bytes"]), stream["IsCut"], answer["OemCodePage"])
        params[f"{name}Truncated"] = to_text(stream["IsCut"])
    shown = "(timed out)" if code is None else code
    output = f"[startProgram] PID={answer['Id']} ExitCode={shown} Duration={answer['Milliseconds']}ms"
    if params["stdout"]:
        output += f"\n{params['stdout']}".rstrip()
    stderr = params["stderr"].rstrip()

    if code is None:
        fate = "could not be killed, and may still be running" if answer["Survived"] else "was killed"
        problem = f"Timed out after {seconds_text(config.timeout_seconds)}. The program {fate}."
    elif not config.accepts(code):
        problem = f"The exit code is {code}, but successExitCodes is {config.success_exit_codes}."
    else:
        return Done(output, params, error=stderr)
    kind = Failure.UNKNOWN if answer["Survived"] else Failure.TRANSIENT
    return Failed(f"{problem}\n{stderr}".rstrip(), kind, output, params)


def _decode(content: bytes, is_cut: bool, oem_code_page: int) -> str:
    """The cut may have halved the last character, which says nothing about the encoding."""
    if content.startswith(_BYTE_ORDER_MARKS):
        return codecs.getincrementaldecoder("utf-16")("replace").decode(content, final=not is_cut)
    with suppress(UnicodeDecodeError):
        return codecs.getincrementaldecoder("utf-8")().decode(content, not is_cut).removeprefix("\ufeff")
    try:
        return content.decode(f"cp{oem_code_page}", "replace")
    except LookupError:
        return content.decode("cp437")
