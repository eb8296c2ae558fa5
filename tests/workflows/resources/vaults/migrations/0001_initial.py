import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Vault",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                ("base_url", models.CharField(max_length=200)),
                ("sealed_passphrase", models.TextField(editable=False)),
            ],
            options={
                "ordering": ["name"],
                "permissions": [("use_vault", "Can use vault in workflows")],
            },
        ),
    ]
