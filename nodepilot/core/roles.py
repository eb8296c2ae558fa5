"""The groups that exist out of the box, and the one permission check that every verb uses."""

from typing import Any

from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission

from nodepilot.core.errors import Forbidden
from nodepilot.core.models import User

# Each kind of resource adds its own permissions.
_VIEWER = {"view_workflow", "view_clusterheartbeat"}
_OPERATOR = _VIEWER | {"change_workflow", "run_workflow"}
_ADMIN = _OPERATOR | {
    "view_auditentry",
    "view_apitoken",
    "delete_apitoken",
    "view_failedsignin",
    "delete_failedsignin",
    "manage_workflow",
    "run_on_server",
    "grant_use",
    *(f"{action}_{model}" for action in ("add", "change", "delete", "view") for model in ("group", "user")),
}
ROLES = {"Admin": _ADMIN, "Operator": _OPERATOR, "Viewer": _VIEWER}


def create_roles(**signalled: Any) -> None:
    """Runs after each app's migration, and only ever adds permissions."""
    if signalled:
        # Django's own receiver comes later, which is too late for the last app.
        create_permissions(**signalled)
    for name, codenames in ROLES.items():
        group, _created = Group.objects.get_or_create(name=name)
        group.permissions.add(*Permission.objects.filter(codename__in=codenames))


def role_of(user: User) -> str:
    """The highest role that the user has, for API clients that expect exactly one."""
    names = {"Admin"} if user.is_superuser else set(user.groups.values_list("name", flat=True))
    return next((name for name in ROLES if name in names), "Viewer")


def require(actor: User | None, permission: str, doing: str) -> None:
    """No actor means the command line or the system itself, which may do anything."""
    if actor is not None and not actor.has_perm(permission):
        raise Forbidden(f"You are not allowed to {doing}.")
