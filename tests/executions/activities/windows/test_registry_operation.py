import json

import pytest

from executions.activities.windows.registry_formats import KeyPath, value_to_write
from tests.support.file_steps import over_winrm
from tests.support.windows import AWKWARD_NAME

APP = r"HKEY_LOCAL_MACHINE\SOFTWARE\App"
VALUES = {
    "": ["String", "2030-01-31T03:00:00"],
    "Folder": ["ExpandString", r"%SystemRoot%\Temp"],
    "Mask": ["DWord", -1],
    "Big": ["QWord", 2**60 + 1],
    "Lines": ["MultiString", ["only"]],
    "Bytes": ["Binary", [222]],
}


def operate(windows, operation, key=r"HKLM:\SOFTWARE\App", **config):
    return windows.step("registryOperation", operation=operation, keyPath=key, **config)


def test_read_gives_one_value_and_its_type(windows):
    windows.seed(registry={APP: VALUES})

    step = operate(windows, "read", valueName="lines")

    assert (step.output, step.params) == ('["only"]', {"value": ["only"], "type": "MultiString"})


@over_winrm
def test_read_without_a_name_lists_values_of_every_type(windows):
    windows.seed(registry={APP: VALUES})

    step = operate(windows, "read")

    assert json.loads(step.output) == [
        {"name": "(default)", "type": "String", "value": "2030-01-31T03:00:00"},
        {"name": "Folder", "type": "ExpandString", "value": r"C:\Windows\Temp"},
        {"name": "Mask", "type": "DWord", "value": 4294967295},
        {"name": "Big", "type": "QWord", "value": 2**60 + 1},
        {"name": "Lines", "type": "MultiString", "value": ["only"]},
        {"name": "Bytes", "type": "Binary", "value": [222]},
    ]
    assert step.params == {"values": json.loads(step.output), "count": 6}


def test_list_values_of_an_empty_key_is_an_empty_array(windows):
    windows.seed(registry={APP: {}})

    step = operate(windows, "listValues")

    assert (step.output, step.params) == ("[]", {"values": [], "count": 0})


def test_list_sub_keys_is_an_array_even_of_one(windows):
    windows.seed(registry={APP + r"\Only\Below": {}})

    step = operate(windows, "listSubKeys")

    assert (step.output, step.params) == ('["Only"]', {"subKeys": ["Only"], "count": 1})


@pytest.mark.parametrize(("name", "exists"), [("", True), ("Mas*", False)])
def test_exists_looks_for_the_key_or_the_named_value(windows, name, exists):
    windows.seed(registry={APP: VALUES})

    step = operate(windows, "exists", valueName=name)

    assert (step.output, step.params) == (str(exists), {"exists": exists})


@pytest.mark.parametrize(
    ("value_type", "value", "stored"),
    [
        ("DWord", "0xFFFFFFFF", -1),
        ("QWord", 42, 42),
        ("MultiString", "one line", ["one line"]),
        ("Binary", "DE", [222]),
        ("Binary", [222, 1], [222, 1]),
        ("MultiString", ["a", "", "b c"], ["a", "", "b c"]),
        ("QWord", 2**63 - 1, 2**63 - 1),
    ],
)
def test_write_stores_the_type_and_keeps_the_other_values(windows, value_type, value, stored):
    windows.seed(registry={APP: {"Old": ["String", "kept"]}})

    step = operate(windows, "write", valueName="New", valueType=value_type, value=value)

    assert (step.output, step.params) == ("OK", {"type": value_type})
    assert windows["registry"] == {APP: {"Old": ["String", "kept"], "New": [value_type, stored]}}


def test_write_creates_the_key_and_takes_names_literally(windows):
    operate(windows, "write", rf"HKCU:\a/b {AWKWARD_NAME}", valueName=AWKWARD_NAME, value=AWKWARD_NAME)

    assert windows["registry"] == {
        rf"HKEY_CURRENT_USER\a/b {AWKWARD_NAME}": {AWKWARD_NAME: ["String", AWKWARD_NAME]}
    }


def test_create_key_makes_a_new_one(windows):
    step = operate(windows, "createKey")

    assert (step.output, step.params) == ("Created", {"created": True})
    assert windows["registry"][APP] == {}


def test_create_key_leaves_an_existing_one_as_it_is(windows):
    windows.seed(registry={APP: VALUES})

    step = operate(windows, "createKey")

    assert (step.output, step.params) == ("AlreadyExists", {"created": False})
    assert windows["registry"] == {APP: VALUES}


def test_delete_value_removes_only_the_one_of_that_name(windows):
    windows.seed(registry={APP: {"*": ["String", "a"], "Other": ["String", "b"]}})

    step = operate(windows, "deleteValue", valueName="*")

    assert (step.output, step.error) == ("OK", "")
    assert windows["registry"] == {APP: {"Other": ["String", "b"]}}


def test_delete_key_removes_its_tree_and_nothing_beside_it(windows):
    windows.seed(registry={APP: VALUES, APP + r"\Below": {}, APP + "2": {}})

    step = operate(windows, "deleteKey")

    assert step.output == "OK"
    assert windows["registry"] == {APP + "2": {}}


def test_delete_key_of_a_pattern_finds_nothing_and_succeeds(windows):
    windows.seed(registry={APP: VALUES})

    step = operate(windows, "deleteKey", r"HKLM:\SOFTWARE\*")

    assert step.output == "OK"
    assert windows["registry"] == {APP: VALUES}


def test_a_missing_key_fails_a_list(windows):
    assert operate(windows, "listSubKeys").error == f"There is no registry key '{APP}'."


def test_a_missing_value_fails_its_deletion(windows):
    windows.seed(registry={APP: VALUES})

    step = operate(windows, "deleteValue", valueName="Gone")

    assert step.error == f"The registry key '{APP}' has no value named 'Gone'."


@pytest.mark.parametrize(
    "path", [r"hklm:\A\B", r"HKLM:A\\B", "HKEY_LOCAL_MACHINE\\A\\B\\", r"Registry::HKEY_LOCAL_MACHINE\A\B"]
)
def test_a_key_path_has_several_spellings(path):
    parsed = KeyPath.parse(path)

    assert (parsed.hive, parsed.sub_key) == ("HKEY_LOCAL_MACHINE", r"A\B")


@pytest.mark.parametrize(
    ("value_type", "text", "value"),
    [
        ("Binary", "0xDE, 0xad;be:EF-00 01", "3q2+7wAB"),
        ("Binary", "", ""),
        ("MultiString", "a\r\nb\n", ["a", "b"]),
        ("DWord", " 007 ", 7),
        ("DWord", "-2147483648", -(2**31)),
        ("QWord", "18446744073709551615", -1),
    ],
)
def test_a_value_is_read_as_people_write_it(value_type, text, value):
    assert value_to_write(text, value_type) == value
