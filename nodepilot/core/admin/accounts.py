"""Users and groups, on Django's own pages."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.forms import Field
from django.http import HttpRequest

from nodepilot.core import audit
from nodepilot.core.admin.display import NOTHING, moment
from nodepilot.core.admin.pages import actor_of
from nodepilot.core.models import User


class Audited(admin.ModelAdmin[Any]):
    """Repeats in our audit log what Django notes in its own."""

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        audit.record(actor_of(request), f"{self.opts.model_name}.create", obj)
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        entry = super().log_change(request, obj, message)
        audit.record(actor_of(request), f"{self.opts.model_name}.change", obj, entry.get_change_message())
        return entry

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        for obj in queryset:
            audit.record(actor_of(request), f"{self.opts.model_name}.delete", obj)
        return super().log_deletions(request, queryset)


@admin.register(User)
class UserAdmin(Audited, stock.UserAdmin[User]):
    list_display = ("username", "email", "roles", "is_active", "last_sign_in")
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "is_staff", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        # Without it, the new user could not sign in to these pages.
        return {"is_staff": True, **super().get_changeform_initial_data(request)}

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Field | None:
        if db_field.name == "is_staff":
            options["help_text"] = "Lets the user sign in to these pages."
        return super().formfield_for_dbfield(db_field, request, **options)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        dates = ("last_login", "date_joined")
        return dates if actor_of(request).is_superuser else (*dates, "is_superuser")

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return _may_touch(request, obj) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return _may_touch(request, obj) and super().has_delete_permission(request, obj)

    @admin.display
    def roles(self, user: User) -> str:
        names = ["Superuser"] if user.is_superuser else []
        return ", ".join(names + sorted(group.name for group in user.groups.all())) or NOTHING

    @admin.display(description="last sign-in", ordering="last_login")
    def last_sign_in(self, user: User) -> str:
        return moment(user.last_login)


def _may_touch(request: HttpRequest, user: User | None) -> bool:
    """Whoever may set a superuser's password is as good as one."""
    return user is None or not user.is_superuser or actor_of(request).is_superuser


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(Audited, stock.GroupAdmin):
    pass
