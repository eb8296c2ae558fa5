import json
import random
import re

import pytest

from tests.support.scorch import (
    CIPHERTEXT,
    ENCRYPTED,
    Translated,
    activity,
    call,
    data,
    ends,
    event,
    folder,
    given,
    guid,
    link,
    returns,
    runbook,
    script,
    start,
    tags,
    var,
    when,
)
from workflows.definition.validation import validate

IN = "{{start.param.x}}"
DATABASE = {"DatabaseType": 3, "ServerName": "db", "InitialCatalog": "app"}


def one(kind, **properties):
    return Translated(start("x"), activity("It", kind, **properties), link("Start", "It"))


# fmt: off
@pytest.mark.parametrize(("kind", "properties", "type_name", "config", "target"), [
    ("Query XML", {"XmlTag": "//a", "InputXmlFile": "True", "XmlFile": r"C:\a.xml"},
     "xmlQuery", {"source": "file", "path": r"C:\a.xml", "xpath": "//a"}, None),
    ("Query Database", {"Query": f"SELECT @value1, N'{given('x')}'", **DATABASE},
     "sql", {"query": "SELECT @value1, @value1_2", "parameters": {"value1_2": IN}, "server": "db"}, None),
    ("Write To Database",
     {"TableName": "dbo.[My Log]", **DATABASE,
      "TASK_WRITETODATABASE_DATA": [{"FieldValue": f"a]b\t\t{given('x')}"}]},
     "sql", {"query": "INSERT INTO [dbo].[My Log] ([a]]b]) VALUES (@value1)",
             "parameters": {"value1": IN}}, None),
    ("Send Email",
     {"EMAIL_RECIPIENTS": [{"Address": "a@example.com"}, {"Address": given("x")}], "MailFormat": 1},
     "emailNotification", {"to": ["a@example.com", IN], "isHtml": False}, None),
    ("Send Platform Event", {"EventType": "warning", "EventSummary": "Low", "EventDetails": given("x")},
     "log", {"level": "warning", "message": f"Low: {IN}"}, None),
    ("Generate Random Text", {"StringLength": 5, "UseNumbers": "True", "UseSymbols": "False"},
     "generateText", {"length": 5, "customCharset": "0123456789"}, None),
    ("Append Line", {"FileName": r"C:\a.log", "Text": given("x"), "Encoding": "UTF-8"},
     "textFileEdit", {"operation": "append", "content": IN, "encoding": "utf8"}, "localhost"),
    ("Create Folder", {"Folder": r"C:\a"}, "folderOperation", {"operation": "create"}, "localhost"),
    ("Delete Folder", {"Folder": r"C:\a", "DeleteOptions": "All"},
     "folderOperation", {"operation": "delete"}, "localhost"),
    ("Get File Status", {"SourcePath": r"C:\a"}, "fileOperation", {"operation": "exists"}, "localhost"),
    ("Delete File", {"OriginFolder": r"C:\a"}, "fileOperation", {"operation": "delete"}, "localhost"),
    ("Delete File", {"OriginFolder": r"\\files\logs\a?*.log"},
     "fileOperation", {"path": "\\\\files\\logs\\", "pattern": "a?*.log"}, "localhost"),
    ("Start/Stop Service", {"ComputerName": "web1", "ServiceName": "Spooler", "ServiceAction": 2},
     "serviceManagement", {"action": "stop", "serviceName": "Spooler"}, "web1"),
    ("Get Service Status", {"Service": "Spooler"}, "serviceManagement", {"action": "status"}, "localhost"),
    ("Run Program", {"Program": r"C:\a.exe", "Parameters": "-q", "ASW_ObjectTimeout": 90},
     "startProgram", {"filePath": r"C:\a.exe", "arguments": "-q", "timeoutSeconds": 90}, "localhost"),
    ("Run Program", {"Program": "cmd /C dir", "ProgramMode": 1},
     "startProgram", {"arguments": '/s /c "dir"'}, "localhost"),
    ("Junction", {"SelectedBranch": guid("Start")}, "junction", {"mode": "waitAll"}, None),
    ("Monitor Date/Time", {"Type": "interval", "EveryHourValue": 2},
     "scheduleTrigger", {"cronExpression": "0 */2 * * *"}, None),
    ("Monitor File",
     {"Path": "/srv/in", "NotifyIfDeleted": "True", "Filters": tags(ItemRoot=[{"FilterValue": "*.csv"}])},
     "fileWatcherTrigger", {"directory": "/srv/in", "filter": "*.csv", "watchType": "deleted"}, None),
])
def test_standard_activities_become_valid_steps(kind, properties, type_name, config, target):
    translated = one(kind, **properties)

    assert (translated["it"]["activityType"], translated["it"].get("targetMachineId")) == (type_name, target)
    assert config.items() <= translated["it"]["config"].items()
    assert (translated.codes, validate(translated.definition).errors) == ([], [])


@pytest.mark.parametrize(("kind", "properties", "why"), [
    ("Get User", {"Filter": "a"}, "no such activity"),
    ("Run .Net Script", {"ScriptType": "C#", "ScriptBody": "a"}, "written in C#"),
    ("Run .Net Script", {"PublishedData": "<!DOCTYPE a><a/>"}, "DTD"),
    ("Compare Values", {"StringTestOption": 4}, "number 4"),
    ("Compare Values", {"ValueTestOption": 1, "ValueToCompare": "1"}, "compares numbers"),
    ("Query Database", {"Query": "SELECT 1", "DatabaseType": 1}, "not SQL Server"),
    ("Delete File", {"OriginFolder": "a", "FileAgeDays": 30}, "by age"),
    ("Delete File", {"OriginFolder": r"C:\a\*", "FileAgeOptions": "Plus de", "FileAgeDays": 3}, "Plus de"),
    ("Delete File", {"OriginFolder": r"C:\a", "OriginOptions": "True"}, "no wildcard"),
    ("Delete File", {"OriginFolder": r"C:\*\a"}, "wildcards are not"),
    ("Start/Stop Service", {"ServiceAction": 1}, "number 1"),
    ("Monitor Date/Time", {"Type": "at"}, "times of day"),
    ("Send Platform Event", {"EventSummary": "[Field('a',"}, "cannot be read"),
    ("Send Platform Event", {"EventSummary": "[Left('a')]"}, "takes 2"),
    ("Send Platform Event", {"EventSummary": "\\`d.T.~Ed/a"}, "does not end"),
    ("Trigger Policy", {"TriggerByPolicyPath": "TRUE", "PolicyPath": given("x")}, "only known in a run"),
])
def test_the_rest_become_placeholders_with_their_properties(kind, properties, why):
    translated = one(kind, **properties)

    assert (translated["it"]["activityType"], translated["it"]["disabled"]) == (f"scorch:{kind}", True)
    assert all(translated["it"]["config"][key] == str(value) for key, value in properties.items())
    assert [(each.code, each.subject) for each in translated.findings] == [("placeholder", kind)]
    assert why in translated.findings[0].message


def looping(operator, value, field=""):
    exits = tags(Conditions=[{"EdKey": guid("It") + field, "Operator": operator, "Value": value}])
    return f"<Looping>{tags(Enabled='TRUE', DelayBetweenAttempts=5, ExitConditions=exits)}</Looping>"


@pytest.mark.parametrize(("kind", "properties", "code"), [
    ("Send Platform Event", {"ASC_Username": "svc"}, "run-as"),
    ("Send Platform Event", {"ObjectLooping": looping("equals", "1", ".n")}, "loop"),
    ("Send Platform Event", {"EventSummary": data("Start", "Object.EndTime.Hours")}, "unmatched-data"),
    ("Send Platform Event", {"EventSummary": var("absent")}, "unmatched-data"),
    ("Create Folder", {"Folder": "C:\\" + data("Deleted", "Name")}, "unmatched-data"),
    ("Delete Folder", {"Folder": "C:\\a"}, "deletes-more"),
    ("Query Database", {"Query": f"SELECT * FROM t_{given('x')}", **DATABASE}, "bare-value"),
    ("Query Database", {"Query": "SELECT 1", "UserName": "sa", **DATABASE}, "database-logon"),
    ("Run Program", {"Program": f"dir {given('x')}", "ProgramMode": 1}, "command-line"),
    ("Run Program", {"Program": r"C:\a.exe", "Parameters": given("x")}, "command-line"),
    ("Get Service Status", {"Service": "Print Spooler"}, "display-name"),
    ("Generate Random Text", {"UseNumbers": "True", "StringLength": 4, "NumNumbers": 2}, "minimums"),
    ("Monitor Date/Time", {"Type": "interval", "EveryMinuteValue": 7}, "inexact-schedule"),
])
def test_a_change_of_meaning_is_a_finding(kind, properties, code):
    translated = one(kind, **properties)

    assert translated.codes == [code]
    assert translated["it"].get("disabled", False) == (code == "unmatched-data")


@pytest.mark.parametrize(("body", "is_bare"), [
    ("$a = '§'; $b = \"x`\"§\" # it's §", False),
    ("<# ' #> $a = @\"\n \" § \n\"@\n$b = @'\n'§\n'@", False),
    ("$a = \"$(Get-Item '§') §\"", False),
    ("$a = 'it''s'\n$n = §", True),
    ('$a = "$(1 + §)"', True),
    ('$a = "$§"', True),
])
def test_only_a_value_outside_quotes_is_reported_in_a_script(body, is_bare):
    assert one("Run .Net Script", ScriptBody=body.replace("§", given("x"))).codes == ["bare-value"] * is_bare


@pytest.mark.parametrize("rules", [
    [ends("Start", "warning")],
    [when("Start", guid("x"), "isbetween", "1#5")],
    [when("Start", guid("x"), "matchespattern", "(")],
    [ends("Start", "success"), when("Start", "Size", "equals", "1")],
    [ends("Start", "success"), when("Start", guid("x"), "equals", "1") | {"Type": "exclude"}],
    [when("Start", guid("x"), "equals", var("absent"))],
])
def test_a_link_that_cannot_be_translated_is_disabled_with_its_filter(rules):
    translated = Translated(start("x"), event("It"), link("Start", "It", *rules))

    edge = translated.edge_into("it")
    assert (edge["disabled"], translated.codes) == (True, ["link-filter"])
    kept = edge["conditionExpression"]["_import"]["rules"]
    assert [each["value"] for each in kept] == [each["Value"] for each in rules]
# fmt: on


def test_a_loop_until_success_becomes_a_retry():
    translated = one("Send Platform Event", ObjectLooping=looping("", "success"))

    assert translated["it"]["config"]["retry"] == {"maxAttempts": 20, "initialDelayMs": 5000, "maxDelayMs": 0}
    assert "20 attempts" in translated.notes[0]


def test_settings_without_a_counterpart_are_kept_and_named():
    translated = one("Send Platform Event", Colour="red", Sound="FALSE")

    assert translated["it"]["config"]["_import"]["properties"] == {"Colour": "red"}
    assert translated.notes == ["'It': these settings have no counterpart: Colour"]


def test_a_join_is_reported_only_if_two_links_can_fire():
    def joined(first, second):
        steps = [start("x"), *map(event, ("A", "B", "Both")), link("A", "Both"), link("B", "Both")]
        translated = Translated(*steps, link("Start", "A", first), link("Start", "B", second))
        assert translated["both"]["join"] == "any"
        return translated.codes

    def is_(operator, value):
        return when("Start", guid("x"), operator, value)

    assert joined(ends("Start", "success"), ends("Start", "warning#failed")) == []
    assert joined(is_("equals", "a"), is_("equals", "b")) == []
    assert joined(is_("equals", "a"), is_("doesnotequal", "A")) == []
    assert joined(is_("equals", "a"), is_("equals", "A")) == ["runs-once"]
    assert joined(is_("contains", "a"), is_("contains", "b")) == ["runs-once"]


def test_reading_a_parallel_branch_disables_the_reader():
    steps = [start(), script("A", "$a = 1", {"a": "a"}), event("B", data("A", "a"))]

    translated = Translated(*steps, link("Start", "A"), link("Start", "B"))

    assert translated["b"]["disabled"]
    assert "does not come before it" in translated.findings[0].message


def test_a_gap_inside_a_function_shows_in_the_step_that_is_disabled():
    translated = one("Send Platform Event", EventSummary=f"[Upper('{var('absent')}')]")

    assert translated["it"]["config"]["message"] == "‹not imported: a call of Upper›"
    assert (len(translated.definition["nodes"]), translated.codes) == (2, ["unmatched-data"])


def test_a_long_edge_is_led_around_the_steps_in_its_way():
    links = [link("A", "B"), link("B", "C"), link("A", "C", ends("A", "failed"))]

    edges = Translated(*map(event, "ABC"), *links).definition["edges"]

    bent = [(edge["source"], edge["target"]) for edge in edges if "controlPoints" in edge["data"]]
    assert bent == [("a", "c")]


def test_a_service_status_reads_as_scorch_spelled_it():
    ask = activity("Ask", "Get Service Status", Service="Spooler")

    translated = Translated(
        ask, event("Up"), link("Ask", "Up", when("Ask", "Service-status", "equals", "Service running"))
    )

    assert '/^Running$/, "Service running"' in translated["ask_filter"]["config"]["expression"]
    assert translated.edge_into("up")["conditionExpression"]["left"]["value"] == "{{ask_filter.json.value1}}"
    assert validate(translated.definition).problems == []


def test_rows_are_reported_where_something_follows_them():
    steps = [start(), script("A", "$a = 1, 2", {"a": "a"}, collection=True), event("B"), link("Start", "A")]

    assert Translated(*steps, link("A", "B")).codes == ["rows"]


def test_a_delay_and_a_second_link_get_steps_of_their_own():
    links = [link("A", "B"), link("A", "B", ends("A", "failed")), link("B", "C", WaitDelay=30)]

    translated = Translated(*map(event, "ABC"), *links, Schedule=guid("Office hours"))

    waits = [
        each["data"]["config"] for each in translated.definition["nodes"] if each["id"].startswith("wait")
    ]
    assert waits == [{"seconds": 0}, {"seconds": 30}]
    assert translated["start"]["activityType"] == "manualTrigger"
    assert (translated["a"]["config"]["onError"], translated.codes) == ("tolerate", ["runbook-setting"])


def test_encrypted_values_become_empty_secrets_and_their_ciphertext_goes():
    steps = [
        script("A", f"$a = '{ENCRYPTED}{var('Pass word')}'"),
        activity("B", "Get User", Password=ENCRYPTED),
    ]

    translated = Translated(*steps, variables={"Pass word": ENCRYPTED})

    assert translated["a"]["config"]["script"] == "$a = '{{globals.Test_A_secret}}{{globals.Pass_word}}'"
    assert [(each.value, each.is_secret) for each in translated.contents.variables.values()] == [
        ("", True)
    ] * 2
    assert CIPHERTEXT not in json.dumps(translated.workflow)


def test_calls_prefer_the_id_and_both_sides_agree_on_names():
    child = runbook("Child", start("a b", "a-b"), returns("End", {"Is it?": ""}), link("Start", "End"))
    others = [folder("Lib", child, runbook("Other"))]
    path = r"Policies\Lib\Other"

    translated = Translated(
        call("By id", "Child", {"a-b": "1"}, PolicyPath=path),
        call("By path", "Child", PolicyPath=path, TriggerByPolicyPath="TRUE"),
        event("After", data("By id", "Is it?")),
        link("By id", "After"),
        others=others,
    )

    called = [translated[name]["config"]["workflowNameOrId"] for name in ("by_id", "by_path")]
    assert called == [guid(name).strip("{}").lower() for name in ("Child", "Other")]
    assert translated["by_id"]["config"]["parameters"] == {"a_b_2": "1"}
    assert translated["after"]["config"]["message"] == "{{by_id.param.Is_it}}"


def test_any_tangle_can_be_saved_with_every_link_and_no_overlap():
    for seed in range(60):
        chance = random.Random(seed)
        names = [f"n{at}" for at in range(chance.randint(1, 9))]
        objects = [
            event(
                name,
                f"[Upper('{name}')]",
                Name=chance.choice(["Same", "run", "?"]),
                PositionY=chance.randint(0, 200),
            )
            for name in names
        ]
        pairs = [chance.choices(names, k=2) for _ in range(chance.randint(0, 14))]
        objects += [link(*pair, ends(pair[0], chance.choice(["success", "failed"]))) for pair in pairs]

        definition = Translated(*objects).definition

        assert not validate(definition).broken, seed
        assert len({tuple(node["position"].values()) for node in definition["nodes"]}) == len(
            definition["nodes"]
        )
        assert sum(bool(re.match("[0-9a-f]{8}-", edge["id"])) for edge in definition["edges"]) == len(pairs)


@pytest.mark.parametrize(("mail_format", "body"), [(0, "<p>{{start.param.x | raw}}"), (1, f"<p>{IN}")])
def test_a_value_in_an_html_mail_stays_markup(mail_format, body):
    translated = one("Send Email", MessageContent=f"<p>{given('x')}", MailFormat=mail_format)

    assert translated["it"]["config"]["body"] == body


@pytest.mark.parametrize(
    ("option", "key"), [("Is more than", "olderThanDays"), ("Is less than", "newerThanDays")]
)
def test_deleting_by_age_is_translated_and_has_to_be_checked(option, key):
    age = {"FileAgeOptions": option, "FileAgeDays": 30, "OriginOptions": "True"}

    step = one("Delete File", OriginFolder=r"C:\logs\*.log", **age)["it"]

    assert (step["config"][key], step["config"]["includeSubdirectories"]) == (30, True)
    assert "file-filter" in str(step)
