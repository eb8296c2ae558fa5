"""The config of an activity whose operations need different keys."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, GetJsonSchemaHandler, ValidationError, model_validator
from pydantic_core import CoreSchema, InitErrorDetails, PydanticCustomError

from workflows.definition.config import NodeConfig
from workflows.definition.values import to_text


def _without_nul(text: str) -> str:
    # Windows would end the text there, and so act on another name.
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


WindowsText = Annotated[str, AfterValidator(_without_nul)]


class OperationConfig(NodeConfig):
    needs: ClassVar[Sequence[tuple[Mapping[str, str], Sequence[str]]]] = ()
    """Pairs of choices and the keys that those choices need."""

    # Before the fields, because a template that fails one of them would hide a missing key until the run.
    @model_validator(mode="before")
    @classmethod
    def _has_needed_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {info.alias: info.default for info in cls.model_fields.values() if not info.is_required()}
        values |= {key: value for key, value in given.items() if value is not None}
        missing = [
            InitErrorDetails(type=_required_with(choices), loc=(key,), input=given)
            for choices, keys in cls.needs
            if all(to_text(values.get(key)).strip().lower() == one.lower() for key, one in choices.items())
            for key in keys
            if to_text(values.get(key)).strip() in ("", "[]")
        ]
        if missing:
            raise ValidationError.from_exception_data(cls.__name__, missing)
        return given

    @classmethod
    def __get_pydantic_json_schema__(
        cls, source: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        """Tells the designer's form when to mark a key as required."""
        schema = handler(source)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for choices, keys in cls.needs:
            for key in keys:
                when = {sibling: [choice] for sibling, choice in choices.items()}
                properties[key].setdefault("x-required-when", []).append(when)
        return schema


def _required_with(choices: Mapping[str, str]) -> PydanticCustomError:
    chosen = " and ".join(f"{key} is {choice}" for key, choice in choices.items())
    return PydanticCustomError("needed_key", "is required when {chosen}", {"chosen": chosen})
