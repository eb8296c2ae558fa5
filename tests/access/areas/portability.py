import io
import json
import uuid

from tests.access.table import ADMIN_UNSEEN, EDIT, EDIT_ANYWHERE, MANAGE, OK, SIGNED_IN, USE, Row, rows
from tests.access.world import CONFIG, NAME
from tests.support.definitions import chain, node
from workflows.definition.findings import KEY, Finding
from workflows.portability.bundle import Bundle, read_bundle
from workflows.portability.importing import import_bundle
from workflows.portability.previewing import start_preview

# Whoever may not edit the report's folder is not told that it exists.
DELETE_REPORT = (*USE[:4], MANAGE[4], MANAGE[5])
FINDING = {"code": "loop", "message": CONFIG}

API = [
    Row("GET", "api/workflows/export", EDIT_ANYWHERE),
    Row("GET", "api/workflows/<guid:id>/export", EDIT, "workflow"),
    Row(
        "POST",
        "api/workflows/import-scorch",
        # A row's body is JSON, so whoever is let through is told that it is no export.
        tuple(400 if each == OK else each for each in EDIT_ANYWHERE),
        path="api/workflows/import-scorch?folderId={folder}",
    ),
    Row("GET", "api/import-reports", SIGNED_IN),
    *rows(
        "api/import-reports/<guid:id>",
        "import_report",
        ("GET", "", USE),
        ("DELETE", "", DELETE_REPORT),
        ("POST", "/accept", USE, {"findings": ["{imported}." + Finding(FINDING, node="ask").key]}),
        ("PUT", "/dependencies/<int:number>", USE, {"targetId": "{machine}"}),
    ),
    Row(
        "DELETE",
        "api/import-reports/<guid:id>/dependencies/<int:number>",
        USE,
        path="api/import-reports/{import_report}/dependencies/2",
    ),
]
ADMIN_PAGES = [
    Row("GET", "admin/workflows/workflow/<uuid:pk>/export/", EDIT, "workflow"),
    Row("GET", "admin/workflows/workflow/export/", EDIT_ANYWHERE),
    Row("POST", "admin/workflows/workflow/export/", EDIT_ANYWHERE),
    Row("GET", "admin/workflows/importreport/", EDIT_ANYWHERE),
    *rows(
        "admin/workflows/importreport/<uuid:pk>/",
        "import_report",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", USE),
        ("POST", "change/", USE, {"repair": "", "dependency-1": "{machine}"}),
        ("POST", "delete/", DELETE_REPORT),
    ),
    *rows(
        "admin/workflows/importreport/<uuid:pk>/",
        "import_preview",
        ("GET", "change/", ADMIN_UNSEEN),
        ("POST", "change/", ADMIN_UNSEEN, {"confirm": ""}),
    ),
]


def populate(world):
    config = {"task": CONFIG, "agent": {"skillIds": [str(uuid.uuid4())]}, KEY: {"findings": [FINDING]}}
    definition = chain(node("ask", "aiAgent", config, targetMachineId=str(uuid.uuid4())))
    bundle = Bundle(read_bundle(io.BytesIO(json.dumps(definition).encode()), f"{NAME}-import"), NAME)
    result = import_bundle(None, bundle, folder=world.folder)
    world.import_report, world.imported = result.report.stored, result.imported[0].workflow
    world.import_preview = start_preview(world.users["admin"], bundle, world.folder)
