"""Stores at least one row of every model. A test fails until a new model has one here."""

import json
import uuid
from datetime import timedelta
from unittest.mock import patch

from axes.models import AccessAttempt, AccessAttemptExpiration, AccessFailureLog, AccessLog
from django.contrib.admin.models import ADDITION, LogEntry
from django.contrib.auth.models import Group, Permission
from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone
from django_q.models import Schedule, Task
from knox.models import AuthToken

from executions import verbs
from executions.activities.contract import Done
from executions.engine.surroundings import Debugging
from executions.masking.family import Family
from executions.models import DriverLease, Event, Execution, HostSlot, OnceKey, SharedInputs, Signal
from executions.models.agents import AgentEvent, AgentRun
from executions.models.capacity import DescendantCount, StepWait
from executions.models.masking import Sweep
from executions.once import keys
from executions.search import index, indexing
from nodepilot.core.api_tokens import create_token
from nodepilot.core.crypto import seal
from nodepilot.core.models import ClusterHeartbeat, SentForm, User
from nodepilot.core.redaction import Redactor
from nodepilot.operations.metrics import totals
from tests.support import alerts
from tests.support.api import PASSWORD, stored_credential, stored_folder, stored_machine, stored_workflow
from tests.support.definitions import chain, envelope, graph, node
from tests.support.engine import set_global
from tests.support.skills import add_skill
from tests.support.waiting_runs import SECRET, leave_runs_waiting
from triggers.external.verbs import create_key
from triggers.models import CallWindow, IdempotentCall
from triggers.models.sources import Firing, SkippedWindow, TriggerSource, WatcherLease
from triggers.models.webhooks import AcceptedDelivery
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.models.mcp_server import McpServer, ToolApproval
from workflows.models.model_profile import ModelProfile
from workflows.models.scenario import SavedScenario
from workflows.portability.bundle import Bundle, read_file
from workflows.portability.importing import import_workflows
from workflows.portability.previewing import start_preview
from workflows.resources.calendars.verbs import save_calendar
from workflows.resources.connections.verbs import save_connection
from workflows.resources.mcp_servers.verbs import save_server
from workflows.resources.model_profiles.verbs import save_profile
from workflows.verbs.grants import grant


def store_everything(folder):
    """Nothing in it contacts anything: hosts are under .invalid, and the schedule is for a leap day."""
    body = graph([node("wait", "delay", {"seconds": "{{manual.item}}"})])
    ended = leave_runs_waiting(Inline={"inline": body})
    admin = User.objects.create_superuser("admin", password=PASSWORD)
    nightly = stored_workflow(
        "Nächtlich ✓",
        chain(node("clock", "scheduleTrigger", {"cronExpression": "0 3 29 2 *"}), node("tell")),
        folder=stored_folder(),
    )
    _people(admin, nightly)
    _resources(admin, ended.workflow, folder)
    _history(admin, ended, nightly)
    _trigger_history(admin, ended)
    _process_state(admin, ended.workflow)


def _people(admin, workflow):
    colleague = User.objects.create_user("colleague", password=PASSWORD, is_staff=True)
    team = Group.objects.create(name="Team")
    colleague.groups.add(team)
    colleague.user_permissions.add(Permission.objects.get(codename="view_machine"))
    grant(None, workflow, colleague, "run")
    grant(None, workflow.folder, team, "view")
    create_token(colleague, "Script")
    LogEntry.objects.log_actions(admin.pk, [team], ADDITION)
    visitor = {"username": "visitor", "ip_address": "127.0.0.2"}
    attempt = AccessAttempt.objects.create(failures_since_start=1, **visitor)
    AccessAttemptExpiration.objects.create(access_attempt=attempt, expires_at=timezone.now())
    AccessFailureLog.objects.create(**visitor)
    AccessLog.objects.create(**visitor)


def _resources(admin, workflow, folder):
    credential = stored_credential(password=SECRET)
    credential.machines.add(stored_machine(default_credential=credential))
    set_global("region", "south")
    set_global("region", "north")
    save_calendar(None, Calendar(name="Office", country="AT", own_dates={"2030-12-24": "Closed"}))
    save_connection(None, Connection(name="Stock", host="db.invalid", database="stock", username="u"), SECRET)
    save_profile(
        None, ModelProfile(name="Model", base_url="https://ai.invalid/v1", model="m", temperature=0.1), SECRET
    )
    server = McpServer(name="Tools", transport="streamableHttp", endpoint="https://mcp.invalid/mcp")
    save_server(None, server, {"Authorization": SECRET})
    ToolApproval.objects.create(
        server=server, tool_name="look", server_updated_at=server.updated_at, contract_sha256="0" * 64
    )
    add_skill()
    SavedScenario.objects.create(workflow=workflow, name="Usual", text="name: Usual\n")
    file = folder / "export.json"
    file.write_text(json.dumps(envelope(Imported=chain())))
    import_workflows(admin, read_file(file))
    start_preview(admin, Bundle(items=read_file(file), source=file.name))


def _history(admin, ended, nightly):
    journal = AgentRun.objects.create(execution=ended, position=1, node_id="before", status="Succeeded")
    AgentEvent.objects.create(run=journal, sequence=1, kind="answer", content="Line\nbreak, \0 and 😀")
    result = keys.sealed_result(Done("sent"), Redactor([]))
    OnceKey.objects.create(
        workflow=ended.workflow,
        digest="1" * 64,
        node_id="before",
        key="k",
        state="done",
        sealed_result=result,
    )
    Family(ended.pk).store(ended.pk, [SECRET])
    Sweep.objects.create(sealed_global=seal({"name": "gone", "values": [SECRET], "under_way": []}))
    alerts.make_rule(nightly, by=admin, runs=1, url="https://chat.invalid/hook", secret=SECRET * 2)
    alerts.ended(
        nightly,
        "failed",
        sealed_debugging=Debugging().sealed(),
        sealed_inputs=seal({"value": {}, "secrets": []}),
    )
    alerts.events()
    totals.begin()
    totals.keep_up()
    with patch.object(index, "BATCH_RUNS", 1):
        indexing.add_batch()


def _trigger_history(admin, ended):
    now, source = timezone.now(), TriggerSource.objects.get()
    SkippedWindow.objects.create(source=source, start=now - timedelta(hours=1), end=now, count=2)
    Firing.objects.create(source=source, key="2" * 64, seen_by=uuid.uuid4(), seen_at=now)
    AcceptedDelivery.objects.create(workflow=source.workflow, digest="delivery")
    key, _ = create_key(admin, "Monitor", [ended.workflow])
    IdempotentCall.objects.create(key=key, digest="call", execution=ended)
    CallWindow.objects.create(address="::1", refusals={"webhook calls": 1}, refused_since=now)


def _process_state(admin, workflow):
    """As a worker leaves it that is killed just after it took a run, whose cancel it never reads."""
    now = timezone.now()
    lease = DriverLease.objects.create(cluster="default", pid=1, expires_at=now)
    HostSlot.objects.create(id=uuid.uuid4(), host="web.invalid", number=1, lease=lease)
    taken = verbs.start(admin, workflow)
    Execution.objects.filter(pk=taken.pk).update(
        owner=lease, epoch=1, status="Running", admitted_at=now, wake_at=None
    )
    Event.objects.create(
        execution=taken, name="answer", state="delivered", sealed_payload=seal({"value": 1, "secrets": []})
    )
    shared = SharedInputs.objects.create(
        id=uuid.uuid4(),
        inputs_json='{"a":"***"}',
        sealed_inputs=seal({"value": {"a": 1}, "secrets": []}),
        stored_at=now,
    )
    Execution.objects.filter(pk=taken.pk).update(inputs_json='{"item":1}', shared_inputs=shared)
    StepWait.objects.create(execution=taken, epoch=1, position=0, things="PowerShell hosts", since=now)
    DescendantCount.objects.create(first_run=taken, runs=100)
    Signal.objects.create(execution=taken, kind="cancel", message="Cancelled by admin.")
    ClusterHeartbeat.objects.create(
        id=uuid.uuid4(), name="default", host="worker.invalid", pid=1, seen_at=now
    )
    WatcherLease.objects.create(cluster="default", host="worker.invalid", is_leader=True, expires_at=now)
    Schedule.objects.create(
        func="executions.cluster.tasks.housekeeping", cluster="default", schedule_type="I", minutes=1
    )
    Task.objects.create(id="3" * 32, name="task", func="f", started=now, stopped=now, result="Not needed.")
    AuthToken.objects.create(admin)
    SessionStore().create()
    SentForm.objects.create(digest="4" * 64, location="/admin/")
