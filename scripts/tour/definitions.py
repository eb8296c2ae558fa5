"""The workflows on show. Those that are run touch nothing outside the installation."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

from pathlib import Path
from typing import Any

from tests.support import scorch
from tests.support.agents import member, team_node, tool
from tests.support.definitions import chain, compare, edge, envelope, graph, node, output_of, trigger
from workflows.definition.catalog import catalog

Json = dict[str, Any]
_ELSEWHERE = "7b0e1c52-4d1f-4c0a-9a53-2f6f0d8e9a11"
_MEASURE = '$drive = (Get-Item $PSHOME).PSDrive\n$freeGb = [int]($drive.Free / 1GB)\n"$freeGb GB free"'


def _placed(definition: Json, **places: tuple[float, float]) -> Json:
    """By column and row. Without a place, the nodes stand in rows of five."""
    for index, each in enumerate(definition["nodes"]):
        column, row = places.get(each["id"], (index % 5, index // 5))
        each["position"] = {"x": column * 300, "y": row * 130}
    return definition


def disk_clean_up(folders: str = "temp\nlogs") -> Json:
    free, least = (
        output_of("measure", param="freeGb"),
        {"kind": "variable", "source": "manual", "name": "minimumGb"},
    )
    parameters = [
        {
            "name": "minimumGb",
            "type": "number",
            "required": True,
            "default": "100000",
            "description": "Clean below this.",
        },
        {"name": "reason", "description": "Goes into the log."},
    ]
    body = _placed(graph([node("clear", "log", {"message": "Cleared {{manual.item}}"}, label="Clear it")]))
    note = {"text": "Keeps the build server's disk from filling up. Safe to run at any time."}
    nodes = [
        node(
            "start",
            "manualTrigger",
            {"title": "Clean the disk", "parameters": parameters},
            label="Start by hand",
        ),
        node("night", "scheduleTrigger", {"cronExpression": "30 2 29 2 *"}, label="On schedule"),
        node("measure", "runScript", {"script": _MEASURE}, label="Measure the disk"),
        node("each", "forEach", {"items": folders, "inline": body}, label="Clear each folder"),
        node("fine", "log", {"message": "{{measure.output}}"}, label="All is well"),
        node("tell", "log", {"message": "{{measure.error}}", "level": "error"}, label="Tell the team"),
        {"id": "note", "type": "stickyNote", "data": note},
    ]
    edges = [
        edge("measure", "each", compare(free, "<", least), label="low"),
        edge("measure", "fine", compare(free, ">=", least), label="enough"),
        edge("measure", "tell", "measure.failed"),
    ]
    places: dict[str, tuple[float, float]] = {
        "start": (0, 1.5),
        "night": (0, 2.5),
        "measure": (1, 2),
        "note": (0, 0),
    }
    places |= {"each": (2.1, 1), "fine": (2.1, 2), "tell": (2.1, 3)}
    return _placed(graph(nodes, "start>measure", "night>measure", *edges), **places)


def order_sync() -> Json:
    """Fails at its third step."""
    retry = {"maxAttempts": 2, "initialDelayMs": 10}
    return _placed(
        chain(
            trigger(orders="<html>502 Bad Gateway</html>"),
            node(
                "claim",
                "log",
                {"message": "Batch 1042", "once": {"key": "batch-1042"}},
                label="Claim the batch",
            ),
            node(
                "read",
                "jsonQuery",
                {"content": "{{manual.orders}}", "jsonPath": "$.id", "retry": retry},
                label="Read the orders",
            ),
            node("done", "returnData", {"data": {"count": "{{read.output}}"}}, label="Report"),
        )
    )


def patch_window() -> Json:
    return _placed(
        chain(
            trigger(server="web-01"),
            node("announce", "log", {"message": "Patching {{manual.server}}"}, label="Announce"),
            node("drain", "delay", {"seconds": 7200}, label="Let sessions drain", breakpoint=True),
            node("done", label="Report"),
        )
    )


def started_by(kind: str, label: str, **config: object) -> Json:
    return _placed(chain(node("start", kind, config, label=label), node("note", label="Note it")))


def investigation(logs: Path) -> Json:
    team = team_node(member("analyst", tool("files_read", logs)), task="Why did last night's backup fail?")
    team["data"]["label"] = "Investigate"
    return _placed(chain(team))


def every_type() -> Json:
    """A draft that is never run. The steps without settings show how problems look."""
    either = [
        compare(output_of("sql", param="rowCount"), ">", "0"),
        compare(output_of("sql"), "contains", "late"),
    ]
    condition = {"type": "group", "op": "OR", "children": either}
    configs: dict[str, Json] = {
        "sql": {
            "connectionRef": "Warehouse",
            "query": "SELECT id, total\nFROM orders\nWHERE day = @day",
            "parameters": {"day": "today"},
        },
        "restApi": {
            "url": "https://crm.invalid/deals",
            "method": "POST",
            "headers": {"Accept": "application/json"},
            "body": '{"stage": "open"}',
        },
        "decision": {"cases": [{"name": "late", "condition": condition}]},
        "scheduleTrigger": {"cronExpression": "0 7 * * 1-5", "timeZone": "Europe/Vienna"},
        "manualTrigger": {"parameters": [{"name": "server", "required": True}]},
        "aiAgent": {
            "task": "Find what fills the disk.",
            "agent": {"tools": [tool("files_read", "/var/log")]},
        },
        "aiAgentTeam": team_node(member("analyst"))["data"]["config"],
    }
    nodes = [node(name, name, configs.get(name, {})) for name in catalog]
    return _placed(graph(nodes, "manualTrigger>sql>decision", edge("sql", "restApi", condition)))


def export_with_gaps() -> Json:
    restart = node(
        "restart",
        "serviceManagement",
        {"serviceName": "Spooler", "action": "restart"},
        targetMachineId=_ELSEWHERE,
    )
    call = node("call", "startWorkflow", {"workflowNameOrId": _ELSEWHERE})
    greet = node("greet", "log", {"message": "Hello from {{globals.siteName}}"})
    workflows = {
        "Restart the spooler": chain(restart, call),
        "Greeting": chain(greet),
        "Broken": {"nodes": 1},
    }
    return dict(envelope(**workflows))


def scorch_export() -> str:
    onboard = scorch.runbook(
        "Onboard a user",
        scorch.start("User name"),
        scorch.script(
            "Make the account", f"New-Account '{scorch.given('User name')}' '{scorch.var('Domain')}'"
        ),
        scorch.activity("Add to group", "Add User To Group"),
        scorch.call("Tell HR", "Notify"),
        scorch.link("Start", "Make the account"),
        scorch.link("Make the account", "Add to group"),
        scorch.link("Add to group", "Tell HR"),
    )
    audit = scorch.runbook("Audit", scorch.event("Note it"))
    variables = {"Domain": "corp.example", "Password": scorch.ENCRYPTED}
    return str(scorch.export(scorch.folder("Accounts", onboard, audit), variables=variables))
