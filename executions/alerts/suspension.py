"""A rule that stops watching says so, since silence would pass for "all is well"."""

from executions.alerts.incidents import SUSPENDED, Finding
from executions.alerts.watch import Watch


def follow_suspension(watch: Watch, objection: str) -> None:
    if objection:
        summary = f"The alert rule '{watch.rule.name}' is suspended, and watches nothing."
        # Not the objection itself, which has the present name of what its author may no longer see.
        detail = (
            "Its author is deactivated, or no longer manages what it watches. Save the rule to take it over."
        )
        watch.open(Finding(SUSPENDED, summary, detail=detail))
    elif SUSPENDED in watch.incidents:
        # It has missed runs, so its counts would raise false alarms.
        watch.rule.tallies.all().delete()
        watch.close(SUSPENDED, f"The alert rule '{watch.rule.name}' is watching again.")
