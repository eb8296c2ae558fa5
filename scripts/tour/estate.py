"""Fills the installation as a small team would have after some weeks."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from django.contrib.auth.models import Group
from django.db.models import Model
from django.utils import timezone
from django_q.models import Schedule, Task
from django_q.tasks import async_task

from executions import verbs
from executions.models import Execution, OnceKey
from executions.models.alerts import AlertDelivery
from nodepilot.core.api_tokens import create_token
from nodepilot.core.models import User
from tests.support import alerts, mcp_server
from tests.support.agents import answers, delegates, speaking
from tests.support.api import stored_credential, stored_folder, stored_machine, stored_run
from tests.support.engine import set_global, wait_until
from tests.support.installation import PASSWORD
from tests.support.machines import register
from tests.support.model_server import ModelServer, calls
from tests.support.skills import add_skill
from tests.support.wsman import WsManServer
from tour import definitions
from triggers.external.verbs import create_key
from triggers.models.sources import SkippedWindow, TriggerSource
from workflows.models import Credential, Folder, Machine, Workflow
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.models.scenario import SavedScenario
from workflows.portability.formats import read_files
from workflows.portability.importing import import_bundle
from workflows.resources.calendars.verbs import save_calendar
from workflows.resources.connections.verbs import save_connection
from workflows.verbs.editing import Draft, create
from workflows.verbs.grants import grant
from workflows.verbs.locking import lock
from workflows.verbs.publishing import disable, publish


@dataclass
class Estate:
    colleague: User
    scenario: SavedScenario
    workflows: dict[str, Workflow]
    runs: dict[str, Execution]
    examples: dict[type[Model], Model]
    """The row to show of a model, where not any will do."""


def populate(stack: ExitStack) -> Estate:
    admin = User.objects.get(username="admin")
    folder = stored_folder("Operations")
    stored_folder("Databases", folder)
    colleague = _people(admin, folder)
    machine = _resources(stack)
    workflows = _workflows(admin, colleague, folder, _ai(stack))
    create_key(admin, "Monitoring", [workflows["disk"], workflows["sync"]])
    grant(admin, workflows["disk"], colleague, "run")
    runs = _runs(admin, workflows)
    _past(workflows)
    _task_queue()
    OnceKey.objects.create(
        workflow=workflows["sync"], digest="1" * 64, node_id="claim", key="batch-1041", state="unknown"
    )
    file = io.BytesIO(json.dumps(definitions.export_with_gaps()).encode())
    import_bundle(admin, read_files([("print-servers.json", file)]))
    text = {
        "name": "The script fails",
        "results": {"measure": {"error": "No drive"}},
        "expect": {"outcome": "failed"},
    }
    scenario = SavedScenario.objects.create(
        workflow=workflows["disk"], name=str(text["name"]), text=json.dumps(text, indent=2)
    )
    examples = [
        workflows["disk"],
        runs["succeeded"],
        colleague,
        folder,
        machine,
        Credential.objects.filter(held_at=None).earliest("name"),
        workflows["minutely"].trigger_sources.get(),
    ]
    return Estate(colleague, scenario, workflows, runs, {type(each): each for each in examples})


def _people(admin: User, folder: Folder) -> User:
    for role in ("Viewer", "Operator"):
        user = User.objects.create_user(role.lower(), f"{role.lower()}@example.test", PASSWORD, is_staff=True)
        user.groups.add(Group.objects.get(name=role))
    grant(admin, folder, Group.objects.create(name="Service desk"), "view")
    create_token(admin, "Deployment script")
    return user


def _resources(stack: ExitStack) -> Machine:
    """Only the machine that is returned exists."""
    held = stored_credential("Old backup account", domain="CORP")
    Credential.objects.filter(pk=held.pk).update(held_at=timezone.now())
    stored_machine("sql-01", default_credential=held, tags="database, production", use_tls=True, port=5986)
    set_global("region", "north")
    set_global("crmToken", "not a real token", secret=True)
    save_calendar(None, Calendar(name="Office", country="AT", own_dates={"2030-12-24": "Closed"}))
    save_connection(
        None, Connection(name="Warehouse", host="db.invalid", database="stock", username="reader"), PASSWORD
    )
    machine: Machine = register(stack.enter_context(WsManServer()), name="web-01", tags="web, production")
    return machine


def _ai(stack: ExitStack) -> Path:
    """Returns the folder that the agents may read."""
    logs = Path(stack.enter_context(TemporaryDirectory(prefix="logs-")))
    (logs / "backup.log").write_text("02:00 Backup started\n02:14 Write failed: no space left on E:\n")
    model = stack.enter_context(ModelServer())
    model.activate(name="Local model")
    model.when(speaking("boss"), delegates("analyst"), "The backup failed at 02:14 because E: is full.")
    reads = [calls("files_read", path=str(path)) for path in (logs / "backup.log", logs.parent / "other.log")]
    model.when(speaking("analyst"), *reads, answers("The log says that E: has no space left."))
    model.script("Ready.")
    add_skill(files={"references/usual-causes.md": "Old logs."})
    server = mcp_server.register_http(stack.enter_context(mcp_server.serving_http()).url)
    # It needs an event loop, and Playwright has this thread's.
    with ThreadPoolExecutor() as other_thread:
        other_thread.submit(mcp_server.approve, server, "lookup").result()
    return logs


def _workflows(admin: User, colleague: User, folder: Folder, logs: Path) -> dict[str, Workflow]:
    started_by = definitions.started_by
    drafts = {
        "disk": Draft("Disk clean-up", definitions.disk_clean_up("temp"), "Frees space on the build server."),
        "sync": Draft("Sync orders to the warehouse", definitions.order_sync()),
        "patch": Draft("Patch window", definitions.patch_window()),
        "agents": Draft("Investigate failed backups", definitions.investigation(logs)),
        "minutely": Draft(
            "Heartbeat", started_by("scheduleTrigger", "Every minute", cronExpression="* * * * *")
        ),
        "inbox": Draft(
            "Read invoices", started_by("fileWatcherTrigger", "New invoice", directory=str(logs / "gone"))
        ),
        "hook": Draft(
            "Ticket opened", started_by("webhookTrigger", "Service desk", path="tickets", secret=PASSWORD * 3)
        ),
    }
    made = {key: create(admin, draft, folder=folder) for key, draft in drafts.items()}
    for each in made.values():
        publish(admin, each)
    disable(admin, made["hook"])
    lock(colleague, made["sync"])
    lock(admin, made["disk"])
    disk = drafts["disk"]
    publish(
        admin,
        made["disk"],
        Draft(disk.name, definitions.disk_clean_up(), disk.description, "Clear the logs too"),
    )
    lock(admin, made["disk"])
    made["empty"] = create(admin, Draft("New workflow", {"nodes": [], "edges": []}))
    made["types"] = create(admin, Draft("Every type of step", definitions.every_type()))
    return made


def _runs(admin: User, workflows: dict[str, Workflow]) -> dict[str, Execution]:
    alerts.make_rule(workflows["sync"], by=admin, runs=1, name="Orders do not arrive")
    runs = {
        "succeeded": verbs.start(admin, workflows["disk"]),
        "failed": verbs.start(admin, workflows["sync"]),
        "agents": verbs.start(admin, workflows["agents"]),
        "running": verbs.start(admin, workflows["patch"]),
        "paused": verbs.start(admin, workflows["patch"], debug=True),
    }
    wait_until(lambda: Execution.objects.live().filter(pk__in=[run.pk for run in runs.values()]).count() == 2)
    wait_until(runs["paused"].steps.filter(status="Paused").exists)
    wait_until(AlertDelivery.objects.exists)
    return runs


def _past(workflows: dict[str, Workflow]) -> None:
    """Gives the chart something to show. These runs have no steps."""
    dice, now = random.Random(1), timezone.now()
    for _ in range(60):
        at = now - timedelta(hours=dice.uniform(1, 48))
        status, outcome = dice.choice(
            [("Succeeded", "ok")] * 9 + [("Succeeded", "partial"), ("Cancelled", "cancelled")]
        )
        times = {
            "created_at": at,
            "admitted_at": at,
            "completed_at": at + timedelta(seconds=dice.uniform(1, 90)),
        }
        stored_run(workflows[dice.choice(["disk", "minutely"])], status, outcome=outcome, **times)
    source = workflows["minutely"].trigger_sources.get()
    SkippedWindow.objects.create(
        source=source, start=now - timedelta(hours=3), end=now - timedelta(hours=2), count=60
    )
    TriggerSource.objects.filter(pk=source.pk).update(fires_skipped=60)


def _task_queue() -> None:
    """No worker has the cluster that these are for."""
    now, func = timezone.now(), "executions.cluster.tasks.housekeeping"
    async_task(func, cluster="branch")
    Schedule.objects.create(name="Tidy up", func=func, cluster="branch", schedule_type="D")
    for digit, result in enumerate(["Done.", "The database is locked."]):
        Task.objects.create(
            id=str(digit) * 32,
            name="Tidy up",
            func=func,
            started=now,
            stopped=now,
            result=result,
            success=not digit,
        )
