import logging
import re

from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext
from nodepilot.core.redaction import MASK
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.problems import shorten
from workflows.definition.sensitive import sensitive_of

_MOST_LOGGED_CHARACTERS = 8192
_LEVELS = {"warning": logging.WARNING, "error": logging.ERROR}
_LINE_BREAK = re.compile("[\r\n\u2028\u2029]")
_CONTROL_CODE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@catalog.register
class Log(Activity):
    """Writes one line to the worker's log and to the step's output. Secrets are masked in both."""

    name = "log"
    icon = "message-square-text"
    category = "logic"
    outputs = {"message": "The whole line.", "level": "The level as given, in lower case."}

    class Config(NodeConfig):
        message: str = Field(description="Line breaks become spaces. The log shows 8,192 characters.")
        level: str = Field(
            default="info",
            examples=["info", *_LEVELS],
            description="info, warning or error. The step succeeds with each.",
        )

    def reads_only(self, config: Config) -> bool:
        return True

    def is_instant(self, config: Config, step: StepContext) -> bool:
        return len(config.message) + len(config.level) <= _MOST_LOGGED_CHARACTERS

    def run(self, config: Config, step: StepContext) -> Outcome:
        # Masked on both sides of the clean-up, which could split a secret or join one.
        line, masked = _one_line(config.message), step.mask(_one_line(step.mask(config.message)))
        if line != masked and step.mask(line) != masked:
            line = masked
        level = config.level.lower() or "info"
        # A sensitive step's values are only known once it has ended.
        logged = MASK if sensitive_of(step.node) else shorten(masked, _MOST_LOGGED_CHARACTERS)
        step.log(_LEVELS.get(level, logging.INFO), logged)
        return Done(line, {"message": line, "level": level})


def _one_line(text: str) -> str:
    return text if text.isprintable() else _CONTROL_CODE.sub("", _LINE_BREAK.sub(" ", text))
