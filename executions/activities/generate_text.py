import secrets
import string
import uuid
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import When
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import has_template
from workflows.definition.values import to_text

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
    """Makes securely random text."""

    name = "generateText"
    outputs = {"text": "The text.", "length": "Its length."}

    class Config(NodeConfig):
        mode: str = Field(
            default="alphanumeric",
            examples=[*_ALPHABETS, "guid", "custom"],
            description="One of alphanumeric, alphabetic, numeric, hex, guid, password or custom.",
        )
        length: Annotated[int, When("mode", *_ALPHABETS, "custom")] = Field(
            default=16, description="Kept between 1 and 1,024. A guid has its own length."
        )
        custom_charset: Annotated[str, When("mode", "custom")] = Field(
            default="", description="For `custom`: the characters to choose from."
        )
        exclude_ambiguous: Annotated[bool, When("mode", *_ALPHABETS)] = Field(
            default=False, description="Leave out look-alikes such as 0 and O."
        )

        @model_validator(mode="after")
        def _custom_needs_characters(self) -> Self:
            if self.mode.lower() == "custom" and not self.custom_charset:
                raise ValueError("customCharset is required for the mode custom")
            return self

    def reads_only(self, config: Config) -> bool:
        return True

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        mode = to_text(node.config.get("mode"))
        if mode.lower() not in ("", "guid", "custom", *_ALPHABETS) and not has_template(mode):
            message = "is unknown, so alphanumeric is used"
            yield Problem(Level.WARNING, "unknown-mode", message, node.id, field="config.mode")

    def run(self, config: Config, step: StepContext) -> Outcome:
        mode = config.mode.lower()
        if mode == "guid":
            text = str(uuid.uuid4())
        else:
            alphabet = set(config.custom_charset if mode == "custom" else _ALPHABETS.get(mode, _ALPHANUMERIC))
            if config.exclude_ambiguous and mode != "custom":
                alphabet -= _AMBIGUOUS
            choices = list(alphabet)
            text = "".join(secrets.choice(choices) for _ in range(min(max(config.length, 1), _LONGEST)))
        return Done(text, {"text": text, "length": str(len(text))})
