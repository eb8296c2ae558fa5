"""What the query activities share: their input settings, their outputs and how they run."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Activity, Done, Failed, Outcome, StepContext
from executions.activities.targets import require_local
from executions.queries.answers import Answer
from executions.queries.errors import QueryError
from executions.queries.pool import pool
from executions.queries.sources import MOST_MIB, File, Inline, check_path
from nodepilot import environment
from workflows.definition.config import NodeConfig

MOST_EXPRESSION_CHARACTERS = 10_000
TIME_LIMIT_SECONDS = 20


class QueryConfig(NodeConfig):
    source: Literal["inline", "file"] = Field(
        default="inline", description=f"Whether to read `content` or `path`; at most {MOST_MIB} MiB."
    )
    content: str = Field(default="", validate_default=True, description="The document, for `inline`.")
    path: str = Field(
        default="",
        validate_default=True,
        description="The file, for `file`. UNC paths, wildcards, `..` and links are refused.",
    )
    result_mode: Literal["single", "all"] = Field(
        default="single", description="One value as text, or every match as a JSON array."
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
            check_path(path)
        return path


class QueryActivity(Activity):
    scope = "hybrid"
    outputs = {
        "result": "The same text as the output.",
        "count": "The number of matches; at most 1 in single mode.",
    }

    def reads_only(self, config: QueryConfig) -> bool:
        return True

    def ask(self, query: Callable[..., Answer], config: QueryConfig, step: StepContext) -> Outcome:
        """`query` is called in a pool process, with the source, `every_match` and `most_bytes`."""
        require_local(step)
        try:
            is_file = config.source == "file"
            source = (
                File.at(config.path, environment.listed("FILE_ROOTS")) if is_file else Inline(config.content)
            )
            call = partial(
                query, source, every_match=config.result_mode == "all", most_bytes=step.result_limit
            )
            answer = pool.run(call, TIME_LIMIT_SECONDS, step.stop, step.queued)
        except QueryError as error:
            return Failed(str(error))
        return Done(answer.text, {"result": answer.text, "count": str(answer.count)})
