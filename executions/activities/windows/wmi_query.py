import re
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.remote import RemoteActivity, choice_in, require_value
from executions.activities.windows.functions import run_on_windows
from workflows.definition.catalog import catalog
from workflows.definition.escaping.wql import in_wql
from workflows.definition.hints import Code, When
from workflows.definition.templates import Escaper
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
    icon = "monitor-cog"
    outputs = {"count": "With `captureProperties`: the number of rows."}
    output_types = {"count": "number"}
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
        success_return_values: Annotated[str, When("mode", "invokeMethod")] = Field(
            default="",
            description="Such as `0,1`, or `*`. Empty means `0`, unless `ReturnValue` is captured.",
        )
        capture_properties: list[Annotated[str, AfterValidator(_property_name)]] = Field(
            default=[], max_length=50, description="Up to 50 properties to tabulate and to publish as params."
        )

        @field_validator("class_name", "method_name")
        @classmethod
        def _is_one_name(cls, text: str) -> str:
            return text.strip() and _identifier(text.strip())

        @field_validator("success_return_values")
        @classmethod
        def _lists_numbers(cls, text: str) -> str:
            codes = re.findall(r"[^\s,;\[\]]+", text)
            if codes != ["*"] and not all(re.fullmatch(r"-?[0-9]{1,20}", code) for code in codes):
                raise ValueError("must be whole numbers with commas between them, such as 0,1, or *")
            return ",".join(codes)

        def accepts(self, return_value: int) -> bool:
            if not self.success_return_values:
                return return_value == 0 or "returnvalue" in map(str.lower, self.capture_properties)
            codes = self.success_return_values.split(",")
            return codes == ["*"] or return_value in map(int, codes)

    def escapers(self, config: Mapping[str, Json]) -> Mapping[str, Escaper]:
        mode = choice_in(config, "mode")
        escaper = partial(in_wql, changes_matches=mode == "invokemethod")
        return {"query" if mode == "wql" else "filter": escaper}

    def reads_only(self, config: Config) -> bool:
        return config.mode != "invokeMethod"

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        if config.mode != "wql":
            require_value(step, "filter")
        names = list(dict.fromkeys(config.capture_properties))
        arguments = {
            "Mode": config.mode,
            "Namespace": config.namespace.strip() or r"root\cimv2",
            "ClassName": config.class_name,
            "Filter": config.filter.strip(),
            "Query": config.query,
            "MethodName": config.method_name,
            "MethodArguments": [
                {"Name": name, "Value": to_text(value) if isinstance(value, Decimal) else value}
                for name, value in config.arguments.items()
                if value is not None
            ],
            "Properties": names,
        }
        answer = run_on_windows(step, "wmi_query.ps1", arguments, self.reads_only(config))
        done = _tabulated(names, answer["Rows"]) if names else Done("\n".join(answer["Lines"]))
        if refused := [value for value in answer["ReturnValues"] if not config.accepts(value)]:
            calls = len(answer["ReturnValues"])
            listed = ", ".join(map(str, dict.fromkeys(refused)))
            error = (
                f"{config.method_name} returned {listed} in {len(refused)} of {calls} call(s), "
                f"but successReturnValues is {config.success_return_values or 0}."
            )
            # Another try would repeat the calls that worked.
            kind = Failure.TRANSIENT if len(refused) == calls else Failure.PERMANENT
            return Failed(error, kind, done.output, done.params, done.data)
        for at, name in enumerate(names if answer.get("Rows") else ()):
            if all("Value" not in row["Cells"][at] for row in answer["Rows"]):
                error = f"captureProperties: the result has no property named {name}."
                return Failed(error, Failure.PERMANENT, done.output, in_doubt=not self.reads_only(config))
        return done


def _tabulated(names: list[str], found: list[Json]) -> Done:
    rows = [
        {name: cell.get("Value") for name, cell in zip(names, row["Cells"], strict=True)} for row in found
    ]
    first = rows[0] if rows else dict.fromkeys(names)
    return Done(_table(names, rows), first | {"count": len(rows)}, data=rows)


def _table(names: list[str], rows: list[dict[str, Json]]) -> str:
    if not rows:
        return ""
    lines = [names, ["-" * len(name) for name in names]]
    lines += [[" ".join(to_text(row[name]).splitlines()) for name in names] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*lines, strict=True)]
    return "\n".join(" ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
