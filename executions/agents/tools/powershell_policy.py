"""The PowerShell commands that an agent may run, and with which arguments.

The model's text is only ever parsed. What runs is built anew from the names and literals that pass here.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from executions.agents.tools.contract import Refused
from workflows.definition.values import Json, to_text


class Kind(Enum):
    SWITCH = auto()
    NUMBER = auto()
    TEXT = auto()
    TEXTS = auto()
    VALUE = auto()
    PATHS = auto()


@dataclass(frozen=True)
class Command:
    parameters: Mapping[str, Kind | tuple[str, ...]] = field(default_factory=dict)
    """A tuple lists the values that a parameter may have."""
    positional: str = ""
    columns: str = ""
    """The properties that its objects are cut down to. They must all hold plain values."""
    is_text: bool = False
    preset: Mapping[str, Json] = field(default_factory=dict)
    required: str = ""


def _of(kind: Kind, names: str) -> dict[str, Kind]:
    return dict.fromkeys(names.split(), kind)


# Not Win32_Process and Win32_Environment, which hold secrets, nor Win32_Product, which repairs as it lists.
CIM_CLASSES = (
    *("Win32_BIOS", "Win32_ComputerSystem", "Win32_DiskDrive", "Win32_LogicalDisk", "Win32_NetworkAdapter"),
    *("Win32_NetworkAdapterConfiguration", "Win32_OperatingSystem", "Win32_PageFileUsage"),
    *("Win32_PhysicalMemory", "Win32_Processor", "Win32_QuickFixEngineering", "Win32_Service"),
    *("Win32_TimeZone", "Win32_Volume"),
)
_PATH = {"Path": Kind.PATHS}
_PROPERTY = {"Property": Kind.TEXTS}
_ITEM_COLUMNS = "Mode Name FullName Extension Length CreationTime LastWriteTime"
_MATCHING = {"Pattern": Kind.TEXTS} | _of(Kind.SWITCH, "SimpleMatch CaseSensitive NotMatch")

SOURCES = {
    "Get-ChildItem": Command(_PATH | _of(Kind.SWITCH, "File Directory Force"), "Path", _ITEM_COLUMNS),
    "Get-CimInstance": Command(
        {"ClassName": CIM_CLASSES, "Filter": Kind.TEXT}, "ClassName", "*", required="ClassName"
    ),
    "Get-Content": Command(_PATH | _of(Kind.NUMBER, "TotalCount Tail"), "Path", is_text=True),
    "Get-Date": Command({"Format": Kind.TEXT}, is_text=True, preset={"Format": "o"}),
    "Get-FileHash": Command(
        _PATH | {"Algorithm": ("SHA256", "SHA384", "SHA512", "SHA1", "MD5")}, "Path", "Algorithm Hash Path"
    ),
    "Get-HotFix": Command({"Id": Kind.TEXTS}, "Id", "HotFixID Description InstalledOn"),
    "Get-Item": Command(_PATH | {"Force": Kind.SWITCH}, "Path", _ITEM_COLUMNS),
    "Get-NetIPAddress": Command(
        {"AddressFamily": ("IPv4", "IPv6")}, "", "InterfaceAlias IPAddress PrefixLength"
    ),
    "Get-NetTCPConnection": Command(
        {"State": Kind.TEXTS} | _of(Kind.NUMBER, "LocalPort RemotePort"),
        columns="LocalAddress LocalPort RemoteAddress RemotePort State OwningProcess",
    ),
    "Get-Process": Command(
        {"Name": Kind.TEXTS, "Id": Kind.NUMBER},
        "Name",
        "Id Name ProcessName CPU WS WorkingSet64 Handles StartTime",
    ),
    "Get-PSDrive": Command(
        {"Name": Kind.TEXTS}, "Name", "Name Used Free Root", preset={"PSProvider": "FileSystem"}
    ),
    "Get-ScheduledTask": Command(_of(Kind.TEXTS, "TaskName TaskPath"), "TaskName", "TaskPath TaskName State"),
    "Get-Service": Command(_of(Kind.TEXTS, "Name DisplayName"), "Name", "Name DisplayName Status StartType"),
    "Get-TimeZone": Command(columns="Id DisplayName BaseUtcOffset"),
    "Get-WinEvent": Command(
        {"LogName": Kind.TEXT, "FilterXPath": Kind.TEXT, "MaxEvents": Kind.NUMBER, "Oldest": Kind.SWITCH},
        "LogName",
        "TimeCreated Id Level LevelDisplayName ProviderName Message",
        preset={"MaxEvents": 100},
        required="LogName",
    ),
    "Select-String": Command(
        _PATH | _MATCHING, "Pattern Path", "Filename LineNumber Line", required="Pattern"
    ),
    "Test-Path": Command(_PATH | {"PathType": ("Any", "Container", "Leaf")}, "Path", is_text=True),
}
"""These begin a pipeline."""

FILTERS = {
    "ConvertTo-Json": Command({"Compress": Kind.SWITCH, "Depth": Kind.NUMBER}),
    "Format-List": Command(_PROPERTY, "Property"),
    "Format-Table": Command(_PROPERTY | {"AutoSize": Kind.SWITCH}, "Property"),
    "Group-Object": Command(_PROPERTY | {"NoElement": Kind.SWITCH}, "Property", "Count Name"),
    "Measure-Object": Command(_PROPERTY | _of(Kind.SWITCH, "Sum Average Minimum Maximum Line"), "Property"),
    "Select-Object": Command(
        _PROPERTY
        | {"ExpandProperty": Kind.TEXT, "Unique": Kind.SWITCH}
        | _of(Kind.NUMBER, "First Last Skip"),
        "Property",
    ),
    "Select-String": Command(_MATCHING, "Pattern", is_text=True, required="Pattern"),
    "Sort-Object": Command(_PROPERTY | _of(Kind.SWITCH, "Descending Unique"), "Property"),
    "Where-Object": Command(
        {"Property": Kind.TEXT, "Value": Kind.VALUE}
        | _of(Kind.SWITCH, "EQ NE GT GE LT LE Like NotLike Match NotMatch In NotIn"),
        "Property Value",
        required="Property",
    ),
}
"""These follow a `|`."""

_ALIASES = {
    **dict.fromkeys(("cat", "gc", "type"), "Get-Content"),
    **dict.fromkeys(("dir", "gci", "ls"), "Get-ChildItem"),
    **dict.fromkeys(("?", "where"), "Where-Object"),
    "fl": "Format-List",
    "ft": "Format-Table",
    "gps": "Get-Process",
    "gsv": "Get-Service",
    **{name.lower(): f"{name}-Object" for name in ("Group", "Measure", "Select", "Sort")},
}
_PARAMETER_ALIASES = {"literalpath": "path", "class": "classname", "head": "totalcount"}


def check_before_parsing(text: str) -> None:
    """PowerShell's parser itself loads the modules that `using` and a DSC configuration name."""
    if re.search(r"\busing\b", text, re.IGNORECASE):
        raise Refused("the word 'using' is not allowed, even in a string.")
    if "{" in text and re.search(r"\bconfiguration\b", text, re.IGNORECASE):
        raise Refused("the word 'configuration' is not allowed together with braces.")


def plan(pipelines: list[list[Json]], path_of: Callable[[str], str]) -> list[Json]:
    """From what agent_powershell_parse.ps1 found to what agent_powershell_run.ps1 takes."""
    if not pipelines:
        raise Refused("there is no command.")
    return [
        {"Calls": [_call(call, FILTERS if index else SOURCES, path_of) for index, call in enumerate(calls)]}
        for calls in pipelines
    ]


def _call(call: Json, allowed: Mapping[str, Command], path_of: Callable[[str], str]) -> Json:
    typed = call["Name"]
    name = _spelled(_ALIASES.get(typed.lower(), typed), list(allowed))
    if name is None:
        place = "begin a pipeline" if allowed is SOURCES else "follow a '|'"
        raise Refused(f"'{typed}' is not among the read commands that may {place}: {', '.join(allowed)}.")
    command = allowed[name]
    given = {
        key: _value(name, key, command.parameters[key], values) for key, values in _bind(name, command, call)
    }
    if command.required and command.required not in given:
        raise Refused(f"{name} needs -{command.required}.")
    if not re.fullmatch(r"[\w */-]*", given.get("LogName", "")):
        raise Refused("-LogName must be the name of an event log.")
    paths = [path_of(path) for path in given.pop("Path", ["."])] if "Path" in command.parameters else []
    return {
        "Name": name,
        "Parameters": [{"Name": key, "Value": value} for key, value in {**command.preset, **given}.items()],
        "Paths": paths,
        "Columns": command.columns.split(),
        "IsText": command.is_text,
    }


def _bind(name: str, command: Command, call: Json) -> list[tuple[str, list[Json]]]:
    named: dict[str, list[Json]] = {}
    unnamed = []
    elements = iter(call["Elements"])
    for element in elements:
        if "Parameter" not in element:
            unnamed.append(element["Values"])
            continue
        typed = element["Parameter"]
        key = _spelled(_PARAMETER_ALIASES.get(typed.lower(), typed), list(command.parameters))
        if key is None:
            allowed = ", ".join(f"-{each}" for each in command.parameters) or "none"
            raise Refused(f"-{typed} is not allowed for {name}. Allowed: {allowed}.")
        if "Values" not in element:
            element = {"Values": [True]} if command.parameters[key] is Kind.SWITCH else next(elements, {})
            if "Parameter" in element or "Values" not in element:
                raise Refused(f"-{key} of {name} needs a value.")
        named[key] = element["Values"]
    free = [key for key in command.positional.split() if key not in named]
    if len(unnamed) > len(free):
        raise Refused(f"{name} has more arguments than it takes; name the parameters.")
    return [*named.items(), *zip(free, unnamed, strict=False)]


def _value(name: str, key: str, kind: Kind | tuple[str, ...], values: list[Json]) -> Json:
    texts, only = [to_text(value) for value in values], values[0] if len(values) == 1 else None
    if kind in (Kind.TEXTS, Kind.PATHS):
        return texts
    if kind is Kind.VALUE:
        return values if only is None else only
    if kind is Kind.SWITCH and isinstance(only, bool):
        return only
    if kind is Kind.NUMBER and re.fullmatch(r"[0-9]{1,9}", to_text(only)):
        return int(texts[0])
    if kind is Kind.TEXT and only is not None:
        return texts[0]
    if isinstance(kind, tuple) and (choice := _spelled(to_text(only), list(kind))):
        return choice
    wanted = f"one of {', '.join(kind)}" if isinstance(kind, tuple) else f"one {kind.name.lower()}"
    raise Refused(f"-{key} of {name} must be {wanted}.")


def _spelled(typed: str, names: list[str]) -> str | None:
    return next((name for name in names if name.lower() == typed.lower()), None)
