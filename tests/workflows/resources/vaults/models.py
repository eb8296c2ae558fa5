import uuid

from django.db import models

from nodepilot.core.fields import SecretField


class Vault(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=200, unique=True)
    base_url = models.CharField(max_length=200)
    sealed_passphrase = SecretField()

    class Meta:
        ordering = ["name"]
        permissions = [("use_vault", "Can use vault in workflows")]

    def __str__(self):
        return self.name
