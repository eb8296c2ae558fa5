from datetime import timedelta

from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext, Wait
from executions.wording import seconds_text
from workflows.definition.catalog import catalog
from workflows.definition.config import LONGEST_TIMEOUT_SECONDS, NodeConfig


@catalog.register
class Delay(Activity):
    """Pauses its branch. The pause holds no thread and survives a restart."""

    name = "delay"
    icon = "timer"
    category = "logic"

    class Config(NodeConfig):
        seconds: float = Field(
            default=5, ge=0, le=LONGEST_TIMEOUT_SECONDS, description="How long, up to 366 days."
        )

    def reads_only(self, config: Config) -> bool:
        return True

    def run(self, config: Config, step: StepContext) -> Outcome:
        seconds = config.seconds
        if seconds and step.state is None:
            return Wait(f"Waiting {seconds_text(seconds)}.", "waited", step.now + timedelta(seconds=seconds))
        return Done(f"Delayed for {seconds:.12g} seconds")
