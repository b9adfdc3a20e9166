"""Record seen labels per row."""

from typing import Any

from django.conf import settings
from django.db import migrations, models

COPY_SEEN_SERVINGS_SQL = """
INSERT INTO annotator_disclosure (batch_id, user_id, "row", version)
SELECT i.batch_id, s.user_id, i."row", max(i.version)
FROM annotator_serving s JOIN annotator_item i ON i.id = s.item_id WHERE s.state = 'seen'
GROUP BY i.batch_id, s.user_id, i."row\""""


def build_key_fields() -> list[tuple[str, models.Field]]:
    options: dict[str, Any] = {"related_name": "+", "db_index": False}
    return [
        ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
        ("batch", models.ForeignKey("annotator.batch", models.CASCADE, **options)),
        ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, **options)),
    ]


class Migration(migrations.Migration):
    dependencies = [("annotator", "0001_initial"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            "Disclosure",
            [*build_key_fields(), ("row", models.PositiveIntegerField()), ("version", models.PositiveIntegerField())],
            {"constraints": [models.UniqueConstraint(fields=("batch", "user", "row"), name="one_disclosure_per_row")]},
        ),
        migrations.CreateModel(
            "BatchDisclosure",
            [*build_key_fields(), ("row_count", models.PositiveIntegerField(default=0))],
            {"constraints": [models.UniqueConstraint(fields=("batch", "user"), name="one_disclosure_per_batch")]},
        ),
        migrations.RunSQL(COPY_SEEN_SERVINGS_SQL, migrations.RunSQL.noop),
    ]
