from typing import Any

from django.db import migrations, models


def prefer_kerberos(apps: Any, schema_editor: Any) -> None:
    """NTLM was the default, and these machines must go on working when their domain turns it off."""
    machines = apps.get_model("workflows", "Machine").objects.using(schema_editor.connection.alias)
    machines.filter(authentication="ntlm").update(authentication="negotiate")


class Migration(migrations.Migration):
    dependencies = [
        ("workflows", "0010_dependencies"),
    ]

    operations = [
        migrations.AlterField(
            model_name="machine",
            name="authentication",
            field=models.CharField(
                choices=[
                    ("negotiate", "Kerberos where possible, else NTLM"),
                    ("kerberos", "Kerberos only"),
                    ("ntlm", "NTLM only"),
                    ("credssp", "CredSSP (hands the password to the machine)"),
                ],
                default="negotiate",
                max_length=10,
            ),
        ),
        migrations.RunPython(prefer_kerberos),
    ]
