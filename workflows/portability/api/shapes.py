"""What the export and import routes accept and answer. The answers are built in workflows.portability."""

from rest_framework import serializers

from nodepilot.core.api.fields import AnyJson, Choice, Guid, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.pages import PageSerializer
from workflows.api.inputs import FolderQuery
from workflows.api.representations import WorkflowNameSerializer
from workflows.definition.picks import KINDS_BY_ID
from workflows.models.import_report import ImportReport
from workflows.portability.record import GlobalState, State

_MASK = "`{path, node, edge, field, lines}`"


def _texts(help_text: str | None = None) -> serializers.ListField:
    return serializers.ListField(child=Text(), help_text=help_text)


class ExportQuery(Input):
    withCalled = serializers.BooleanField(default=False, help_text="Also the workflows that are called.")


class BulkExportQuery(ExportQuery):
    ids = Text(default="", help_text="Workflow ids, with commas between. Default: all that you may edit.")


class ScorchImportQuery(FolderQuery):
    dryRun = serializers.BooleanField(default=False, help_text="Only say what would happen.")


class ImportQuery(ScorchImportQuery):
    name = Text(default="Imported workflow")


class TargetBody(Input):
    targetId = Guid()


class AcceptBody(Input):
    findings = serializers.ListField(child=Text(), min_length=1, help_text="Their ids in the report.")


class ExportedWorkflowSerializer(serializers.Serializer[None]):
    name = Text()
    description = Text(required=False)
    sourceId = serializers.UUIDField()
    isEnabled = serializers.BooleanField()
    maxConcurrentExecutions = serializers.IntegerField(required=False)
    onLimit = Text(required=False)
    dependencies = serializers.ListField(
        child=AnyJson(), help_text="`{kind, sourceId, name, identity, version, sha256}`"
    )
    masked = serializers.ListField(child=AnyJson(), required=False, help_text=_MASK)
    definition = AnyJson()


class ExportSerializer(serializers.Serializer[None]):
    """It has either `workflow` or `workflows`."""

    schema = Text()
    exportVersion = serializers.IntegerField()
    exportedAt = Time()
    notes = serializers.ListField(child=Text(), required=False, help_text="What was left out, and why.")
    workflow = ExportedWorkflowSerializer(required=False)
    workflows = ExportedWorkflowSerializer(many=True, required=False)


class ImportFindingSerializer(serializers.Serializer[None]):
    id = Text()
    code = Text()
    node = Text()
    edge = Text()
    label = Text()  # type: ignore[assignment]
    message = Text()
    subject = Text(help_text="Such as the missing activity type, or the global's name.")
    accepted = Text(help_text="By whom. Empty while it blocks publishing.")


class MissingTypeSerializer(serializers.Serializer[None]):
    name = Text()
    activities = serializers.IntegerField()
    workflows = serializers.IntegerField()
    callers = serializers.IntegerField(help_text="Other workflows that call those, directly or not.")


class ImportedGlobalSerializer(serializers.Serializer[None]):
    name = Text()
    originalName = Text()
    state = Choice(GlobalState)


class ReportedWorkflowSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField(allow_null=True)
    name = Text()
    originalName = Text(allow_null=True)
    state = Choice(["ready", "waiting", "blocked", "skipped"])
    errors = _texts("Why it was skipped, or what blocks publishing.")  # type: ignore[assignment]
    waitsFor = _texts("What a run would lack: a global, a resource, or a workflow that is ready.")
    warnings = _texts()
    masked = serializers.ListField(child=AnyJson(), help_text=_MASK)
    customNodes = serializers.ListField(child=AnyJson(), help_text="`{node, type}`")
    folder = Text(allow_null=True, help_text="Its path at the import, if the file chose it.")
    findings = ImportFindingSerializer(many=True)


class DependencyTargetSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField()
    name = Text()
    detail = Text()


class DependencyUseSerializer(serializers.Serializer[None]):
    workflowId = serializers.UUIDField()
    node = Text()
    label = Text()  # type: ignore[assignment]
    field = Text()
    path = Text()
    isOpen = serializers.BooleanField(help_text="It holds the placeholder.")


class DependencySerializer(serializers.Serializer[None]):
    number = serializers.IntegerField()
    kind = Choice(KINDS_BY_ID)
    sourceId = serializers.UUIDField()
    name = Text(required=False)
    identity = Text(required=False)
    version = Text(required=False)
    sha256 = Text(required=False)
    state = Choice(State)
    reason = Text()
    target = DependencyTargetSerializer(allow_null=True)
    candidates = DependencyTargetSerializer(many=True)
    uses = DependencyUseSerializer(many=True)


class ImportReportSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField(allow_null=True, help_text="Null for a dry run.")
    summary = serializers.DictField(child=serializers.IntegerField())
    notes = _texts()
    workflows = ReportedWorkflowSerializer(many=True)
    dependencies = DependencySerializer(many=True)
    missingTypes = MissingTypeSerializer(many=True)
    globals = ImportedGlobalSerializer(many=True)


class ImportedWorkflowSerializer(WorkflowNameSerializer):
    originalName = TextOrNull(help_text="Only if that name was taken.")


class ReportedImportSerializer(serializers.Serializer[None]):
    created = serializers.IntegerField()
    workflows = ImportedWorkflowSerializer(many=True)
    errors = _texts()  # type: ignore[assignment]
    warnings = _texts()
    report = ImportReportSerializer()


class RepairSerializer(serializers.Serializer[None]):
    repaired = serializers.ListField(child=serializers.UUIDField(), help_text="Each got a new version.")
    errors = _texts("The workflows that could not be changed.")  # type: ignore[assignment]
    report = ImportReportSerializer()


class ImportReportRowSerializer(serializers.Serializer[ImportReport]):
    id = serializers.UUIDField()
    source = Text()  # type: ignore[assignment]
    createdAt = Time(source="created_at")
    createdBy = TextOrNull(source="created_by.username")
    workflowCount = serializers.IntegerField(source="workflow_count")


class ImportReportPageSerializer(PageSerializer):
    items = ImportReportRowSerializer(many=True)
