import uuid

from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone

from nodepilot.core.fields import SafeTextField


class SkillManager(models.Manager["Skill"]):
    def get_queryset(self) -> models.QuerySet["Skill"]:
        # A package has up to 10 MB, and hardly any reader wants it.
        return super().get_queryset().defer("package")


class Skill(models.Model):
    """One version of a package of instructions and files for agents. Only `is_enabled` ever changes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=64, editable=False)
    version = models.CharField(
        max_length=64,
        validators=[RegexValidator(r"\A[A-Za-z0-9._-]+\Z", "Use only letters, digits, '.', '_' and '-'.")],
    )
    description = SafeTextField(editable=False)
    instructions = SafeTextField(blank=True, editable=False)
    sha256 = models.CharField("SHA-256", max_length=64, editable=False)
    # The ZIP as it was uploaded. It is in the database so that every host has it.
    package = models.BinaryField()
    is_enabled = models.BooleanField("enabled", default=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = SkillManager()

    class Meta:
        ordering = ["name", "created_at"]
        constraints = [models.UniqueConstraint(fields=["name", "version"], name="one_package_per_version")]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"
