"""The checks that ask the database."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, ProgrammingError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models.functions import Now
from django.utils import timezone

from executions.cluster.health import live_clusters
from executions.cluster.shortages import shortages
from executions.models import Execution, OnceKey
from executions.once.spellings import may_be_spelt_anew
from nodepilot.core.crypto import cipher
from nodepilot.core.outages import is_disk_full
from nodepilot.operations.backups.tables import unknown_migrations
from nodepilot.operations.doctor.findings import Finding, error, ok, warning
from nodepilot.operations.keys import is_readable, sample_of_secrets
from triggers.models.sources import TriggerSource, WatcherLease
from workflows.models import Workflow, WorkflowVersion
from workflows.published import problems_of
from workflows.resources.globals.values import current_redactor
from workflows.rights import Rights

_MOST_SKEW_SECONDS = 2
_TRIGGERS_NAMED = 10
_ROWS_IN_A_MIB = 30_000


def database() -> Iterator[Finding]:
    name = connection.settings_dict["NAME"]
    first_start = "Start `nodepilot serve`, or set the server's NODEPILOT_HOME and NODEPILOT_DATABASE_URL."
    if connection.vendor == "sqlite" and not Path(name).exists():
        yield error(f"There is no database at {name}.", first_start)
        return
    executor = MigrationExecutor(connection)
    applied = executor.loader.applied_migrations
    if not applied:
        yield error(f"The database {name} is empty.", first_start)
    elif unknown := unknown_migrations(executor.loader, applied):
        advice = "Upgrade this host, or restore the backup from before the upgrade."
        yield error(f"A newer release has migrated the database ({unknown[0]}).", advice)
    elif pending := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        advice = "Make a backup and run `nodepilot migrate`."
        yield error(f"{len(pending)} migration(s) of this release are not applied.", advice)
    else:
        yield ok(f"{connection.display_name} at {name} answers, and is fully migrated.")
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT name FROM pg_settings "
                "WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'"
            )
            for (setting,) in cursor.fetchall():
                message = f"PostgreSQL has {setting} off, so after a power cut a step could be repeated."
                yield warning(message, "Switch it on in postgresql.conf.")


def writing() -> Iterator[Finding]:
    """A database with a full disk still answers every query. This trial write is rolled back."""
    try:
        # On SQLite, this takes the write lock. Its disk has a check of its own.
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute(f"CREATE TEMPORARY TABLE trial AS SELECT generate_series(1, {_ROWS_IN_A_MIB})")
            transaction.set_rollback(True)
    except ProgrammingError:
        message = "The database's user may make no temporary table, so a full disk would go unnoticed here."
        yield warning(message, "Grant it TEMPORARY on the database.")
    except Error as failure:
        cause = str(failure).partition("\n")[0]
        advice = "Check that it is not read-only or a standby, and that no other program locks it."
        if is_disk_full(failure):
            advice = "Make room on the database's disk. The runs then carry on."
        yield error(f"The database takes no writes: {cause}", advice)


def workers() -> Iterator[Finding]:
    alive = Counter(live_clusters().values_list("name", flat=True))
    enabled = Workflow.objects.filter(is_enabled=True).values_list("cluster", flat=True).distinct()
    needed = {*enabled, *Execution.objects.live().values_list("cluster", flat=True).distinct()}
    for name in sorted(needed | set(alive) or {"default"}):
        if not alive[name]:
            advice = f"Start `nodepilot worker --cluster {name}`. If one is started, read its log."
            yield error(f"No worker runs in the cluster '{name}'.", advice)
        else:
            yield ok(f"{alive[name]} worker(s) run in the cluster '{name}'.")


def capacity() -> Iterator[Finding]:
    found = shortages(Rights(None))
    for each in found:
        seconds = (timezone.now() - each.since).total_seconds()
        message = (
            f"{each.runs:,} run(s) in the cluster '{each.cluster}' wait for {each.things}, "
            f"the first for {seconds:,.0f} seconds."
        )
        if each.holder:
            advice = "If that is not meant, cancel its runs. Else limit its concurrency, or add a worker."
            yield warning(current_redactor().mask(f"{message} Most are held by {each.holder}."), advice)
        else:
            yield warning(message, "Read the workers' logs. If they are only busy, add one.")
    if not found:
        yield ok("No run waits for capacity.")


def triggers() -> Iterator[Finding]:
    unwatched = Counter(TriggerSource.objects.unwatched().values_list("cluster", flat=True))
    for name, count in unwatched.items():
        message = f"The cluster '{name}' has no trigger leader, so {count} trigger(s) do not fire."
        yield error(message, "Start a worker there. If one runs, read its log.")
    for leader in WatcherLease.objects.filter(is_leader=True, expires_at__gt=Now()):
        yield ok(f"{leader.host} leads the triggers of the cluster '{leader.cluster}'.")
    for source in TriggerSource.objects.failing().select_related("workflow")[:_TRIGGERS_NAMED]:
        message = f"The trigger '{source}' of '{source.workflow}' is failing: {source.last_error}"
        yield warning(message, "Remove the cause. Triggers in the admin lists all that fail.")


def workflows() -> Iterator[Finding]:
    published = Workflow.objects.filter(published_version__isnull=False).order_by("name")
    rows = list(published.values_list("published_version", "name", "is_enabled"))
    found, redactor = problems_of(version for version, _, _ in rows), current_redactor()
    for version, name, is_enabled in rows:
        if summary := found.get(version):
            message = f"The published version of '{name}' has {summary}. The first: {summary.first}"
            level = error if summary.errors and is_enabled else warning
            yield level(redactor.mask(message), "Its page in the admin lists them. Fix them, and publish.")
    if not found:
        yield ok(f"The {len(rows):,} published workflow(s) have no error or warning.")


def once_keys() -> Iterator[Finding]:
    """Code can make a key's text in any way, so no list of former spellings is complete."""
    upgrade = MigrationRecorder(connection).migration_qs.get(app="executions", name="0012_text_values")
    stored = OnceKey.objects.filter(
        predates_types=True, workflow__published_version__published_at__lt=upgrade.applied
    )
    for pk, node_id in stored.values_list("workflow__published_version", "node_id").distinct():
        version = WorkflowVersion.objects.get(pk=pk)
        if may_be_spelt_anew(version.graph, node_id):
            yield warning(
                f"The once-key of step '{node_id}' in '{version.name}' is computed, and its text may have "
                "changed with the upgrade. Recorded effects would then happen again.",
                "Test the steps before it, and compare with the Once-keys page. Publish again to confirm.",
            )


def keys() -> Iterator[Finding]:
    try:
        cipher()
    except ImproperlyConfigured as problem:
        yield error(str(problem), "Put back the key that the secrets were stored with.")
        return
    tried, unreadable = 0, Counter[str]()
    for kind, value in sample_of_secrets():
        tried += 1
        unreadable[kind] += not is_readable(value)
    if unreadable.total():
        listed = ", ".join(f"{count} in {kind}" for kind, count in (+unreadable).items())
        advice = (
            "Add the old key to encryption.key or NODEPILOT_ENCRYPTION_KEYS, or enter those secrets again."
        )
        yield error(f"No configured key can read some stored secrets: {listed}.", advice)
    else:
        yield ok(f"The keys read all {tried:,} stored secret(s) that were tried.")
    if len(settings.NODEPILOT_ENCRYPTION_KEYS) > 1:
        advice = "Once every process has both keys, run `nodepilot keys reencrypt`. Then remove the old key."
        yield warning("A key rotation is unfinished.", advice)


def retention() -> Iterator[Finding]:
    if days := settings.NODEPILOT_KEEP_RUNS_DAYS:
        yield ok(f"Runs are kept for {days} day(s).")
    else:
        message = (
            f"Runs are kept for ever, so the database only grows. It holds {Execution.objects.count():,}."
        )
        yield warning(message, "Set NODEPILOT_KEEP_RUNS_DAYS, for example to 90.")
    if days := settings.NODEPILOT_KEEP_AUDIT_DAYS:
        yield ok(f"Audit entries are kept for {days} day(s).")
    else:
        message = "Audit entries are kept for ever, and each run adds one."
        yield warning(message, "Set NODEPILOT_KEEP_AUDIT_DAYS to what your rules ask for.")


def clock() -> Iterator[Finding]:
    if connection.vendor == "sqlite":
        yield ok("The database uses this host's clock.")
        return
    with connection.cursor() as cursor:
        before = timezone.now()
        cursor.execute("SELECT clock_timestamp()")
        (theirs,), after = cursor.fetchone(), timezone.now()
    skew = max(before - theirs, theirs - after, timedelta()).total_seconds()
    if skew > _MOST_SKEW_SECONDS:
        message = (
            f"This host's clock is {skew:.0f} seconds off the database's, which shifts delays and schedules."
        )
        yield warning(message, "Synchronise both with NTP.")
    else:
        yield ok("This host's clock agrees with the database's.")
