from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from nodepilot.core.fields import SafeTextField, SealedIfSecretField
from nodepilot.core.redaction import MASK
from workflows.models.base import NamedModel


class GlobalVariable(NamedModel):
    name = models.CharField(
        max_length=100,
        validators=[RegexValidator(r"\A[A-Za-z0-9_-]+\Z", "Use only letters, digits, '_' and '-'.")],
        help_text="Steps read it as {{globals.NAME}}.",
    )
    is_secret = models.BooleanField(
        "secret", default=False, help_text="Stored encrypted, and masked wherever it would be shown."
    )
    stored_value = SealedIfSecretField(blank=True, editable=False)
    description = SafeTextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    updated_at = models.DateTimeField(default=timezone.now, editable=False)
    updated_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ["name"]
        permissions = [("use_globalvariable", "Can use secret global variable in workflows")]
        constraints = [
            models.UniqueConstraint(
                Lower("name"),
                name="one_global_per_name",
                violation_error_message="A global variable with this name exists already.",
            )
        ]

    @property
    def shown_value(self) -> str:
        return MASK if self.is_secret else self.stored_value
