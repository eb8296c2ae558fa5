"""The calendar that a step names."""

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from workflows.definition.business_days import BusinessDays
from workflows.definition.problems import shorten
from workflows.models.calendar import Calendar


def calendar_called(name: str, step: StepContext) -> BusinessDays:
    days = step.query(lambda: Calendar.objects.business_days(name))
    if days is None:
        message = f"There is no calendar called '{shorten(name)}', nor is that a code such as AT or DE-BY."
        raise PermanentError(message)
    return days
