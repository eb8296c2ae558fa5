"""The list of workflows, and the addresses of the pages behind it."""

import re
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Lower
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.html import format_html

from executions.admin.display import newest_of, run_url, status_badge
from executions.models import Execution
from nodepilot.core.admin.display import NOTHING, moment
from nodepilot.core.admin.pages import VerbAdmin, actor_of
from workflows.admin import editor, importing, run_form, switching, workflow_page
from workflows.admin.state import state_badges, switch_on, workflow_url
from workflows.definition.catalog import catalog
from workflows.definition.problems import shorten
from workflows.models import Workflow
from workflows.verbs import publishing


class StateFilter(admin.SimpleListFilter):
    title = parameter_name = "state"
    _published = Q(published_version__isnull=False)
    _options = {
        "enabled": ("Enabled", Q(is_enabled=True)),
        "disabled": ("Disabled", _published & Q(is_enabled=False)),
        "unpublished": ("Not published", ~_published),
        "changed": ("Unpublished changes", _published & ~Q(published_version=F("latest_version"))),
        "locked": ("Locked", Q(checked_out_by__isnull=False)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self._options.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Workflow]) -> QuerySet[Workflow]:
        if not (value := self.value()):
            return queryset
        if value not in self._options:
            raise IncorrectLookupParameters
        return queryset.filter(self._options[value][1])


class TriggerFilter(admin.SimpleListFilter):
    title = parameter_name = "trigger"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        names = sorted(name for name, node_type in catalog.items() if node_type.category == "trigger")
        return [(name, _trigger_name(name)) for name in names]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Workflow]:
        if not (value := self.value()):
            return queryset
        if value not in catalog:
            raise IncorrectLookupParameters
        # As text, since SQLite cannot look inside a JSON array.
        return queryset.filter(trigger_types__icontains=f'"{value}"')


def _trigger_name(node_type: str) -> str:
    """fileWatcherTrigger becomes "File watcher"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", shorten(node_type.removesuffix("Trigger"), 40)).capitalize()


@admin.register(Workflow)
class WorkflowAdmin(VerbAdmin[Workflow]):
    change_list_template = "admin/workflows/workflow/list.html"
    list_display = ("title", "state", "triggers", "last_run")
    list_display_links = None
    list_filter = (StateFilter, TriggerFilter)
    search_fields = ("name", "description")
    ordering = (Lower("name"),)
    actions = ("enable", "disable")

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", editor.add, "add"),
            self.route("import/", importing.upload, "import"),
            self.route("import/result/", importing.show_result, "imported"),
            self.route("import/enable/", importing.enable_imported, "enable_imported"),
            *self.object_routes(workflow_page.show),
            self.route("<uuid:pk>/run/", run_form.run, "run"),
            self.route("<uuid:pk>/lock/", editor.lock, "lock"),
            self.route("<uuid:pk>/edit/", editor.edit, "edit"),
            self.route("<uuid:pk>/publish/", switching.publish, "publish"),
            self.route("<uuid:pk>/enable/", switching.enable, "enable"),
            self.route("<uuid:pk>/disable/", switching.disable, "disable"),
            self.route("<uuid:pk>/unlock/", switching.unlock, "unlock"),
            self.route("<uuid:pk>/break-lock/", switching.break_lock, "break_lock"),
            self.route("<uuid:pk>/delete/", workflow_page.delete, "delete"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        actor = actor_of(request)
        runs = newest_of(Execution.objects.visible_to(actor), OuterRef("pk"))
        last_run = {
            f"last_run_{field}": Subquery(runs.values(field)[:1])
            for field in ("id", "status", "outcome", "created_at")
        }
        return (
            Workflow.objects.visible_to(actor)
            .select_related("checked_out_by")
            .annotate(
                trigger_types=Coalesce("published_version__trigger_types", "latest_version__trigger_types")
            )
            .annotate(**last_run)
        )

    def get_list_display(self, request: HttpRequest) -> Any:
        may_run = actor_of(request).has_perm("workflows.run_workflow")
        return (*self.list_display, "run_button") if may_run else self.list_display

    @admin.display(description="name", ordering=Lower("name"))
    def title(self, workflow: Workflow) -> str:
        return format_html(
            '<a class="name" href="{}">{}</a><span class="aside">{}</span>',
            workflow_url(workflow),
            workflow.name,
            shorten(workflow.description, 110),
        )

    @admin.display(ordering="-is_enabled")
    def state(self, workflow: Workflow) -> str:
        return state_badges(workflow)

    @admin.display
    def triggers(self, workflow: Any) -> str:
        return ", ".join(map(_trigger_name, workflow.trigger_types)) or NOTHING

    @admin.display(ordering=F("last_run_created_at").desc(nulls_last=True))
    def last_run(self, workflow: Any) -> str:
        if workflow.last_run_id is None:
            return NOTHING
        return format_html(
            '<a href="{}">{}<span class="aside">{}</span></a>',
            run_url(workflow.last_run_id),
            status_badge(workflow.last_run_status, workflow.last_run_outcome),
            moment(workflow.last_run_created_at),
        )

    @admin.display(description="run")
    def run_button(self, workflow: Workflow) -> str:
        if not workflow.is_enabled:
            return format_html('<button class="btn" disabled title="{}">Run</button>', "Enable it first")
        url = workflow_url(workflow, "run")
        return format_html('<a class="btn primary" href="{}" aria-label="Run {}">Run</a>', url, workflow.name)

    @admin.action(description="Enable selected workflows", permissions=["change"])
    def enable(self, request: HttpRequest, workflows: QuerySet[Workflow]) -> None:
        switching.switch_each(request, workflows, switch_on, "Enabled")

    @admin.action(description="Disable selected workflows", permissions=["change"])
    def disable(self, request: HttpRequest, workflows: QuerySet[Workflow]) -> None:
        switching.switch_each(request, workflows, publishing.disable, "Disabled")
