"""Record each import's files, rows and raters, so that it can be traced and undone."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import mathvet.db.frozen


class Migration(migrations.Migration):
    dependencies = [
        ("annotator", "0005_boolean_index_conditions"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="import",
            name="finished_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="import",
            name="first_row",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="import",
            name="has_votes",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="import",
            name="item_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="import",
            name="needs_new_batch",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="import",
            name="undone_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="vote",
            name="import_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="ExternalRater",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", mathvet.db.frozen.VerbatimTextField(unique=True)),
                (
                    "run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="annotator.import"
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ImportedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", mathvet.db.frozen.VerbatimTextField()),
                ("schema", mathvet.db.frozen.VerbatimJSONField(null=True)),
                ("mappings", mathvet.db.frozen.VerbatimJSONField(default=list)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="files", to="annotator.import"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RowOutcomes",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_index", models.PositiveBigIntegerField()),
                ("first_row", models.PositiveIntegerField()),
                ("outcomes", models.TextField()),
                ("duplicated_rows", models.JSONField(default=list)),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="row_outcomes",
                        to="annotator.importedfile",
                    ),
                ),
            ],
        ),
    ]
