import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("review", "0010_export_idempotency_key"),
    ]

    operations = [
        migrations.AlterField(
            model_name="provider",
            name="at_once",
            field=models.IntegerField(
                default=4,
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(256)],
                verbose_name="concurrency",
            ),
        ),
    ]
