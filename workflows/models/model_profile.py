from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from nodepilot.core.fields import SecretField
from workflows.models.base import NamedModel

DEFAULT_TIMEOUT_SECONDS = 120
ACTIVE = "active"
"""What AI steps name in place of a profile."""


class ModelProfile(NamedModel):
    """A language model behind an OpenAI-compatible endpoint. The AI steps use the active profile."""

    base_url = models.CharField(
        "base URL",
        max_length=2000,
        help_text="What comes before /chat/completions, such as http://localhost:11434/v1.",
    )
    model = models.CharField(max_length=200, help_text="The model's name at that endpoint.")
    sealed_api_key = SecretField(blank=True, masked_in_runs=False)
    max_tokens = models.PositiveIntegerField(
        "most tokens in a reply",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10_000_000)],
        help_text="Empty leaves it to the endpoint.",
    )
    temperature = models.FloatField(
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(2)],
        help_text="From 0 to 2. Empty leaves it to the endpoint.",
    )
    timeout_seconds = models.PositiveIntegerField(
        "seconds to wait for a reply",
        default=DEFAULT_TIMEOUT_SECONDS,
        validators=[MinValueValidator(1), MaxValueValidator(3600)],
    )
    is_active = models.BooleanField("active", default=False, editable=False)
    # While the active profile is off, AI is off: nothing falls back to another one or to the environment.
    is_enabled = models.BooleanField("switched on", default=True, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["is_active"], condition=models.Q(is_active=True), name="one_active_model_profile"
            )
        ]
