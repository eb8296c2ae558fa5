from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0011_negotiate"),
    ]

    operations = [
        migrations.AddField(
            model_name="credential",
            name="kerberos_worked",
            field=models.BooleanField(default=False, editable=False),
        ),
    ]
