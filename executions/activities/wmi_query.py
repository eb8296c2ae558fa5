import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.remote import RemoteActivity
from executions.activities.windows import run_on_windows
from workflows.definition.catalog import catalog
from workflows.definition.hints import Code, When
from workflows.definition.values import Json, to_text

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_WIDEST_PADDING = 100  # One long cell must not lengthen every row.


def _identifier(text: str) -> str:
    if not _IDENTIFIER.fullmatch(text):
        raise ValueError("must be a name of letters, digits and underscores")
    return text


def _property_name(text: str) -> str:
    if text.lower() == "count":
        raise ValueError("must not be 'count', which is the param for the number of rows")
    return _identifier(text)


@catalog.register
class WmiQuery(RemoteActivity):
    """Queries WMI, or calls a WMI method. Each captured property of the first row becomes a param."""

    name = "wmiQuery"
    outputs = {"count": "With `captureProperties`: the number of rows."}
    has_open_outputs = True

    class Config(OperationConfig):
        needs = [
            ({"mode": "query"}, ["className"]),
            ({"mode": "wql"}, ["query"]),
            ({"mode": "invokeMethod"}, ["className", "methodName"]),
        ]

        mode: Literal["query", "wql", "invokeMethod"] = Field(
            default="query", description="Read a class, run a WQL query, or call a method."
        )
        namespace: WindowsText = Field(default=r"root\cimv2", description="The WMI namespace.")
        class_name: Annotated[str, When("mode", "query", "invokeMethod")] = Field(
            default="", description="For `query` and `invokeMethod`: the class."
        )
        filter: Annotated[WindowsText, When("mode", "query", "invokeMethod")] = Field(
            default="", description="A WQL condition. A method is called on each match, or without it once."
        )
        query: Annotated[WindowsText, Code("text"), When("mode", "wql")] = Field(
            default="", description="For `wql`: the whole query."
        )
        method_name: Annotated[str, When("mode", "invokeMethod")] = Field(
            default="", description="For `invokeMethod`: the method to call."
        )
        arguments: Annotated[dict[str, Json], When("mode", "invokeMethod")] = Field(
            default={}, description="For `invokeMethod`: its arguments by name, as a JSON object."
        )
        capture_properties: list[Annotated[str, AfterValidator(_property_name)]] = Field(
            default=[], max_length=50, description="Up to 50 properties to tabulate and to publish as params."
        )

        @field_validator("class_name", "method_name")
        @classmethod
        def _is_one_name(cls, text: str) -> str:
            return text.strip() and _identifier(text.strip())

    def reads_only(self, config: Config) -> bool:
        return config.mode != "invokeMethod"

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        names = list(dict.fromkeys(config.capture_properties))
        arguments = {
            "Mode": config.mode,
            "Namespace": config.namespace.strip() or r"root\cimv2",
            "ClassName": config.class_name,
            "Filter": config.filter.strip(),
            "Query": config.query,
            "MethodName": config.method_name,
            "MethodArguments": [
                {"Name": name, "Value": value}
                for name, value in config.arguments.items()
                if value is not None
            ],
            "Properties": names,
        }
        answer = run_on_windows(step, "wmi_query.ps1", arguments, self.reads_only(config))
        if not names:
            return Done("\n".join(answer["Lines"]))
        rows = [
            {name: cell["Value"] for name, cell in zip(names, row["Cells"], strict=True)}
            for row in answer["Rows"]
        ]
        first = {name: to_text(rows[0][name]) if rows else "" for name in names}
        return Done(_table(names, rows), first | {"count": str(len(rows))}, data=rows)


def _table(names: list[str], rows: list[dict[str, Json]]) -> str:
    if not rows:
        return ""
    lines = [names, ["-" * len(name) for name in names]]
    lines += [[" ".join(to_text(row[name]).splitlines()) for name in names] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    return "\n".join(" ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
