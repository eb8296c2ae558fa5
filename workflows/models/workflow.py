import uuid
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from nodepilot.core.errors import Conflict, NotFound
from nodepilot.core.fields import SafeTextField
from nodepilot.core.models import User
from workflows.definition.graph import Graph
from workflows.definition.problems import shorten
from workflows.definition.structure import read_graph
from workflows.definition.values import Json, parse
from workflows.models.folder import ROOT_FOLDER_ID, Folder

MOST_NAME_CHARACTERS = 200
MOST_DESCRIPTION_CHARACTERS = 20_000
MOST_CONCURRENT_EXECUTIONS = 1000


def draft_or_published(field: str, drafts: models.Q) -> models.F | models.Case:
    """The name or description: the draft's for the workflows that `drafts` selects."""
    draft = models.F(f"latest_version__{field}")
    return models.Case(models.When(drafts, then=draft), default=models.F(field)) if drafts else draft


class WorkflowQuerySet(models.QuerySet["Workflow"]):
    def find(self, name_or_id: str, *, drafts: models.Q | None = None) -> "Workflow":
        """By id, else by exact name, else by name in any case.

        Of the workflows that `drafts` selects, the draft's name is tried after the published names.
        Renaming one draft must not change what another workflow's name means.
        """
        if drafts is not None:
            with suppress(NotFound):
                return self._find(name_or_id, models.F("name"))
            return self._find(name_or_id, draft_or_published("name", drafts))
        return self._find(name_or_id, models.F("name"))

    def _find(self, name_or_id: str, known_as: models.F | models.Case) -> "Workflow":
        named = self.annotate(known_as=known_as)
        try:
            matches = list(self.filter(pk=uuid.UUID(name_or_id)))
        except ValueError:
            matches = []
        matches = matches or list(named.filter(known_as=name_or_id)[:2])
        if not matches:
            # SQLite only ignores the case of ASCII letters.
            names = named.values_list("pk", "known_as")
            folded = name_or_id.casefold()
            matches = list(self.filter(pk__in=[pk for pk, name in names if name.casefold() == folded]))
        if not matches:
            raise NotFound(f"There is no workflow '{shorten(name_or_id)}'.")
        if len(matches) > 1:
            raise Conflict(f"Several workflows are named '{shorten(name_or_id)}'. Use the id instead.")
        return matches[0]


class Workflow(models.Model):
    """The latest version is what people edit. The published one is what runs.

    Its own name and description are the published version's, or the latest one's until there is one.
    """

    class OnLimit(models.TextChoices):
        QUEUE = "queue", "Wait for a free slot"
        SKIP = "skip", "Skip the run"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = SafeTextField(db_index=True)
    description = SafeTextField(blank=True)
    folder = models.ForeignKey(Folder, models.PROTECT, default=ROOT_FOLDER_ID, related_name="workflows")
    is_enabled = models.BooleanField("enabled", default=False)
    # Null only inside the transaction that creates the workflow.
    latest_version = models.ForeignKey("WorkflowVersion", models.RESTRICT, null=True, related_name="+")
    published_version = models.ForeignKey("WorkflowVersion", models.RESTRICT, null=True, related_name="+")
    checked_out_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    checked_out_at = models.DateTimeField(null=True)
    max_concurrent_executions = models.PositiveSmallIntegerField(null=True, blank=True)
    on_limit = models.CharField(max_length=10, choices=OnLimit, default=OnLimit.QUEUE)
    cluster = models.CharField(max_length=50, default="default")
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    updated_at = models.DateTimeField(default=timezone.now, db_index=True)
    updated_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")

    objects = WorkflowQuerySet.as_manager()

    class Meta:
        default_permissions = ["view", "change"]
        permissions = [
            ("run_workflow", "Can run workflow"),
            ("manage_workflow", "Can manage workflow: delete it, move it, grant rights and break locks"),
            ("run_on_server", "Can publish steps that run on the server itself"),
            ("grant_use", "Can grant the use of machines, credentials and secret globals"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def latest(self) -> "WorkflowVersion":
        assert self.latest_version is not None
        return self.latest_version


class WorkflowVersion(models.Model):
    """One saved state of a workflow. Only the note of who published it is ever written later."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    name = SafeTextField()
    description = SafeTextField(blank=True)
    # Text, because PostgreSQL's JSON type reorders keys and refuses NUL.
    definition_json = models.TextField()
    note = SafeTextField(blank=True)
    activity_count = models.PositiveIntegerField()
    trigger_types = models.JSONField(default=list)
    has_parameters = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    published_at = models.DateTimeField(null=True)
    published_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    approved_uses = models.JSONField(default=list, help_text="What its publisher was allowed to use.")
    known_globals = models.JSONField(
        default=list, help_text="The globals that it named and that existed at publishing, in lower case."
    )

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["workflow", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"{self.name}, version {self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A workflow version cannot change. Save a new one instead.")
        super().save(*args, **kwargs)

    @cached_property
    def definition(self) -> Json:
        return parse(self.definition_json)

    @cached_property
    def graph(self) -> Graph:
        return read_graph(self.definition)


def free_locks_of(user: User, **_: Any) -> None:
    Workflow.objects.filter(checked_out_by=user).update(checked_out_by=None, checked_out_at=None)
