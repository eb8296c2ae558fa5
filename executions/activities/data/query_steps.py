"""What the query activities share: their input settings, their outputs and how they run."""

from base64 import b64decode
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from django.conf import settings
from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Activity, Done, Failed, Outcome, Scarce, StepContext
from executions.activities.files.file_scripts import run_file_script
from executions.connectors.paths import check_path
from executions.connectors.queries.answers import Answer
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.pool import pool
from executions.connectors.queries.sources import MOST_BYTES, MOST_MIB, Fetched, File, Inline, Source
from executions.remote.scripting import is_remote
from executions.remote.shares import allowed_shares
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Node
from workflows.definition.hints import Code, When
from workflows.definition.values import MISSING, to_text

T = TypeVar("T")

MOST_EXPRESSION_CHARACTERS = 10_000
TIME_LIMIT_SECONDS = 20
_READ_FILE = Path(__file__).with_name("read_file.ps1")


class QueryConfig(NodeConfig):
    source: Literal["inline", "file"] = Field(
        default="inline", description=f"Whether to read `content` or `path`; at most {MOST_MIB} MiB."
    )
    content: Annotated[str, Code("text"), When("source", "inline")] = Field(
        default="", validate_default=True, description="The document, for `inline`."
    )
    path: Annotated[str, When("source", "file")] = Field(
        default="",
        validate_default=True,
        description="The file, on the target if any. Wildcards, `..` and links are refused.",
    )
    encoding: Annotated[str, When("source", "file")] = Field(
        default="", description="Such as `windows-1250`, for a file that declares none and is not UTF-8."
    )
    result_mode: Literal["single", "all"] = Field(
        default="single", description="One value, or every match as a list."
    )

    @field_validator("content")
    @classmethod
    def _has_content(cls, content: str, info: ValidationInfo) -> str:
        if info.data.get("source") == "inline" and not content:
            raise ValueError("must not be empty when the source is 'inline'")
        return content

    @field_validator("path")
    @classmethod
    def _has_plain_path(cls, path: str, info: ValidationInfo) -> str:
        path = path.strip()  # One that a script printed ends with a line break.
        if info.data.get("source") == "file":
            if not path:
                raise ValueError("must not be empty when the source is 'file'")
            check_path(path, allow_share=True)
        return path


class QueryActivity(Activity):
    scope = "hybrid"
    outputs = {
        "result": "The match, or the list of matches. Empty text if there is no single match.",
        "count": "The number of matches; at most 1 in single mode.",
    }
    output_types = {"result": "any", "count": "number"}

    def reads_only(self, config: QueryConfig) -> bool:
        return True

    def touches_target(self, node: Node) -> bool:
        return to_text(node.config.get("source")).strip().lower() not in ("", "inline")

    def ask(self, query: Callable[..., Answer], config: QueryConfig, step: StepContext) -> Outcome:
        """`query` is called in a pool process, with the source, `every_match` and `most_bytes`."""
        try:
            source = _source_of(config, step)
            call = partial(
                query, source, every_match=config.result_mode == "all", most_bytes=step.result_limit
            )
            answer = run_query(call, step)
        except QueryError as error:
            return Failed(str(error))
        result = "" if answer.value is MISSING else answer.value
        return Done(answer.text, {"result": result, "count": answer.count}, answer.value)


def run_query(call: Callable[[], T], step: StepContext) -> T:
    """Calls it in one of the query processes, which workflows share. Raises QueryError."""
    return pool.run(
        call,
        TIME_LIMIT_SECONDS,
        step.stop,
        step.workflow_id,
        lambda holder: step.queued("Waiting for a free query process.", Scarce("query processes", holder)),
    )


def _source_of(config: QueryConfig, step: StepContext) -> Source:
    if config.source == "inline":
        return Inline(config.content)
    paths = {"path": config.path}
    if not is_remote(step):
        is_share = bool(allowed_shares(step, paths))  # That has checked the roots.
        file = File.at(config.path, () if is_share else settings.NODEPILOT_FILE_ROOTS, allow_share=is_share)
        return replace(file, encoding=config.encoding.strip())
    arguments = {"Path": config.path, "MostMiB": MOST_MIB}
    room_for_base64 = 2 * MOST_BYTES
    answer = run_file_script(
        step, _READ_FILE, arguments=arguments, paths=paths, reads_only=True, most_bytes=room_for_base64
    )
    return Fetched(config.path, b64decode(answer["Bytes"]), config.encoding.strip())
