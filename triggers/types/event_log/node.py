from pathlib import Path
from typing import Annotated, Any, Literal

from django.conf import settings
from pydantic import AfterValidator, BeforeValidator, Field

from executions.activities.contract import Done, Failed, Outcome, StepContext
from executions.activities.windows.functions import FUNCTIONS, require_windows
from executions.remote.scripting import run_shipped
from triggers.types.contract import WatchedTrigger
from workflows.definition.catalog import catalog
from workflows.definition.config import TriggerConfig
from workflows.definition.patterns import PatternError, compile_pattern, search
from workflows.definition.values import Json

SCRIPTS = (FUNCTIONS, *map(Path(__file__).with_name, ("event_readers.ps1", "read_event_log.ps1")))
_MOST_PROBED = 1000

EntryType = Literal["Error", "Warning", "Information", "SuccessAudit", "FailureAudit"]
_ALSO_CALLED = {
    "critical": "Error",
    "info": "Information",
    "success": "SuccessAudit",
    "failure": "FailureAudit",
}


def _entry_type(given: Any) -> Any:
    return _ALSO_CALLED.get(given.strip().lower(), given) if isinstance(given, str) else given


def _allowed_log(name: str) -> str:
    allowed = {each.lower(): each for each in settings.NODEPILOT_EVENT_LOGS}
    if (found := allowed.get(name.strip().lower() or "application")) is None:
        raise ValueError("must be Application, System, or a log that an admin lists in NODEPILOT_EVENT_LOGS")
    return found


def _valid_pattern(pattern: str) -> str:
    compile_pattern(pattern)
    return pattern


@catalog.register
class EventLogTrigger(WatchedTrigger):
    """Starts a run for each matching entry in a Windows event log: the target's, or else the server's.

    In a run that it did not start, it lists the latest matching entries.
    """

    name = "eventLogTrigger"
    icon = "scroll-text"
    scope = "hybrid"
    event_input = "eventId"
    source = "triggers.types.event_log.source.EventLogSource"
    not_watched = ("lookbackMinutes",)
    outputs = {
        "eventSource": "The provider that wrote the entry.",
        "eventEntryType": "Error, Warning, Information, SuccessAudit or FailureAudit.",
        "eventId": "The event id.",
        "eventMessage": "The message.",
        "eventTimeWritten": "When it was written, in UTC.",
        "eventRecordId": "Its number in the log of the computer that wrote it.",
        "eventComputer": "The computer that wrote it, which for a forwarded entry is not the target.",
    }
    output_types = {"eventId": "number", "eventRecordId": "number"}

    class Config(TriggerConfig):
        log_name: Annotated[str, AfterValidator(_allowed_log)] = Field(
            default="Application", description="Application, System, or one that NODEPILOT_EVENT_LOGS lists."
        )
        source: str = Field(default="", description="The provider, in any case. Empty matches all.")
        event_id: int | None = Field(default=None, ge=0, le=65_535, description="Empty matches all.")
        entry_type: Annotated[EntryType | None, BeforeValidator(_entry_type)] = Field(
            default=None, description="Empty matches all. Error includes critical entries."
        )
        level: Annotated[EntryType | None, BeforeValidator(_entry_type)] = Field(
            default=None, description="Another name for `entryType`.", json_schema_extra={"deprecated": True}
        )
        message_pattern: Annotated[str, AfterValidator(_valid_pattern)] = Field(
            default="", description="A regular expression that the message must contain."
        )
        polling_interval_seconds: float = Field(
            default=10, ge=1, le=86_400, description="The pause between two looks at the log."
        )
        lookback_minutes: float = Field(
            default=5, gt=0, le=525_600, description="How far back it looks in a run that it did not start."
        )

        def script_arguments(self) -> dict[str, Json]:
            return {
                "LogName": self.log_name,
                "Source": self.source.strip(),
                "EventId": self.event_id,
                "EntryType": self.entry_type or self.level or "",
            }

        def matches(self, entry: Json) -> bool:
            """The script has applied the other filters. Raises PatternError."""
            return not self.message_pattern or search(self.message_pattern, entry["Message"])

    def summary(self, config: Config) -> str:
        words = [f"{config.entry_type or config.level or 'All'} entries in {config.log_name}"]
        words += [f"from {config.source}"] * bool(config.source)
        words += [f"with id {config.event_id}"] * (config.event_id is not None)
        return " ".join(words + ["whose message matches a pattern"] * bool(config.message_pattern))

    def probe(self, config: Config, step: StepContext) -> Outcome:
        arguments = config.script_arguments() | {"Minutes": config.lookback_minutes, "Most": _MOST_PROBED}
        require_windows(step)
        answer = run_shipped(step, *SCRIPTS, arguments=arguments, reads_only=True)
        try:
            entries = list(filter(config.matches, answer["Entries"]))
        except PatternError as error:
            return Failed(f"messagePattern: {error}.")
        among = f", among the latest {_MOST_PROBED:,}" if answer["HasMore"] else ""
        lead = f"{len(entries):,} matching entries in the last {config.lookback_minutes:g} minutes{among}."
        lines = [
            f"{each['Time']} {each['Type']} {each['Source']} {each['Id']}: {each['Message']}"
            for each in entries
        ]
        return Done("\n".join([lead, *lines]))
