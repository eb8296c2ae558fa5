"""The activities that start, steer, call and end runbooks."""

import re

from workflows.definition.problems import shorten
from workflows.definition.values import Json
from workflows.portability.scorch import filters
from workflows.portability.scorch.contents import (
    CALL,
    RETURN,
    START,
    Contents,
    Signature,
    inputs_of,
    plain_name,
    published_by,
)
from workflows.portability.scorch.elements import Element, Unreadable, plain_id
from workflows.portability.scorch.properties import Kind, Properties, publishing
from workflows.portability.scorch.steps import Field, Fields

_EQUALS, _WILDCARDS, _IS_EMPTY = 2, 7, 9
_FILE_EVENTS = ("Created", "Changed", "Renamed", "Deleted")


def _start(given: Properties) -> dict[str, Json]:
    parameters = [
        {"name": each.name, "type": "number" if each.is_number else "string"}
        | ({} if each.name == each.written else {"description": each.written})
        for each in inputs_of(given.use("CUSTOM_START_PARAMETERS", "PublishedData"))
    ]
    return {"parameters": parameters}


def _start_fields(start: Element, contents: Contents) -> Fields:
    fields = {key: Field(each.name) for each in inputs_of(start) for key in (plain_id(each.written), each.id)}
    return lambda name: fields.get(plain_id(name))


def _return(given: Properties) -> dict[str, Json]:
    outputs = given.texts.scope.signature.outputs
    data = dict.fromkeys(outputs.values(), "")
    entries = [(each.text("Key"), each) for each in given.entries("PUBLISH_POLICY_DATA")]
    for key, entry in entries or [
        (each.text("Name"), each) for each in published_by(given.use("PublishedData"))
    ]:
        data[outputs.get(key) or plain_name(key)] = given.texts.template(entry.raw("Value"))
    return {"data": data}


def callee_of(call: Element, contents: Contents) -> Signature | None:
    """The path may be stale, so the id comes first unless the call says otherwise."""
    by_path = contents.at_path(call.text("PolicyPath"))
    if call.flag("TriggerByPolicyPath"):
        return by_path
    return contents.by_id.get(call.guid("PolicyObjectID") or "none") or by_path


def _call(given: Properties) -> dict[str, Json]:
    element = given.use("PolicyObjectID", "PolicyPath", "TriggerByPolicyPath")
    callee, path = callee_of(element, given.texts.scope.contents), element.text("PolicyPath")
    if element.flag("TriggerByPolicyPath") and filters.fixed_text(path) is None:
        raise Unreadable("the path of the runbook that it calls is only known in a run")
    if not (callee or path or element.guid("PolicyObjectID")):
        raise Unreadable("it names no runbook")
    names = {
        key: each.name for each in (callee.inputs if callee else ()) for key in (each.written, each.id) if key
    }
    parameters = {}
    for entry in given.entries("TRIGGER_POLICY_PARAMETERS"):
        written = entry.text("ParameterName")
        name = names.get(entry.guid("Parameter")) or names.get(written)
        if callee and not name:
            given.step.note(f"passes '{shorten(written)}', which '{shorten(callee.name)}' does not declare")
        parameters[name or plain_name(written)] = given.texts.template(entry.raw("Value"))
    return {
        # The translation of the runbook puts the id in, once it has declared the dependency.
        "workflowNameOrId": "",
        "parameters": parameters,
        "waitForCompletion": given.flag("WaitToComplete"),
        "timeoutSeconds": 0,
    }


def _call_fields(call: Element, contents: Contents) -> Fields:
    callee = callee_of(call, contents)

    def field(name: str) -> Field | None:
        if not call.flag("WaitToComplete") or re.match(r"(Object|Policy|ErrorSummary)\.", name):
            return None
        if callee is None:
            return Field(plain_name(name), is_certain=False)
        return Field(callee.outputs[name], callee.ends_with_return) if name in callee.outputs else None

    return field


def _compare(given: Properties) -> dict[str, Json]:
    element, texts = given.use("StringToCompare", "StringToCompareTo"), given.texts
    option, minds_case = given.number("StringTestOption"), given.flag("CaseSensitive")
    if option is None or (element.text("ValueToCompare") and not element.text("StringToCompare")):
        raise Unreadable("it compares numbers, and the codes of those tests are not known")
    first, second = element.raw("StringToCompare"), element.raw("StringToCompareTo")
    fixed, flags = filters.fixed_text(second), "" if minds_case else "(?i)"
    if option == _IS_EMPTY:
        condition = filters.comparison("isEmpty", filters.literal(texts.template(first)))
    elif option == _EQUALS and fixed is None:
        sides = texts.jsonata(first), texts.jsonata(second)
        condition = filters.computed_test(texts, "equals", *sides, ignores_case=not minds_case)
    elif option in (_EQUALS, _WILDCARDS) and fixed is not None:
        pattern = filters.escaped(fixed)
        if option == _WILDCARDS:
            pattern = "".join(
                {"*": "(?s:.*)", "?": "(?s:.)"}.get(each) or filters.escaped(each) for each in fixed
            )
            given.step.note("its test, number 7, is taken to be a match with the wildcards * and ?")
        condition = filters.matches(filters.literal(texts.template(first)), rf"{flags}\A{pattern}\z")
    else:
        raise Unreadable(f"the meaning of its test, number {option}, is not known")
    return {"cases": [{"name": "true", "condition": condition}], "defaultCaseName": "false"}


def _junction(given: Properties) -> dict[str, Json]:
    # Later steps here can read every branch, the selected one included.
    given.use("SelectedBranch")
    given.step.note("goes on without a branch that stopped before its last activity, even by a failure")
    return {"mode": "waitAll"}


def _schedule(given: Properties) -> dict[str, Json]:
    if given.text("Type").lower() != "interval":
        raise Unreadable("only its intervals can be translated, not its times of day")
    days, hours, minutes = (given.number(f"Every{unit}Value") or 0 for unit in ("Day", "Hour", "Minute"))
    wanted = (days * 24 + hours) * 60 + minutes
    if wanted <= 0:
        raise Unreadable("it has no interval of a minute or more")
    choices = {
        **{n: f"*/{n} * * * *" for n in range(1, 60) if 60 % n == 0},
        **{n * 60: f"0 */{n} * * *" for n in range(1, 24) if 24 % n == 0},
        **{n * 1440: f"0 0 */{n} * *" for n in range(2, 29)},
        1440: "0 0 * * *",
        7 * 1440: "0 0 * * 1",
        30 * 1440: "0 0 1 * *",
    }
    nearest = min(choices, key=lambda each: abs(each - wanted))
    cron = choices[nearest].replace("*/1 ", "* ")
    if nearest != wanted or (wanted > 1440 and wanted != 7 * 1440):
        message = f"ran every {wanted:,} minutes, which cron cannot say exactly. The nearest is '{cron}'"
        given.step.find("inexact-schedule", message)
    else:
        given.step.note(f"fires by the clock, as '{cron}', and no longer counts from the runbook's start")
    return {"cronExpression": cron}


def _watch_files(given: Properties) -> dict[str, Json]:
    events = [each.lower() for each in _FILE_EVENTS if given.flag(f"NotifyIf{each}")]
    rules = list(given.use("Filters").nested("Filters").below("Entry"))
    if not events:
        raise Unreadable("it waits for none of the events created, changed, renamed and deleted")
    if len(rules) > 1:
        raise Unreadable("it has several filters, and a file trigger has one")
    pattern = "*"
    for rule in rules:
        test = rule.text("Test").lower().replace(" ", "") or "matchespattern"
        shapes = {
            "matchespattern": "{}",
            "equals": "{}",
            "contains": "*{}*",
            "startswith": "{}*",
            "endswith": "*{}",
        }
        if test not in shapes or not re.search(r"\A\Z|FileName", rule.text("FieldId")):
            raise Unreadable("its filter is not a pattern for the file's name")
        pattern = shapes[test].format(given.texts.template(rule.text("FilterValue")))
    if 1 < len(events) < len(_FILE_EVENTS):
        action = filters.variable(given.step, "param", "fileAction")
        given.step.guard = filters.matches(action, rf"\A({'|'.join(events)})\z")
        given.step.note(f"starts a run for every event. Its edges go on only for: {', '.join(events)}")
    return {
        "directory": given.template("Path"),
        "filter": pattern,
        "watchType": events[0] if len(events) == 1 else "any",
        "includeSubdirectories": given.flag("IncludeSubFolders"),
    }


KINDS = {
    START: Kind("manualTrigger", _start, _start_fields),
    RETURN: Kind("returnData", _return),
    CALL: Kind("startWorkflow", _call, _call_fields),
    "Compare Values": Kind("decision", _compare, publishing({"Compare.CompareResult": "case"})),
    "Junction": Kind("junction", _junction),
    "Monitor Date/Time": Kind("scheduleTrigger", _schedule),
    "Monitor File": Kind(
        "fileWatcherTrigger",
        _watch_files,
        publishing(
            {"Path": "fileDirectory", "FileName": "fileNameWithoutExtension", "FileNameExt": "fileName"}
        ),
    ),
}
