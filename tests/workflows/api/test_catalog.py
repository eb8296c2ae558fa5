import pytest
from jsonschema import Draft202012Validator

from workflows.definition.catalog import catalog


@pytest.fixture
def types(guest):
    return {each["type"]: each for each in guest.get("/activity-catalog").json()}


def test_every_type_has_a_description_and_a_valid_config_schema(types):
    assert types.keys() == catalog.keys()
    for each in types.values():
        assert each["description"]
        Draft202012Validator.check_schema(each["configSchema"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("manualTrigger", {"isTrigger": True, "isExternalTrigger": False, "timeout": "none"}),
        ("scheduleTrigger", {"category": "trigger", "isExternalTrigger": True}),
        ("log", {"isTrigger": False, "isRemote": False, "scope": "local"}),
        ("runScript", {"isRemote": True, "scope": "hybrid", "timeout": "always"}),
        ("startProgram", {"scope": "remote", "timeout": "whenWaitForExit"}),
        ("startWorkflow", {"category": "controlFlow", "timeout": "whenWaitForCompletion"}),
    ],
)
def test_the_flags_follow_from_the_type(types, name, expected):
    assert {key: types[name][key] for key in expected} == expected


def test_a_param_has_its_declared_type_or_else_is_text(types):
    for name, node_type in catalog.items():
        shown = {each["name"]: each["type"] for each in types[name]["outputParameters"]}
        assert shown == dict.fromkeys(node_type.outputs, "string") | dict(node_type.output_types), name


def test_outputs_and_config_keys_are_named_as_in_a_definition(types):
    assert "firstError" in [each["name"] for each in types["forEach"]["outputParameters"]]
    assert types["forEach"]["configSchema"]["required"] == ["items"]
    assert "childWorkflowNameOrId" in types["forEach"]["configSchema"]["properties"]
