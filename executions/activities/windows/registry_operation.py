from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.contract import Done, Outcome, StepContext
from executions.activities.operation_config import OperationConfig, WindowsText
from executions.activities.remote import RemoteActivity, require_value
from executions.activities.windows.functions import run_on_windows
from executions.activities.windows.registry_formats import KeyPath, value_read, value_to_write
from workflows.definition.catalog import catalog
from workflows.definition.hints import When
from workflows.definition.values import Json, compact, to_text

_ON_A_VALUE = ("read", "write", "exists", "deleteValue")
_UNNAMED = "(default)"


@catalog.register
class RegistryOperation(RemoteActivity):
    """Reads, lists, writes or deletes keys and values in the Windows registry."""

    name = "registryOperation"
    icon = "list-tree"
    outputs = {
        "value": "With `read` of one value: text, a number, or for Binary and MultiString a list.",
        "type": "With `read` of one value, and `write`: the value's type.",
        "values": "With `listValues`, and `read` of a key: a list of name, type and value.",
        "subKeys": "With `listSubKeys`: a list of names.",
        "count": "With the lists: how many entries they have.",
        "exists": "With `exists`: true or false.",
        "created": "With `createKey`: false if the key was already there.",
    }
    output_types = {
        "value": "any",
        "values": "list",
        "subKeys": "list",
        "count": "number",
        "exists": "boolean",
        "created": "boolean",
    }
    path_keys = ("keyPath",)

    class Config(OperationConfig):
        needs = [
            ({"operation": "write"}, ["valueName"]),
            ({"operation": "write", "valueType": "DWord"}, ["value"]),
            ({"operation": "write", "valueType": "QWord"}, ["value"]),
            ({"operation": "deleteValue"}, ["valueName"]),
        ]

        operation: Literal[
            "read", "write", "exists", "listValues", "listSubKeys", "createKey", "deleteValue", "deleteKey"
        ] = Field(default="read", description="`write` creates a missing key; `deleteKey` is recursive.")
        key_path: WindowsText = Field(description=r"Such as `HKLM:\SOFTWARE\Vendor` or `HKEY_USERS\…`.")
        value_name: Annotated[WindowsText, When("operation", *_ON_A_VALUE)] = Field(
            default="", description="The value's exact name, or `(default)` for the key's unnamed value."
        )
        value_type: Annotated[
            Literal["String", "ExpandString", "DWord", "QWord", "MultiString", "Binary"],
            When("operation", "write"),
        ] = Field(default="String", description="For `write`: the type to store.")
        value: Annotated[WindowsText, When("operation", "write")] = Field(
            default="", description="For `write`. MultiString takes lines or a list, Binary hex or a list."
        )

        @field_validator("key_path")
        @classmethod
        def _names_a_key(cls, text: str, info: ValidationInfo) -> str:
            path = KeyPath.parse(text)
            if info.data.get("operation") == "deleteKey":
                path.require_deletable()
            return text

        @field_validator("value")
        @classmethod
        def _fits_its_type(cls, text: str, info: ValidationInfo) -> str:
            if info.data.get("operation") == "write":
                value_to_write(text, info.data.get("value_type", "String"))
            return text

    def reads_only(self, config: Config) -> bool:
        return config.operation in ("read", "exists", "listValues", "listSubKeys")

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        if config.operation in _ON_A_VALUE:
            require_value(step, "valueName")
        path = KeyPath.parse(config.key_path)
        operation = "listValues" if config.operation == "read" and not config.value_name else config.operation
        arguments = {
            "Operation": operation,
            "Hive": path.hive,
            "SubKey": path.sub_key,
            "ValueName": "" if config.value_name.lower() == _UNNAMED else config.value_name,
            "ShownValueName": config.value_name,
            "Type": config.value_type,
            "Value": value_to_write(config.value, config.value_type) if operation == "write" else None,
        }
        answer = run_on_windows(step, "registry_operation.ps1", arguments, self.reads_only(config))
        match operation:
            case "read":
                value = value_read(answer)
                return Done(to_text(value), {"value": value, "type": answer["Type"]})
            case "listValues":
                values = [
                    {"name": entry["Name"] or _UNNAMED, "type": entry["Type"], "value": value_read(entry)}
                    for entry in answer["Entries"]
                ]
                return _listed("values", values)
            case "listSubKeys":
                return _listed("subKeys", answer["Names"])
            case "exists":
                return Done(str(answer["Existed"]), {"exists": answer["Existed"]})
            case "createKey":
                created = not answer["Existed"]
                return Done("Created" if created else "AlreadyExists", {"created": created})
            case "write":
                return Done("OK", {"type": config.value_type})
        return Done("OK")


def _listed(param: str, entries: list[Json]) -> Done:
    return Done(compact(entries), {param: entries, "count": len(entries)})
