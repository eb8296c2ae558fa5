import pytest

from tests.support.definitions import chain, node
from tests.support.engine import run
from tests.support.file_steps import over_winrm
from tests.support.machines import on_target

DISKS = {
    "instances": [
        {
            "Name": "C:",
            "Kind": 3,
            "Dirty": False,
            "Label": None,
            "Tags": ["a"],
            "Size": 2**63 - 1,
            "Since": "2030-01-31T03:00:00.25",
        },
        {"Name": "D:", "Kind": 3, "Dirty": True, "Label": "Data"},
        {"Name": "E:", "Kind": 5},
    ],
    "methods": {"Check": {"Passes": "UInt32", "Fix": "Boolean", "Folders": "StringArray"}},
    "returns": 2,
}


@pytest.fixture
def query(windows):
    windows.seed(wmi={r"root\cimv2:Disk": DISKS, r"root\other:Disk": {"instances": [{"Name": "Z:"}]}})
    return lambda **config: windows.step("wmiQuery", **config)


def test_a_query_outputs_each_matching_instance(query):
    step = query(className="Disk", filter="Kind=3")

    assert (step.output, step.params) == ("Disk: C:\nDisk: D:", {})


def test_captured_properties_come_from_the_first_row(query):
    step = query(
        className="Disk", captureProperties=["name", "Kind", "Dirty", "Label", "Tags", "Since", "Size"]
    )

    assert step.params == {
        "count": 3,
        "name": "C:",
        "Kind": 3,
        "Dirty": False,
        "Label": None,
        "Tags": ["a"],
        "Since": "2030-01-31T03:00:00.25+00:00",
        "Size": 2**63 - 1,
    }


@over_winrm
def test_captured_rows_are_a_table_and_typed_data(query):
    config = {"className": "Disk", "captureProperties": ["Name", "Kind"]}
    reader = node("reader", "log", {"message": "{{disks.json[2].Name}}"})

    finished = run(chain(on_target("disks", "wmiQuery", config), reader))

    assert finished["disks"].output == "Name Kind\n---- ----\nC:   3\nD:   3\nE:   5"
    assert finished["reader"].output == "E:"


def test_no_rows_give_empty_params(query):
    step = query(className="Disk", filter="Kind=9", captureProperties=["Name"])

    assert (step.output, step.params) == ("", {"Name": None, "count": 0})


def test_wql_runs_in_the_given_namespace(query):
    assert query(mode="WQL", query="SELECT * FROM Disk", namespace=r"root\other").output == "Disk: Z:"


def test_a_static_method_gets_its_arguments_in_the_declared_types(query, windows):
    arguments = {"passes": "2", "Fix": "false", "Folders": ["$(one)"]}

    step = query(
        mode="invokeMethod",
        className="Disk",
        methodName="Check",
        arguments=arguments,
        successReturnValues="0, 2",
    )

    assert (step.status, step.output) == ("Succeeded", "@{ReturnValue=2}")
    assert windows["calls"] == [
        {"on": "Disk", "method": "Check", "arguments": {"Passes": 2, "Fix": False, "Folders": ["$(one)"]}}
    ]


def test_a_method_is_called_on_each_match(query, windows):
    config = {"className": "Disk", "methodName": "Check", "filter": "Kind=3"}

    step = query(mode="invokeMethod", captureProperties=["ReturnValue"], **config)

    assert step.params == {"ReturnValue": 2, "count": 2}
    assert [call["on"] for call in windows["calls"]] == ["C:", "D:"]


def test_an_argument_of_the_wrong_type_fails_before_any_call(query, windows):
    step = query(mode="invokeMethod", className="Disk", methodName="Check", arguments={"Passes": -1})

    assert step.error == "The argument Passes must be of the type UInt32."
    assert windows["calls"] == []


def test_a_fraction_is_not_rounded_to_a_whole_number(query):
    step = query(mode="invokeMethod", className="Disk", methodName="Check", arguments={"Passes": "1.5"})

    assert step.error == "The argument Passes must be a whole number."


def test_a_method_that_reports_an_error_fails_the_step(query):
    step = query(mode="invokeMethod", className="Disk", methodName="Check", filter="Kind=3")

    assert step.error == "Check returned 2 in 2 of 2 call(s), but successReturnValues is 0."


def test_a_property_that_no_row_has_fails(query):
    assert query(className="Disk", captureProperties=["Nmae"]).error.endswith("no property named Nmae.")
