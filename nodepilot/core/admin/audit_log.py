"""The audit log."""

from django.contrib import admin

from nodepilot.core.admin.display import moment
from nodepilot.core.admin.pages import ReadOnlyAdmin
from nodepilot.core.admin.paging import BoundedPaginator
from nodepilot.core.models import AuditEntry


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin[AuditEntry]):
    list_display = ("when", "who", "action", "subject", "detail")
    sortable_by = ()
    search_fields = ("actor", "action", "object_name", "detail")
    search_help_text = "By user, action (such as workflow.publish), subject or detail."
    paginator = BoundedPaginator
    show_full_result_count = False

    @admin.display
    def when(self, entry: AuditEntry) -> str:
        return moment(entry.at)

    @admin.display
    def who(self, entry: AuditEntry) -> str:
        return entry.actor or "(command line)"

    @admin.display
    def subject(self, entry: AuditEntry) -> str:
        return entry.object_name
