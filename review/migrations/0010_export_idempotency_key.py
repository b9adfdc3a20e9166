from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("review", "0009_repair_method"),
    ]

    operations = [
        migrations.AddField(
            model_name="export",
            name="idempotency_key",
            field=models.CharField(max_length=64, null=True),
        ),
        migrations.AddConstraint(
            model_name="export",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("idempotency_key",),
                name="one_export_per_idempotency_key",
            ),
        ),
    ]
