"""Starting a run for a call to a webhook."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from executions import verbs
from executions.connectors import signing
from executions.models import Execution
from executions.states import Status
from nodepilot.core.bearer_secrets import digest_of
from nodepilot.core.errors import NotFound, Refusal, Throttled
from nodepilot.core.fields import storable
from triggers.models.webhooks import AcceptedDelivery
from triggers.notes import note_firing, note_refusal
from triggers.types.webhook import proofs
from triggers.types.webhook.call import Call, Refused
from triggers.types.webhook.endpoints import Endpoint, endpoint_of
from triggers.types.webhook.inputs import inputs_of
from triggers.types.webhook.node import GITHUB
from triggers.types.webhook.throttling import count_refusal, refuse_guessing
from workflows.definition.problems import shorten
from workflows.definition.values import Json
from workflows.models import Workflow
from workflows.resources.globals.values import current_redactor

DELIVERIES_REMEMBERED_FOR = timedelta(days=7)
_NO_WEBHOOK = "No webhook takes this call. The workflow's editors see why on the triggers page."


def receive(call: Call) -> Execution | None:
    """None answers GitHub's ping. A caller without the secret gets only `_NO_WEBHOOK`, or is throttled."""
    found = _find(call.workflow)
    if len(found) != 1:
        count_refusal(call.address, found, "Several workflows have this name. Call this one by its id.")
        raise NotFound(_NO_WEBHOOK)
    workflow, endpoint = found[0]
    try:
        return _accept(call, workflow, endpoint)
    except Refused as refusal:
        count_refusal(call.address, found, str(refusal))
        raise NotFound(_NO_WEBHOOK) from None
    except Throttled:
        raise
    except Refusal as refusal:
        note_refusal(workflow, endpoint.node.id, f"From {call.address}: {refusal}")
        raise


def _accept(call: Call, workflow: Workflow, endpoint: Endpoint) -> Execution | None:
    if not workflow.is_enabled:
        raise Refused("The workflow is disabled.")
    config = endpoint.config()
    secret = endpoint.secret(config)
    if secret and signing.is_weak(secret):
        refuse_guessing(call.address, workflow)
    if (path := config.path.strip().strip("/")) and call.path != path:
        # A sender may have put the secret into the address.
        called = current_redactor().including([secret]).mask(call.path)
        raise Refused(f"The path was '{shorten(called)}', not '{shorten(path)}'.")
    if call.method != config.method:
        raise Refused(f"The method was {shorten(call.method, 20)}, not {config.method}.")
    delivery_id = proofs.verify(call, config, secret, timezone.now()) if secret else ""
    if config.signature_mode == GITHUB and call.header(proofs.GITHUB_EVENT_HEADER) == "ping":
        return None
    return _start(workflow, endpoint, inputs_of(call, config, secret, workflow.pk), delivery_id)


def note_unread(name_or_id: str, address: str, reason: str) -> None:
    """For a call that was turned away before its body was read."""
    count_refusal(address, _find(name_or_id), reason)


def forget_old_deliveries() -> None:
    AcceptedDelivery.objects.filter(at__lt=timezone.now() - DELIVERIES_REMEMBERED_FOR).delete()


def _find(name_or_id: str) -> list[tuple[Workflow, Endpoint]]:
    # Disabled ones too, or disabling one would hand its calls to another with a similar name.
    published = Workflow.objects.exclude(published_version=None)
    try:
        meant = [published.find(storable(name_or_id))]
    except NotFound:
        return []
    except Refusal:
        # A namesake without a webhook, in whichever folder, must not cost another its calls.
        meant = list(Workflow.objects.filter(published_version__name__iexact=storable(name_or_id)))
    return [(workflow, endpoint) for workflow in meant if (endpoint := _endpoint(workflow))]


def _endpoint(workflow: Workflow) -> Endpoint | None:
    return endpoint_of(workflow.published_version_id) if workflow.published_version_id else None


@transaction.atomic
def _start(workflow: Workflow, endpoint: Endpoint, inputs: dict[str, Json], delivery_id: str) -> Execution:
    # The id and the run commit together. A second call with this id waits here, in whichever process.
    if delivery_id:
        delivery, is_new = AcceptedDelivery.objects.get_or_create(
            workflow=workflow, digest=digest_of(delivery_id)
        )
        if not is_new:
            raise Refused(f"The delivery '{shorten(delivery_id, 128)}' has been accepted before.")
    run = verbs.start(None, workflow, inputs, triggered_by="webhook", trigger_node=endpoint.node.id)
    if delivery_id and run.status == Status.SKIPPED:
        # Nothing was done, so the sender may deliver it again.
        delivery.delete()
    note_firing(endpoint.node.id, run)
    return run
