"""Users and groups, on Django's own pages, limited to what lies within the editor's own rights."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as stock
from django.contrib.auth.models import Group, Permission
from django.db import transaction
from django.db.models import Q, QuerySet
from django.forms import CheckboxSelectMultiple, Field
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from nodepilot.core import audit, changes
from nodepilot.core.admin.display import NOTHING, badge, time_column
from nodepilot.core.admin.pages import ListAdmin, View, actor_of, refusal_as_message
from nodepilot.core.admin.passwords import OthersPasswordForm
from nodepilot.core.delegation import Delegation
from nodepilot.core.models import User

# Libraries bring these along, and no page asks for them.
_WITHOUT_EFFECT = Q(content_type__app_label="auth", content_type__model="permission") | Q(
    content_type__app_label__in=("admin", "axes", "contenttypes", "django_q", "guardian", "knox", "sessions")
)


class Audited(admin.ModelAdmin[Any]):
    """Repeats in our audit log what Django notes in its own."""

    def render_change_form(self, request: HttpRequest, context: Any, *more: Any, **options: Any) -> Any:
        if (obj := context["original"]) and actor_of(request).has_perm("core.view_auditentry"):
            # The log keeps a group's number as a UUID.
            logged_id = obj.pk if isinstance(obj.pk, UUID) else UUID(int=obj.pk)
            context["audit_url"] = f"{reverse('admin:core_auditentry_changelist')}?object={logged_id}"
        return super().render_change_form(request, context, *more, **options)

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        audit.record(actor_of(request), f"{self.opts.model_name}.create", obj, _rights_of(obj))
        return super().log_addition(request, obj, message)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.values_before = _values_of(self.model._default_manager.get(pk=obj.pk))
        super().save_model(request, obj, form, change)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        if hasattr(obj, "values_before"):
            detail = changes.describe(obj.values_before, _values_of(obj))
            audit.record(actor_of(request), f"{self.opts.model_name}.change", obj, detail)
        else:
            # Django's page for a user's password saves by itself.
            detail = "set" if obj.has_usable_password() else "disabled"
            audit.record(actor_of(request), "user.password", obj, detail)
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        for obj in queryset:
            audit.record(actor_of(request), f"{self.opts.model_name}.delete", obj)
        return super().log_deletions(request, queryset)


def _values_of(holder: User | Group) -> dict[str, object]:
    values = changes.values_of(holder)
    if isinstance(holder, Group):
        return values | {"permissions": set(holder.permissions.values_list("codename", flat=True))}
    return values | {
        "password": changes.Unshown(holder.password),
        "groups": set(holder.groups.values_list("name", flat=True)),
        "permissions": set(holder.user_permissions.values_list("codename", flat=True)),
    }


def _rights_of(holder: User | Group) -> str:
    if isinstance(holder, Group):
        held = [permission.codename for permission in holder.permissions.all()]
    else:
        held = [flag for flag in ("active", "staff", "superuser") if getattr(holder, f"is_{flag}")]
        held += [f"group {group.name}" for group in holder.groups.order_by("name")]
        held += [permission.codename for permission in holder.user_permissions.all()]
    return f"Now: {', '.join(held) or 'no rights'}."


class WithinOwnRights(admin.ModelAdmin[Any]):
    def formfield_for_manytomany(self, db_field: Any, request: Any = None, **options: Any) -> Any:
        delegation = Delegation(actor_of(request))
        if db_field.name == "groups":
            options["queryset"] = delegation.groups().order_by("name")
            options["widget"] = CheckboxSelectMultiple
            options["help_text"] = "The user gets all the rights of the groups that you tick."
        else:
            # One that somebody holds stays on offer, or saving the form would take it away.
            unused = Permission.objects.filter(_WITHOUT_EFFECT, group=None, user=None)
            options["queryset"] = (
                delegation.permissions().exclude(pk__in=unused).select_related("content_type")
            )
        return super().formfield_for_manytomany(db_field, request, **options)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and _may_touch(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and _may_touch(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Tokens, keys and grants go with their holder. Django would ask for the right to delete each."""
        _listed, counts, _lacking, protected = super().get_deleted_objects(objs, request)
        beyond = {str(obj) for obj in objs if not _may_touch(request, obj)}
        return [str(obj) for obj in objs], counts, beyond, protected


def _may_touch(request: HttpRequest, holder: User | Group | None) -> bool:
    return holder is None or Delegation(actor_of(request)).covers(holder)


class GroupFilter(admin.RelatedFieldListFilter):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.title, self.empty_value_display = "group", mark_safe("No group")


def _all_or_nothing(view: View, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
    """Django's views know no refusal, and some of them write the log before the change."""
    if request.method != "POST":
        return view(request, *arguments, **options)
    with refusal_as_message(request), transaction.atomic():
        return view(request, *arguments, **options)
    return redirect("admin:core_user_changelist")


@admin.register(User)
class UserAdmin(Audited, WithinOwnRights, ListAdmin[Any], stock.UserAdmin[User]):
    list_display = ("username", "email", "roles", "state", "last_sign_in")
    list_filter = (("groups", GroupFilter), "is_active", "is_staff", "is_superuser")
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "is_staff", "groups")}),)
    change_password_form = OthersPasswordForm

    def changelist_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        return _all_or_nothing(super().changelist_view, request, *arguments, **options)

    def delete_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        return _all_or_nothing(super().delete_view, request, *arguments, **options)

    def user_change_password(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        return _all_or_nothing(super().user_change_password, request, *arguments, **options)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        # Without it, the new user could not sign in to these pages.
        return {"is_staff": True, **super().get_changeform_initial_data(request)}

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Field | None:
        if db_field.name == "is_staff":
            options["help_text"] = "Lets the user sign in to these pages."
        field = super().formfield_for_dbfield(db_field, request, **options)
        if field and db_field.name == "groups":
            # Django's pop-up cannot add a new group to tick boxes.
            field.widget.can_add_related = False
        return field

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        dates = ("last_login", "date_joined")
        return dates if actor_of(request).is_superuser else (*dates, "is_superuser")

    @admin.display(description="groups")
    def roles(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all())) or NOTHING

    @admin.display(ordering="is_active")
    def state(self, user: User) -> str:
        state = badge("Active", "good") if user.is_active else badge("Deactivated", "off")
        return format_html("{} {}", state, badge("Superuser", "note")) if user.is_superuser else state

    last_sign_in = time_column("last_login", "last sign-in", sortable=True)


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(Audited, WithinOwnRights, ListAdmin[Any], stock.GroupAdmin):
    pass
