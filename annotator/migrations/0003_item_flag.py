import django.db.models.deletion
from django.db import migrations, models

import mathvet.db.frozen


class Migration(migrations.Migration):
    dependencies = [("annotator", "0002_disclosures")]

    operations = [
        migrations.CreateModel(
            name="ItemFlag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="annotator.item",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.batch",
                    ),
                ),
                ("row", models.PositiveIntegerField()),
                ("code", models.CharField(max_length=40)),
                ("producer", models.CharField(max_length=20)),
                ("producer_version", models.PositiveSmallIntegerField()),
                ("related_row", models.PositiveIntegerField(null=True)),
                ("details", mathvet.db.frozen.VerbatimJSONField(null=True)),
            ],
            options={
                "indexes": [models.Index(fields=["batch", "code", "row", "item"], name="flags_by_code")],
                "constraints": [models.UniqueConstraint(fields=("item", "code"), name="one_flag_per_code")],
            },
        ),
        # Later migrations of the sandbox and review apps derive the suspects' flags from evidence and predictions.
        migrations.RemoveField(model_name="item", name="suspect"),
    ]
