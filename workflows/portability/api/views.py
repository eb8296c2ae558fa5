"""The routes that export and import workflows, and that read and repair import reports."""

import io
import tempfile
import uuid
from collections.abc import Sequence
from typing import Any

from django.db.models import F, QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import invalid, read_bytes, read_chunks
from nodepilot.core.api.pages import page_of
from nodepilot.core.errors import NotFound
from workflows.api.access import folder_to_add_to, require_edits_some_folder, rights_of, visible_workflow
from workflows.definition.slots import as_guid
from workflows.models.import_report import ImportReport
from workflows.portability.accepting import accept
from workflows.portability.api import shapes
from workflows.portability.bundle import MOST_FILE_BYTES, Bundle, read_bundle
from workflows.portability.exporting import export_workflows
from workflows.portability.formats import read_scorch
from workflows.portability.importing import import_bundle
from workflows.portability.previewing import delete_report
from workflows.portability.record import REMOVE
from workflows.portability.repairing import Repair, repair
from workflows.portability.reporting import read_report, visible_reports
from workflows.portability.scorch.elements import MOST_EXPORT_BYTES


class ExportOne(APIView):
    @extend_schema(
        summary="Export a workflow", parameters=[shapes.ExportQuery], responses=shapes.ExportSerializer
    )
    def get(self, request: Request, id: uuid.UUID) -> HttpResponse:
        workflow, query = visible_workflow(request, id), shapes.ExportQuery.from_query(request)
        return export_workflows(caller(request), workflow, with_called=query["withCalled"]).as_download()


class ExportSeveral(APIView):
    @extend_schema(
        summary="Export several or all workflows",
        parameters=[shapes.BulkExportQuery],
        responses=shapes.ExportSerializer,
    )
    def get(self, request: Request) -> HttpResponse:
        query = shapes.BulkExportQuery.from_query(request)
        chosen = []
        for text in dict.fromkeys(query["ids"].split(",")) if query["ids"] else ():
            if not (guid := as_guid(text)):
                raise invalid("ids", "Must be workflow ids, with commas between.")
            chosen.append(visible_workflow(request, uuid.UUID(guid)))
        return export_workflows(
            caller(request), chosen or None, with_called=query["withCalled"]
        ).as_download()


class Import(APIView):
    @extend_schema(
        summary="Import an export file or a bare definition",
        parameters=[shapes.PreviewableImportQuery],
        request=OpenApiTypes.OBJECT,
        responses=shapes.ReportedImportSerializer,
    )
    def post(self, request: Request) -> Response:
        require_edits_some_folder(request, "add workflows")
        query = shapes.PreviewableImportQuery.from_query(request)
        folder = folder_to_add_to(request, query["folderId"])
        items = read_bundle(io.BytesIO(read_bytes(request, MOST_FILE_BYTES)), query["name"])
        result = import_bundle(caller(request), Bundle(items, "API"), folder=folder, dry_run=query["dryRun"])
        return Response(result.as_json())


class ImportScorch(APIView):
    @extend_schema(
        summary="Import a System Center Orchestrator export",
        parameters=[shapes.ScorchImportQuery],
        request={"application/xml": OpenApiTypes.BINARY},
        responses=shapes.ReportedImportSerializer,
    )
    def post(self, request: Request) -> Response:
        require_edits_some_folder(request, "add workflows")
        query = shapes.ScorchImportQuery.from_query(request)
        folder = folder_to_add_to(request, query["folderId"])
        with tempfile.TemporaryFile() as body:
            body.writelines(read_chunks(request, MOST_EXPORT_BYTES))
            bundle = read_scorch([("", body)], "API (SCOrch)")
        return Response(
            import_bundle(caller(request), bundle, folder=folder, dry_run=query["dryRun"]).as_json()
        )


class Reports(APIView):
    @extend_schema(
        summary="List import reports",
        parameters=[shapes.ReportPageQuery],
        responses=shapes.ImportReportPageSerializer,
    )
    def get(self, request: Request) -> Response:
        query = shapes.ReportPageQuery.from_query(request)
        reports = _reports(request).filter(source__icontains=query["search"])

        def show(ids: Sequence[uuid.UUID]) -> list[dict[str, Any]]:
            found, shown = reports.in_bulk(ids), shapes.ImportReportRowSerializer()
            return [shown.to_representation(found[pk]) for pk in ids if pk in found]

        return Response(page_of(reports, query, F("created_at"), show))


class ReportDetail(APIView):
    @extend_schema(summary="Read an import report", responses=shapes.ImportReportSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(read_report(rights_of(request), _report(request, id)).as_json())

    @extend_schema(summary="Delete an import report; its workflows stay", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_report(caller(request), _report(request, id))
        return Response(status=204)


class ReportDependency(APIView):
    @extend_schema(
        summary="Choose a dependency's target, in every node that uses it",
        request=shapes.TargetBody,
        responses=shapes.RepairSerializer,
    )
    def put(self, request: Request, id: uuid.UUID, number: int) -> Response:
        stored = _report(request, id)
        return _repair(request, stored, {number: str(shapes.TargetBody.from_body(request)["targetId"])})

    @extend_schema(
        summary="Take a skill out of every agent that uses it", responses={200: shapes.RepairSerializer}
    )
    def delete(self, request: Request, id: uuid.UUID, number: int) -> Response:
        return _repair(request, _report(request, id), {number: REMOVE})


class AcceptFindings(APIView):
    @extend_schema(
        summary="Accept findings, so that they no longer block publishing",
        request=shapes.AcceptBody,
        responses=shapes.RepairSerializer,
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        stored = _report(request, id)
        return _changed(
            request, stored, accept(caller(request), stored, shapes.AcceptBody.from_body(request)["findings"])
        )


def _reports(request: Request) -> QuerySet[ImportReport]:
    return visible_reports(rights_of(request)).filter(is_preview=False)


def _report(request: Request, report_id: uuid.UUID) -> ImportReport:
    if stored := _reports(request).filter(pk=report_id).first():
        return stored
    raise NotFound(f"There is no import report {report_id}.")


def _repair(request: Request, stored: ImportReport, choices: dict[int, str]) -> Response:
    return _changed(request, stored, repair(caller(request), stored, choices))


def _changed(request: Request, stored: ImportReport, done: Repair) -> Response:
    return Response(
        {
            "repaired": [workflow.pk for workflow in done.changed],
            "errors": list(map(str, done.refusals)),
            "report": read_report(rights_of(request), stored).as_json(),
        }
    )
