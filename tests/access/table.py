"""Who gets through on each route. A route without a row fails test_access.py."""

import json
from dataclasses import dataclass
from uuid import UUID

from tests.access.world import NAME
from tests.support.api import PASSWORD
from tests.support.definitions import chain

OK, SIGN_IN = "ok", "sign in"

# fmt: off
#                anonymous stranger viewer runner editor admin
ANYONE =        (OK,       OK,      OK,    OK,    OK,    OK)
SIGNED_IN =     (SIGN_IN,  OK,      OK,    OK,    OK,    OK)
VIEW =          (SIGN_IN,  404,     OK,    OK,    OK,    OK)
RUN =           (SIGN_IN,  404,     403,   OK,    OK,    OK)
EDIT =          (SIGN_IN,  404,     403,   403,   OK,    OK)
MANAGE =        (SIGN_IN,  404,     403,   403,   403,   OK)
VIEW_ANY =      (SIGN_IN,  403,     OK,    OK,    OK,    OK)
EDIT_ANYWHERE = (SIGN_IN,  403,     403,   403,   OK,    OK)
USE =           (SIGN_IN,  404,     404,   404,   OK,    OK)
USE_ANY =       (SIGN_IN,  403,     403,   403,   OK,    OK)
BEYOND_USE =    (SIGN_IN,  404,     404,   404,   403,   OK)
ADMIN =         (SIGN_IN,  403,     403,   403,   403,   OK)
ADMIN_UNSEEN =  (SIGN_IN,  404,     404,   404,   404,   OK)
SUPERUSER =     (SIGN_IN,  403,     403,   403,   403,   403)
NOWHERE =       (SIGN_IN,  404,     404,   404,   404,   404)
KEY_ONLY =      (SIGN_IN,) * 6
# fmt: on


@dataclass(frozen=True)
class Row:
    """`of` names the world's object whose id fills the route. In `body`, "{name}" is that object's id."""

    method: str
    route: str
    expected: tuple
    of: str = ""
    body: dict | None = None
    locked: bool = False
    """The caller holds the workflow's edit lock."""
    path: str = ""
    """For a route that an id does not fill."""


def rows(prefix, of, *lines):
    """Each line is (method, the rest of the route, expected), optionally with a body and more fields."""
    return [
        Row(method, prefix + rest, expected, of, more[0] if more else None, **(more[1] if more[1:] else {}))
        for method, rest, expected, *more in lines
    ]


LOCKED = {"locked": True}
DEFINITION = json.dumps(chain())

_WORKFLOW = {"name": "New", "definitionJson": DEFINITION}
_MACHINE = {"name": "New", "hostname": "127.0.0.1", "winRmPort": 1, "useSsl": False}
_CREDENTIAL = {"name": "New", "username": "new", "password": "long enough"}
_GLOBAL = {"name": "new", "value": "1", "isSecret": True}


def _api_grants(expected, right):
    return ("GET", "/grants", expected), ("PUT", "/grants", expected, {"user": "other", "right": right})


API = [
    *rows(
        "api/",
        "",
        ("POST", "auth/login", ANYONE, {"username": "stranger", "password": PASSWORD}),
        ("GET", "auth/methods", ANYONE),
        ("POST", "auth/refresh", SIGNED_IN),
        ("POST", "auth/logout", SIGNED_IN),
        ("GET", "auth/me", SIGNED_IN),
        ("GET", "tokens", SIGNED_IN),
        ("POST", "tokens", SIGNED_IN, {"name": "New"}),
        ("GET", "workflows", SIGNED_IN),
        ("POST", "workflows", EDIT_ANYWHERE, _WORKFLOW | {"folderId": "{folder}"}),
        ("GET", "workflows/paged", SIGNED_IN),
        ("GET", "workflows/names", SIGNED_IN),
        (
            "POST",
            "workflows/import",
            EDIT_ANYWHERE,
            chain(),
            {"path": "api/workflows/import?folderId={folder}"},
        ),
        ("GET", "workflows/by-name/<path:name>", VIEW, None, {"path": f"api/workflows/by-name/{NAME}"}),
        (
            "GET",
            "workflows/by-name/<path:name>/contract",
            VIEW,
            None,
            {"path": f"api/workflows/by-name/{NAME}/contract"},
        ),
        ("GET", "folders", SIGNED_IN),
        ("POST", "folders", EDIT_ANYWHERE, {"name": "New", "parentId": "{folder}"}),
        ("GET", "machines", SIGNED_IN),
        ("POST", "machines", ADMIN, _MACHINE),
        ("GET", "credentials", USE_ANY),
        ("POST", "credentials", ADMIN, _CREDENTIAL),
        ("GET", "global-variables", USE_ANY),
        ("POST", "global-variables", ADMIN, _GLOBAL),
        ("GET", "executions", SIGNED_IN),
        ("GET", "activity-catalog", SIGNED_IN),
        ("GET", "schema", SIGNED_IN),
        ("GET", "docs", SIGNED_IN),
    ),
    Row("POST", "api/trigger/<path:workflow>", KEY_ONLY, "workflow"),
    Row("DELETE", "api/tokens/<guid:id>", ADMIN_UNSEEN, "token"),
    *rows(
        "api/workflows/<guid:id>",
        "workflow",
        ("GET", "", VIEW),
        ("PUT", "", EDIT, _WORKFLOW, LOCKED),
        ("DELETE", "", MANAGE, None, {"path": "api/workflows/{workflow}?force=true"}),
        ("POST", "/duplicate", EDIT),
        ("POST", "/lock", EDIT),
        ("POST", "/unlock", EDIT, None, LOCKED),
        ("POST", "/force-unlock", MANAGE),
        ("POST", "/publish", EDIT, _WORKFLOW, LOCKED),
        ("POST", "/enable", EDIT),
        ("POST", "/disable", EDIT),
        ("PUT", "/concurrency-limit", EDIT, {"maxConcurrentExecutions": 1}),
        ("GET", "/versions", VIEW),
        ("GET", "/versions/<int:number>", VIEW),
        ("POST", "/rollback/<int:number>", EDIT, None, LOCKED),
        ("GET", "/contract", VIEW),
        ("PUT", "/folder", MANAGE, {"folderId": "{top}"}),
        ("POST", "/execute", RUN),
        ("POST", "/cancel-all", RUN),
        *_api_grants(MANAGE, "view"),
    ),
    *rows(
        "api/executions/<guid:id>",
        "run",
        ("GET", "", VIEW),
        ("GET", "/steps", VIEW),
        ("POST", "/cancel", RUN),
        ("POST", "/retry", RUN),
        ("GET", "/retry-preview", RUN),
    ),
    *rows(
        "api/folders/<guid:id>",
        "empty_folder",
        ("GET", "", VIEW),
        ("PUT", "", MANAGE, {"name": "New"}),
        ("DELETE", "", MANAGE),
        *_api_grants(MANAGE, "view"),
    ),
    *rows(
        "api/machines/<guid:id>",
        "machine",
        ("GET", "", USE),
        ("PUT", "", BEYOND_USE, _MACHINE),
        ("DELETE", "", BEYOND_USE),
        ("POST", "/test", USE, {"credentialId": "{credential}"}),
        *_api_grants(BEYOND_USE, "use"),
    ),
    *rows(
        "api/credentials/<guid:id>",
        "credential",
        ("GET", "", USE),
        ("PUT", "", BEYOND_USE, _CREDENTIAL),
        ("DELETE", "", BEYOND_USE),
        ("POST", "/release", BEYOND_USE),
        *_api_grants(BEYOND_USE, "use"),
    ),
    *rows(
        "api/global-variables/<guid:id>",
        "variable",
        ("PUT", "", BEYOND_USE, _GLOBAL),
        ("DELETE", "", BEYOND_USE),
        *_api_grants(BEYOND_USE, "use"),
    ),
]

_EDITOR = {"name": "New", "definition": DEFINITION, "on_limit": "queue", "based_on": 2}
_MACHINE_FORM = {"name": "New", "hostname": "127.0.0.1", "port": 1, "authentication": "ntlm"}
_GLOBAL_FORM = {"name": "new", "value": "1", "is_secret": "on"}


def _form(rest, expected, body=None, *more):
    return ("GET", rest, expected, None, *more), ("POST", rest, expected, body, *more)


def _grant(expected, right):
    return "POST", "grant/", expected, {"holder": "user:{other}", "right": right}


def _stock_pages(model, expected, of):
    """Django's own pages. Without an object, an absent one stands in."""
    one = f"admin/{model}/<path:object_id>/"
    return [
        Row("GET", f"admin/{model}/", expected),
        Row("GET", f"admin/{model}/add/", expected),
        *(Row("GET", one + page, expected, of) for page in ("history/", "change/", "delete/")),
        Row("POST", one + "delete/", expected, of, {"post": "yes"}),
        # This only redirects to the change page.
        Row("GET", one, SIGNED_IN, of),
    ]


ADMIN_PAGES = [
    Row("GET", "", ANYONE),
    *rows(
        "admin/",
        "",
        ("GET", "", SIGNED_IN),
        ("GET", "login/", ANYONE),
        ("POST", "logout/", ANYONE),
        ("GET", "password_change/", SIGNED_IN),
        ("GET", "password_change/done/", SIGNED_IN),
        ("GET", "jsi18n/", SIGNED_IN),
        (
            "GET",
            "autocomplete/",
            SUPERUSER,
            None,
            {"path": "admin/autocomplete/?app_label=executions&model_name=execution&field_name=version"},
        ),
        ("GET", "^(?P<app_label>…)/$", VIEW, None, {"path": "admin/workflows/"}),
        ("GET", "(?P<url>.*)$", NOWHERE, None, {"path": "admin/nothing/"}),
        ("GET", "core/auditentry/", ADMIN),
        ("GET", "core/auditentry/export/", ADMIN),
        ("GET", "core/clusterheartbeat/", ADMIN),
        ("GET", "core/failedsignin/", ADMIN),
        ("GET", "core/apitoken/", SIGNED_IN),
        *_form("core/apitoken/add/", SIGNED_IN, {"name": "New", "days": 1}),
        ("GET", "triggers/triggerkey/", ADMIN),
        *_form("triggers/triggerkey/add/", ADMIN, {"name": "New", "workflows": "{workflow}"}),
        ("GET", "executions/execution/", VIEW_ANY),
    ),
    Row("POST", "admin/core/failedsignin/<int:pk>/lift/", ADMIN, "lockout"),
    Row("POST", "admin/core/apitoken/<uuid:pk>/revoke/", ADMIN_UNSEEN, "token"),
    Row("POST", "admin/triggers/triggerkey/<uuid:pk>/revoke/", ADMIN_UNSEEN, "key"),
    Row("GET", "admin/core/user/<id>/password/", ADMIN, "other"),
    *_stock_pages("core/user", ADMIN, "other"),
    *_stock_pages("auth/group", ADMIN, "group"),
    *(
        row
        for name in ("success", "failure", "schedule", "ormq")
        for row in _stock_pages(f"django_q/{name}", SUPERUSER, "")
    ),
    *rows(
        "admin/workflows/",
        "",
        ("GET", "workflow/", VIEW_ANY),
        *_form("workflow/add/", EDIT_ANYWHERE, _EDITOR | {"folder": "{folder}"}),
        ("GET", "workflow/import/", EDIT_ANYWHERE),
        ("GET", "workflow/import/result/", SIGNED_IN),
        ("POST", "workflow/import/enable/", EDIT_ANYWHERE, {"workflow": "{workflow}"}),
        ("GET", "folder/", VIEW_ANY),
        *_form("folder/add/", EDIT_ANYWHERE, {"name": "New", "parent": "{folder}"}),
        ("GET", "machine/", USE_ANY),
        *_form("machine/add/", ADMIN, _MACHINE_FORM),
        ("GET", "credential/", USE_ANY),
        *_form("credential/add/", ADMIN, _CREDENTIAL),
        ("GET", "globalvariable/", USE_ANY),
        *_form("globalvariable/add/", ADMIN, _GLOBAL_FORM),
    ),
    *rows(
        "admin/workflows/workflow/<uuid:pk>/",
        "workflow",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", VIEW),
        *_form("run/", RUN),
        *_form("run-draft/", EDIT, None, LOCKED),
        ("POST", "cancel-all/", RUN),
        ("GET", "history/", VIEW),
        ("GET", "history/<int:number>/", EDIT),
        ("POST", "history/<int:number>/roll-back/", EDIT, {"version": 2}),
        ("POST", "lock/", EDIT),
        *_form("edit/", EDIT, _EDITOR, LOCKED),
        ("POST", "publish/", EDIT, {"version": 2}, LOCKED),
        ("POST", "enable/", EDIT, {"version": 2}),
        ("POST", "disable/", EDIT),
        ("POST", "unlock/", EDIT, None, LOCKED),
        ("POST", "break-lock/", MANAGE, {"holder": str(UUID(int=1))}),
        *_form("move/", MANAGE, {"folder": "{top}"}),
        ("POST", "duplicate/", EDIT),
        *_form("delete/", MANAGE, {"force": "on"}),
        _grant(MANAGE, "view"),
    ),
    *rows(
        "admin/executions/execution/<uuid:pk>/",
        "run",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", VIEW),
        ("GET", "live/", VIEW),
        ("GET", "steps/<int:position>/", VIEW),
        ("POST", "cancel/", RUN),
        *_form("retry/", RUN),
    ),
    *rows(
        "admin/workflows/folder/<uuid:pk>/",
        "empty_folder",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", VIEW),
        *_form("edit/", MANAGE, {"name": "New", "parent": "{top}"}),
        *_form("delete/", MANAGE),
        _grant(MANAGE, "view"),
    ),
    *rows(
        "admin/workflows/machine/<uuid:pk>/",
        "machine",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", USE),
        *_form("edit/", BEYOND_USE, _MACHINE_FORM),
        ("POST", "test/", USE, {"credential": "{credential}"}),
        *_form("delete/", BEYOND_USE),
        _grant(BEYOND_USE, "use"),
    ),
    *rows(
        "admin/workflows/credential/<uuid:pk>/",
        "credential",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", USE),
        *_form("edit/", BEYOND_USE, _CREDENTIAL),
        ("POST", "release/", BEYOND_USE),
        *_form("delete/", BEYOND_USE),
        _grant(BEYOND_USE, "use"),
    ),
    *rows(
        "admin/workflows/globalvariable/<uuid:pk>/",
        "variable",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", USE),
        ("POST", "change/", BEYOND_USE, _GLOBAL_FORM),
        *_form("delete/", BEYOND_USE),
        _grant(BEYOND_USE, "use"),
    ),
]
