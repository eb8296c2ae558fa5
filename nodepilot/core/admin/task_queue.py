"""django-q2's pages, with words and times where it shows ids, icons and Python values."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django_q.models import OrmQ, Schedule, Task

from nodepilot.core.admin.display import NOTHING, badge, moment, span

# Django titles its pages and words its messages with these.
OrmQ.__str__ = lambda queued: queued.name() or f"Task {queued.pk}"
Schedule.__str__ = lambda schedule: schedule.name or schedule.func

_IN_WORDS = {
    "success": "state",
    "args": "arguments",
    "kwargs": "keyword_arguments",
    "q_options": "queue_options",
}


def _state(has_succeeded: bool) -> str:
    return badge("Succeeded", "good") if has_succeeded else badge("Failed", "bad")


def _lines(task: Task | OrmQ, name: str) -> str:
    """A finished task has fields where a queued one has methods."""
    values = getattr(task, name)() if isinstance(task, OrmQ) else getattr(task, name)
    if isinstance(values, dict):
        values = [f"{key}: {value}" for key, value in values.items() if value is not None]
    return "\n".join(map(str, values or ())) or NOTHING


class ReadableTasks(admin.ModelAdmin[Any]):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        started = Subquery(Task.objects.filter(id=OuterRef("task")).values("started"))
        return rows.annotate(task_started=started) if self.model is Schedule else rows

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return ["runs_left" if each == "repeats" else each for each in super().get_list_display(request)]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        stock = super().get_readonly_fields(request, obj)
        return [*stock, *(_IN_WORDS[name] for name in stock if name in _IN_WORDS)]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        fields: list[Any] = list(super().get_fields(request, obj))
        if self.model is Schedule:
            return fields
        return list(dict.fromkeys(_IN_WORDS.get(name, name) for name in fields))

    @admin.display(description="duration")
    def time_taken(self, task: Task) -> str:
        return span(task.stopped - task.started)

    def state(self, task: Task) -> str:
        return _state(task.success)

    def arguments(self, task: Task | OrmQ) -> str:
        return _lines(task, "args")

    def keyword_arguments(self, task: Task | OrmQ) -> str:
        return _lines(task, "kwargs")

    def queue_options(self, task: OrmQ) -> str:
        return _lines(task, "q_options")

    @admin.display(ordering="repeats")
    def runs_left(self, schedule: Schedule) -> str:
        if schedule.repeats and schedule.schedule_type == Schedule.ONCE:
            return "1"
        return "No end" if schedule.repeats < 0 else str(schedule.repeats)

    @admin.display(description="last run")
    def get_last_run(self, schedule: Schedule) -> str:
        if schedule.task_started is None:
            return NOTHING
        page = f"admin:django_q_{'success' if schedule.task_success else 'failure'}_change"
        url = reverse(page, args=[schedule.task_id])
        return format_html('<a href="{}">{}</a>', url, moment(schedule.task_started))

    @admin.display(description="last result")
    def get_success(self, schedule: Schedule) -> str:
        return NOTHING if schedule.task_success is None else _state(schedule.task_success)
