"""What the metrics have counted. It outlives the runs, so no counter falls when they are deleted."""

from django.db import models

from nodepilot.core.fields import SafeTextField


class Total(models.Model):
    class Kind(models.TextChoices):
        RUNS = "runs", "Runs of a workflow"
        RUN_DURATIONS = "run_durations", "Runs that took up to so many seconds"
        STEPS = "steps", "Steps of a type"
        REMOTE_STEPS = "remote_steps", "Steps on a machine"

    kind = models.CharField(max_length=20, choices=Kind)
    subject = SafeTextField()
    ending = models.CharField(max_length=10, blank=True)
    count = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["kind", "subject", "ending"], name="one_total_each")]

    def __str__(self) -> str:
        return f"{self.kind} of {self.subject}"


class TotalsScan(models.Model):
    """The one row that says how far the runs have been counted. The first scrape makes it."""

    since = models.DateTimeField(help_text="Each run that ended before this is counted.")
    caught_up_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"runs since {self.since}"


class CountedRun(models.Model):
    """A run that ended since then, and is counted too."""

    run_id = models.UUIDField(primary_key=True)
    completed_at = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"count of {self.run_id}"
