"""An upload that waits for its maker to look at what it would do."""

from collections.abc import Mapping
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.crypto import Undecryptable, seal, unseal
from nodepilot.core.errors import Forbidden, Refusal
from nodepilot.core.models import User
from workflows.definition.reading import MOST_DEPTH
from workflows.models import Folder
from workflows.models.import_report import ImportReport
from workflows.portability.bundle import Bundle
from workflows.portability.importing import ImportResult, import_bundle
from workflows.rights import Level, Rights
from workflows.verbs.editing import require_may_add

KEPT_FOR = timedelta(days=1)
MOST_PREVIEWS_EACH = 10


def start_preview(actor: User, bundle: Bundle, folder: Folder | None = None) -> ImportReport:
    folder_id = require_may_add(actor, folder)
    try:
        sealed = seal(bundle.as_json())
    except RecursionError:
        raise Refusal(f"The JSON is nested too deeply; the limit is {MOST_DEPTH} levels.") from None
    previews = ImportReport.objects.filter(is_preview=True)
    surplus = list(previews.filter(created_by=actor).values_list("pk", flat=True)[MOST_PREVIEWS_EACH - 1 :])
    (previews.filter(pk__in=surplus) | previews.filter(created_at__lt=timezone.now() - KEPT_FOR)).delete()
    return ImportReport.objects.create(
        source=bundle.source,
        folder_id=folder_id,
        created_by=actor,
        is_preview=True,
        sealed_upload=sealed,
        workflow_count=len(bundle.items),
    )


def import_preview(
    actor: User, preview: ImportReport, choices: Mapping[int, str], *, dry_run: bool = False
) -> ImportResult:
    """Matches anew each time, so a machine that was added in the meantime is found."""
    if preview.folder is None:
        raise Refusal("The folder has been deleted. Upload the files again.")
    if not preview.sealed_upload:
        raise Refusal("This preview has been imported already.")
    try:
        bundle = Bundle.from_json(unseal(preview.sealed_upload))
    except Undecryptable as error:
        raise Refusal(f"The upload cannot be read. {error} Upload the files again.") from None
    return import_bundle(
        actor, bundle, folder=preview.folder, dry_run=dry_run, choices=choices, preview=preview
    )


def may_delete(rights: Rights, report: ImportReport) -> bool:
    if rights.user is None or report.created_by_id == rights.user.pk:
        return True
    return report.folder_id is not None and rights.level_at(report.folder_id) >= Level.MANAGE


@transaction.atomic
def delete_report(actor: User | None, report: ImportReport) -> None:
    """The imported workflows stay."""
    if not may_delete(Rights(actor), report):
        raise Forbidden("You are not allowed to delete this report.")
    if not report.is_preview:
        audit.record(actor, "import-report.delete", report)
    report.delete()
