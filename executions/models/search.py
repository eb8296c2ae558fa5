"""The index of the run search. `executions.search.index` says how it works."""

from django.db import models
from django.utils import timezone


class SearchBlock(models.Model):
    """The runs that share their bitmaps. Whoever changes those locks this row."""

    number = models.PositiveIntegerField(primary_key=True)
    runs = models.PositiveIntegerField(default=0, help_text="How many runs have bits in it.")
    checked_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"block {self.number}"


class SearchBatch(models.Model):
    """Runs that were indexed together, and when the first and the last of them were started."""

    number = models.PositiveIntegerField(primary_key=True)
    block = models.ForeignKey(SearchBlock, models.CASCADE, related_name="+")
    oldest = models.DateTimeField()
    newest = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"batch {self.number}"


class SearchBitmap(models.Model):
    """One bit for each run of a block, which is set if the run has the key."""

    key = models.PositiveIntegerField()
    block = models.ForeignKey(SearchBlock, models.CASCADE, related_name="+")
    bits = models.BinaryField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["key", "block"], name="one_bitmap_per_key")]

    def __str__(self) -> str:
        return f"key {self.key} in block {self.block_id}"
