"""The routes that export and import workflows, and that read and repair import reports."""

import io
import tempfile
import uuid

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.inputs import invalid, read_bytes, read_chunks
from nodepilot.core.api.pages import PageQuery
from nodepilot.core.api.views import ViewSet, describe, route
from workflows.api.access import (
    RightsViewSet,
    folder_to_add_to,
    require_edits_some_folder,
    visible_workflow,
)
from workflows.definition.slots import as_guid
from workflows.models import Workflow
from workflows.models.import_report import ImportReport
from workflows.portability.api import shapes
from workflows.portability.bundle import MOST_FILE_BYTES, Bundle, read_bundle
from workflows.portability.exporting import export_workflows
from workflows.portability.formats import read_scorch
from workflows.portability.importing import import_bundle
from workflows.portability.previewing import delete_report
from workflows.portability.record import REMOVE
from workflows.portability.repairing import Repair, accept, repair
from workflows.portability.reporting import read_report, visible_reports
from workflows.portability.scorch.elements import MOST_EXPORT_BYTES


class Transfers(ViewSet[Workflow]):
    @route("GET {id}/export", "Export a workflow", shapes.ExportSerializer, query=shapes.ExportQuery)
    def export_one(self, request: Request, id: uuid.UUID) -> HttpResponse:
        workflow, query = visible_workflow(request, id), shapes.ExportQuery.from_query(request)
        return export_workflows(self.user, workflow, with_called=query["withCalled"]).as_download()

    @route(
        "GET export", "Export several or all workflows", shapes.ExportSerializer, query=shapes.BulkExportQuery
    )
    def export_several(self, request: Request) -> HttpResponse:
        query = shapes.BulkExportQuery.from_query(request)
        chosen = []
        for text in dict.fromkeys(query["ids"].split(",")) if query["ids"] else ():
            if not (guid := as_guid(text)):
                raise invalid("ids", "Must be workflow ids, with commas between.")
            chosen.append(visible_workflow(request, uuid.UUID(guid)))
        return export_workflows(self.user, chosen or None, with_called=query["withCalled"]).as_download()

    @route(
        "POST import",
        "Import an export file or a bare definition",
        shapes.ReportedImportSerializer,
        query=shapes.ImportQuery,
        body=OpenApiTypes.OBJECT,
    )
    def import_file(self, request: Request) -> Response:
        require_edits_some_folder(request, "add workflows")
        query = shapes.ImportQuery.from_query(request)
        folder = folder_to_add_to(request, query["folderId"])
        items = read_bundle(io.BytesIO(read_bytes(request, MOST_FILE_BYTES)), query["name"])
        result = import_bundle(self.user, Bundle(items, "API"), folder=folder, dry_run=query["dryRun"])
        return Response(result.as_json())

    @route(
        "POST import-scorch",
        "Import a System Center Orchestrator export",
        shapes.ReportedImportSerializer,
        query=shapes.ScorchImportQuery,
        body={"application/xml": OpenApiTypes.BINARY},
    )
    def import_scorch(self, request: Request) -> Response:
        require_edits_some_folder(request, "add workflows")
        query = shapes.ScorchImportQuery.from_query(request)
        folder = folder_to_add_to(request, query["folderId"])
        with tempfile.TemporaryFile() as body:
            body.writelines(read_chunks(request, MOST_EXPORT_BYTES))
            bundle = read_scorch([("", body)], "API (SCOrch)")
        return Response(import_bundle(self.user, bundle, folder=folder, dry_run=query["dryRun"]).as_json())


class Reports(RightsViewSet[ImportReport]):
    serializer_class = shapes.ImportReportRowSerializer

    def get_queryset(self) -> QuerySet[ImportReport]:
        return visible_reports(self.rights).filter(is_preview=False)

    @describe("List import reports", shapes.ImportReportPageSerializer, query=PageQuery)
    def list(self, request: Request) -> Response:
        query = PageQuery.from_query(request)
        return self.page(self.get_queryset().filter(source__icontains=query["search"]), query, "created_at")

    @describe("Read an import report", shapes.ImportReportSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return Response(read_report(self.rights, self.get_object()).as_json())

    @describe("Delete an import report; its workflows stay")
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        delete_report(self.user, self.get_object())

    @route(
        "PUT {id}/dependencies/<int:number>",
        "Choose a dependency's target, in every node that uses it",
        shapes.RepairSerializer,
        body=shapes.TargetBody,
    )
    def choose_target(self, request: Request, id: uuid.UUID, number: int) -> Response:
        stored = self.get_object()
        target = str(shapes.TargetBody.from_body(request)["targetId"])
        return self._changed(stored, repair(self.user, stored, {number: target}))

    @choose_target.mapping.delete  # type: ignore[attr-defined, untyped-decorator]
    @describe("Take a skill out of every agent that uses it", shapes.RepairSerializer)
    def remove_skill(self, request: Request, id: uuid.UUID, number: int) -> Response:
        stored = self.get_object()
        return self._changed(stored, repair(self.user, stored, {number: REMOVE}))

    @route(
        "POST {id}/accept",
        "Accept findings, so that they no longer block publishing",
        shapes.RepairSerializer,
        body=shapes.AcceptBody,
    )
    def accept_findings(self, request: Request, id: uuid.UUID) -> Response:
        stored, findings = self.get_object(), shapes.AcceptBody.from_body(request)["findings"]
        return self._changed(stored, accept(self.user, stored, findings))

    def _changed(self, stored: ImportReport, done: Repair) -> Response:
        return Response(
            {
                "repaired": [workflow.pk for workflow in done.changed],
                "errors": list(map(str, done.refusals)),
                "report": read_report(self.rights, stored).as_json(),
            }
        )
