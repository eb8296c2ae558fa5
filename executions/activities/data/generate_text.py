import secrets
import string
import uuid
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.hints import When
from workflows.definition.sensitive import makes_a_password

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "alphanumeric": _ALPHANUMERIC,
    "alphabetic": string.ascii_letters,
    "numeric": string.digits,
    "hex": string.digits + "abcdef",
    "password": _ALPHANUMERIC + "!#$%*+-=?@^_~",
}
_AMBIGUOUS = frozenset("0Oo1lIi5Ss2Zz8B6Gg9q")
_LONGEST = 1024


@catalog.register
class GenerateText(Activity):
    """Makes securely random text. It is masked in the mode `password`, or if the step is named like one."""

    name = "generateText"
    icon = "dices"
    outputs = {"text": "The text.", "length": "Its length."}
    output_types = {"length": "number"}

    class Config(NodeConfig):
        mode: Literal["alphanumeric", "alphabetic", "numeric", "hex", "password", "guid", "custom"] = Field(
            default="alphanumeric", description="The characters to choose from, or a guid."
        )
        length: Annotated[int, When("mode", *_ALPHABETS, "custom")] = Field(
            default=16, ge=1, le=_LONGEST, description="The number of characters. A guid has its own."
        )
        custom_charset: Annotated[str, When("mode", "custom")] = Field(
            default="", description="For `custom`: the characters to choose from."
        )
        exclude_ambiguous: Annotated[bool, When("mode", *_ALPHABETS)] = Field(
            default=False, description="Leave out look-alikes such as 0 and O."
        )

        @model_validator(mode="after")
        def _custom_needs_characters(self) -> Self:
            if self.mode == "custom" and not self.custom_charset:
                raise ValueError("customCharset is required for the mode custom")
            return self

    def reads_only(self, config: Config) -> bool:
        return True

    def run(self, config: Config, step: StepContext) -> Outcome:
        mode = config.mode
        if mode == "guid":
            text = str(uuid.uuid4())
        else:
            alphabet = set(config.custom_charset if mode == "custom" else _ALPHABETS[mode])
            if config.exclude_ambiguous and mode != "custom":
                alphabet -= _AMBIGUOUS
            choices = list(alphabet)
            text = "".join(secrets.choice(choices) for _ in range(config.length))
        if mode == "password" or makes_a_password(step.node):
            step.hide(text)
        return Done(text, {"text": text, "length": len(text)})
