from datetime import timedelta

from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext, Wait
from executions.wording import seconds_text
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig

_LONGEST_SECONDS = 86_400


@catalog.register
class Delay(Activity):
    """Pauses its branch. The pause holds no thread and survives a restart."""

    name = "delay"
    category = "logic"

    class Config(NodeConfig):
        seconds: float = Field(default=5, description="How long; kept between 0 and 86,400.")

    def reads_only(self, config: Config) -> bool:
        return True

    def run(self, config: Config, step: StepContext) -> Outcome:
        seconds = min(max(config.seconds, 0), _LONGEST_SECONDS)
        if seconds and step.state is None:
            return Wait(f"Waiting {seconds_text(seconds)}.", "waited", step.now + timedelta(seconds=seconds))
        return Done(f"Delayed for {seconds:g} seconds")
