"""What is refused before any script runs."""

import sys

import pytest

from tests.support.definitions import chain, node, trigger
from tests.support.engine import run
from tests.support.file_steps import over_winrm
from tests.support.machines import on_target
from workflows.definition.catalog import catalog
from workflows.definition.templates import Placeholder
from workflows.definition.validation import validate

REGISTER = {"action": "register", "taskName": "t", "program": "p"}
WRITE = {"operation": "write", "keyPath": r"HKCU:\A", "valueName": "v"}
READS = {
    "serviceManagement": {"serviceName": "s"},
    "registryOperation": {"keyPath": r"HKCU:\A"},
    "wmiQuery": {"className": "C"},
    "scheduledTask": {"taskName": "t"},
    "waitForCondition": {"conditionType": "serviceRunning", "serviceName": "s"},
}
HARMLESS = READS | {"powerManagement": {"action": "abort"}}


def errors_of(type, config):
    return validate(chain(trigger(x=""), on_target("step", type, config))).errors


@pytest.mark.parametrize(
    ("type", "config", "key"),
    [
        ("serviceManagement", {"serviceName": "s", "action": "CREATE"}, "binaryPath"),
        (
            "serviceManagement",
            {"serviceName": "s", "action": "setStartType", "startupType": ""},
            "startupType",
        ),
        ("serviceManagement", {"serviceName": "s\0x"}, "serviceName"),
        ("registryOperation", {"operation": "write", "keyPath": "{{manual.x}}"}, "valueName"),
        ("registryOperation", {"operation": "deleteValue", "keyPath": r"HKCU:\A"}, "valueName"),
        ("registryOperation", {"keyPath": r"C:\Windows"}, "keyPath"),
        ("registryOperation", {"keyPath": "HKLM:/SOFTWARE"}, "keyPath"),
        ("registryOperation", {"keyPath": r"HKCU:\A\..\B"}, "keyPath"),
        ("registryOperation", WRITE | {"valueType": "DWord"}, "value"),
        ("registryOperation", WRITE | {"valueType": "DWord", "value": 2**32}, "value"),
        ("registryOperation", WRITE | {"valueType": "Binary", "value": "ABC"}, "value"),
        ("wmiQuery", {}, "className"),
        ("wmiQuery", {"className": "C WHERE x=1"}, "className"),
        ("wmiQuery", {"mode": "wql"}, "query"),
        ("wmiQuery", {"mode": "invokeMethod", "className": "C"}, "methodName"),
        ("wmiQuery", {"className": "C", "captureProperties": "Name"}, "captureProperties"),
        ("wmiQuery", {"className": "C", "captureProperties": ["Count"]}, "captureProperties[0]"),
        ("wmiQuery", {"className": "C", "captureProperties": ["a"] * 51}, "captureProperties"),
        ("powerManagement", {}, "action"),
        ("powerManagement", {"action": "restart", "message": "a" * 513}, "message"),
        ("registryOperation", WRITE | {"valueType": "MultiString", "value": "a\n\nb"}, "value"),
        ("waitForCondition", {"script": "1", "timeoutSeconds": 10**9}, "timeoutSeconds"),
        ("scheduledTask", REGISTER, "triggerType"),
        ("scheduledTask", REGISTER | {"triggerType": "daily"}, "startTime"),
        ("scheduledTask", REGISTER | {"triggerType": "once", "startTime": "25:00"}, "startTime"),
        ("scheduledTask", REGISTER | {"triggerType": "weekly", "startTime": "03:00"}, "daysOfWeek"),
        ("scheduledTask", {"taskName": r"Other\t"}, "taskName"),
        ("scheduledTask", {"taskName": "t", "taskPath": r"\A\.."}, "taskPath"),
        ("waitForCondition", {}, "script"),
        ("waitForCondition", {"script": "{{manual.x}}"}, "script"),
        ("waitForCondition", {"conditionType": "portOpen", "host": "localhost"}, "port"),
        ("waitForCondition", {"conditionType": "pathExists", "path": r"\\.\pipe"}, "path"),
        ("waitForCondition", {"conditionType": "httpOk", "url": r"http://other\@localhost/"}, "url"),
    ],
)
def test_a_missing_or_bad_key_blocks_publishing(type, config, key):
    assert [error.field for error in errors_of(type, config)] == [f"config.{key}"]


@pytest.mark.parametrize(
    ("type", "config"),
    [
        (
            "registryOperation",
            WRITE | {"keyPath": "{{manual.x}}", "valueType": "DWord", "value": "{{manual.x}}"},
        ),
        ("registryOperation", {"keyPath": r"HKCU:\A", "valueType": "DWord", "value": "unused"}),
        ("scheduledTask", REGISTER | {"triggerType": "{{manual.x}}"}),
        ("scheduledTask", REGISTER | {"triggerType": "once", "startTime": "{{manual.x}}"}),
        ("waitForCondition", {"conditionType": "portOpen", "host": "localhost", "port": "{{manual.x}}"}),
    ],
)
def test_templates_and_unused_keys_do_not_block_publishing(type, config):
    assert errors_of(type, config) == []


@pytest.mark.parametrize(
    "path", ["HKCU:", "HKCR:\\\\", "Registry::HKEY_USERS", r"HKLM:\SOFTWARE", r"HKU:\S-1-5-18"]
)
def test_the_root_of_a_hive_is_never_deleted(path):
    [error] = errors_of("registryOperation", {"operation": "deleteKey", "keyPath": path})

    assert "root of a hive" in error.message


@over_winrm
def test_an_empty_template_does_not_delete_the_parent_key(windows):
    config = {"operation": "deleteKey", "keyPath": "HKCU:\\Vendor\\{{manual.x}}"}

    finished = run(chain(on_target("step", "registryOperation", config)), {"x": ""})

    assert "makes a segment of the path empty" in finished["step"].error
    assert windows.server.logons == 0


@pytest.mark.skipif(sys.platform == "win32", reason="This server runs Windows.")
@pytest.mark.parametrize("type", HARMLESS)
def test_a_server_without_windows_says_so_once(transactional_db, type):
    config = HARMLESS[type] | {"retry": {"maxAttempts": 2}}

    step = run(chain(on_target("step", type, config, "localhost")))["step"]

    assert step.error.startswith(f"This {type} step needs Windows, and this server does not run Windows.")
    assert step.attempt_count == 1


@pytest.mark.parametrize("type", sorted(HARMLESS.keys() - {"waitForCondition"}))
def test_a_step_without_a_target_fails(transactional_db, type):
    assert run(chain(node("step", type, HARMLESS[type])))["step"].error == "No target machine specified"


@pytest.mark.parametrize(
    ("type", "change"),
    [
        ("serviceManagement", {"action": "start"}),
        ("registryOperation", {"operation": "createKey"}),
        ("wmiQuery", {"mode": "invokeMethod", "methodName": "M"}),
        ("scheduledTask", {"action": "start"}),
        ("waitForCondition", {"conditionType": "script", "script": "$true"}),
    ],
)
def test_only_operations_that_change_nothing_count_as_reading(type, change):
    activity = catalog[type]
    configs = map(activity.Config.model_validate, (READS[type], READS[type] | change))

    assert list(map(activity.reads_only, configs)) == [True, False]


@pytest.mark.parametrize(
    ("type", "config", "key", "written", "escaped"),
    [
        ("wmiQuery", {}, "filter", "Name='§'", r"Name='a\'b c'"),
        ("wmiQuery", {"mode": "WQL"}, "query", "… Name='§'", r"… Name='a\'b c'"),
        ("scheduledTask", REGISTER, "arguments", "-n §", '-n "a\'b c"'),
        ("serviceManagement", {"action": "create"}, "binaryPath", "a.exe §", 'a.exe "a\'b c"'),
        ("waitForCondition", {"conditionType": "httpOk"}, "url", "http://h/§", "http://h/a%27b%20c"),
    ],
)
def test_a_value_is_escaped_for_its_setting(type, config, key, written, escaped):
    before, after = written.split("§")

    assert catalog[type].escapers(config)[key]([before, Placeholder(0, 0, "a'b c"), after]) == escaped
