"""The list of workflows, and the addresses of the pages behind it."""

from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Lower
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html

from nodepilot.core.admin.display import NOTHING, name_with_aside
from nodepilot.core.admin.pages import ConditionFilter
from workflows.admin import editor, extra_pages, switching, versions, workflow_page
from workflows.admin.access import RightsAdmin, rights_of, visible_workflow
from workflows.admin.folder_paths import folder_url, in_tree_order, shown_path, visible_lineage
from workflows.admin.grants import grant_view
from workflows.admin.state import state_badges, switch_on, workflow_url
from workflows.definition.catalog import catalog
from workflows.definition.labels import trigger_label
from workflows.definition.problems import shorten
from workflows.models import Workflow
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.models.workflow import draft_or_published
from workflows.portability.admin import exporting, importing
from workflows.published import problems_of
from workflows.rights import Level
from workflows.verbs import publishing


class StateFilter(ConditionFilter):
    title = parameter_name = "state"
    _published = Q(published_version__isnull=False)
    options = {
        "enabled": ("Enabled", Q(is_enabled=True)),
        "disabled": ("Disabled", _published & Q(is_enabled=False)),
        "unpublished": ("Not published", ~_published),
        "changed": ("Unpublished changes", _published & ~Q(published_version=F("latest_version"))),
        "locked": ("Locked", Q(checked_out_by__isnull=False)),
        "problems": ("Published with problems", _published),
    }

    def queryset(self, request: HttpRequest, queryset: QuerySet[Workflow]) -> QuerySet[Workflow]:
        queryset = super().queryset(request, queryset)
        if self.value() == "problems":
            versions = queryset.values_list("published_version", flat=True)
            return queryset.filter(published_version__in=problems_of(versions))
        return queryset


class FolderFilter(ConditionFilter):
    """Offers the top folders, and opens up along the chosen one. A folder includes those below it."""

    title = parameter_name = "folder"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        rights = rights_of(request)
        opened = {ROOT_FOLDER_ID, *(each.pk for each in rights.tree.lineage(self._chosen()))}
        return [
            (str(folder.pk), shorten(shown_path(rights, folder.pk), 60))
            for folder in in_tree_order(rights)
            if folder.parent_id and (folder.parent_id in opened or not rights.level_at(folder.parent_id))
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Workflow]) -> QuerySet[Workflow]:
        if not self.value():
            return queryset
        rights, chosen = rights_of(request), self._chosen()
        if chosen is None or not visible_lineage(rights, chosen):
            raise IncorrectLookupParameters
        return queryset.filter(folder__in=rights.tree.at_or_below([chosen]))

    def _chosen(self) -> UUID | None:
        try:
            return UUID(self.value() or "")
        except ValueError:
            return None


class TriggerFilter(ConditionFilter):
    title = parameter_name = "trigger"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        names = sorted(name for name, node_type in catalog.items() if node_type.category == "trigger")
        return [(name, trigger_label(name)) for name in names]

    def condition(self, value: str) -> Q:
        if value not in catalog:
            raise IncorrectLookupParameters
        # As text, since SQLite cannot look inside a JSON array.
        return Q(trigger_types__icontains=f'"{value}"')


def _run_button(workflow: Workflow) -> str:
    if not workflow.is_enabled:
        return format_html('<button class="btn" disabled title="{}">Run</button>', "Enable it first")
    url = workflow_url(workflow, "run")
    return format_html('<a class="btn primary" href="{}" aria-label="Run {}">Run</a>', url, workflow.name)


class WorkflowAdmin(RightsAdmin[Workflow]):
    """`executions` registers a subclass, which adds the pages, the column and the figures about runs."""

    run_columns: tuple[str, ...] = ()
    change_list_template = "admin/workflows/workflow/list.html"
    list_display_links = None
    list_filter = (FolderFilter, StateFilter, TriggerFilter)
    search_fields = ("name", "draft_name", "description")
    ordering = (Lower("name"),)
    actions = ("enable", "disable", exporting.export_workflows, exporting.export_with_called)

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", editor.add, "add"),
            self.route("import/", importing.upload, "import"),
            self.route("import/result/", importing.show_result, "imported"),
            self.route("import/enable/", importing.enable_imported, "enable_imported"),
            *self.object_routes(partial(workflow_page.show, more=self.page_context)),
            self.route("<uuid:pk>/history/", versions.show_history, "history"),
            self.route("<uuid:pk>/history/<int:number>/", versions.show_changes, "version"),
            self.route("<uuid:pk>/history/<int:number>/roll-back/", versions.roll_back, "roll_back"),
            self.route("<uuid:pk>/lock/", editor.lock, "lock"),
            self.route("<uuid:pk>/edit/", editor.edit, "edit"),
            self.route("<uuid:pk>/publish/", switching.publish, "publish"),
            self.route("<uuid:pk>/enable/", switching.enable, "enable"),
            self.route("<uuid:pk>/disable/", switching.disable, "disable"),
            self.route("<uuid:pk>/unlock/", switching.unlock, "unlock"),
            self.route("<uuid:pk>/break-lock/", switching.break_lock, "break_lock"),
            self.route("<uuid:pk>/move/", workflow_page.move, "move"),
            self.route("<uuid:pk>/duplicate/", workflow_page.duplicate, "duplicate"),
            self.route("<uuid:pk>/grant/", grant_view(visible_workflow), "grant"),
            *(self.route(*page) for page in extra_pages.registered),
        ]

    def page_context(self, workflow: Workflow) -> dict[str, Any]:
        """What a subclass adds to the page of one workflow."""
        return {}

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        may_export = self.has_change_permission(request)
        return super().changelist_view(request, {"may_export": may_export, **(extra_context or {})})

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page = super().get_changelist_instance(request)
        found = problems_of(filter(None, (each.published_version_id for each in page.result_list)))
        for workflow in page.result_list:
            workflow.problems = found.get(workflow.published_version_id)
        return page

    def has_add_permission(self, request: HttpRequest) -> bool:
        return rights_of(request).may_add

    def has_change_permission(self, request: HttpRequest, obj: Workflow | None = None) -> bool:
        """Offers the bulk actions. Their verbs decide for each workflow."""
        return rights_of(request).holds_anywhere(Level.EDIT)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        trigger_types = Coalesce("published_version__trigger_types", "latest_version__trigger_types")
        workflows = rights_of(request).workflows().select_related("checked_out_by")
        draft_name = draft_or_published("name", rights_of(request).workflow_filter(Level.EDIT))
        return workflows.annotate(trigger_types=trigger_types, draft_name=draft_name)

    def get_list_display(self, request: HttpRequest) -> Any:
        rights = rights_of(request)

        def folder(workflow: Workflow) -> str:
            path = shown_path(rights, workflow.folder_id)
            url = folder_url(workflow.folder_id)
            return format_html('<a class="plain" href="{}">{}</a>', url, path) if path else NOTHING

        @admin.display(description="run")
        def run_button(workflow: Workflow) -> str:
            return _run_button(workflow) if rights.level(workflow) >= Level.RUN else NOTHING

        return (
            "title",
            *([folder] if rights.sees_folders else []),
            "state",
            "triggers",
            *self.run_columns,
            "canvas",
            *([run_button] if rights.holds_anywhere(Level.RUN) else []),
        )

    @admin.display(description="name", ordering=Lower("name"))
    def title(self, workflow: Any) -> str:
        renamed = f"In the draft: {workflow.draft_name}" if workflow.draft_name != workflow.name else ""
        aside = " · ".join(filter(None, [renamed, shorten(workflow.description, 110)]))
        return name_with_aside(workflow_url(workflow), workflow.name, aside)

    @admin.display(description="designer")
    def canvas(self, workflow: Workflow) -> str:
        link = '<a class="btn" href="{}" aria-label="Open {} in the designer">Open</a>'
        return format_html(link, workflow_url(workflow, "designer"), workflow.name)

    @admin.display(ordering="-is_enabled")
    def state(self, workflow: Any) -> str:
        return state_badges(workflow, workflow.problems)

    def triggers(self, workflow: Any) -> str:
        return ", ".join(map(trigger_label, workflow.trigger_types)) or NOTHING

    @admin.action(description="Enable selected workflows", permissions=["change"])
    def enable(self, request: HttpRequest, workflows: QuerySet[Workflow]) -> None:
        switching.switch_each(request, workflows, switch_on, "Enabled")

    @admin.action(description="Disable selected workflows", permissions=["change"])
    def disable(self, request: HttpRequest, workflows: QuerySet[Workflow]) -> None:
        switching.switch_each(request, workflows, publishing.disable, "Disabled")
