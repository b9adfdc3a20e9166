import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import mathvet.db.frozen


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("annotator", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Bundle",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("stored_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Audit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("runner", models.CharField(max_length=20)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finding_bits", models.PositiveSmallIntegerField(default=0)),
                ("unsupported", mathvet.db.frozen.VerbatimTextField(default="")),
                ("runs", mathvet.db.frozen.VerbatimJSONField()),
                (
                    "bundle",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audits",
                        to="sandbox.bundle",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DraftEvidence",
            fields=[
                ("result", models.TextField()),
                ("gathered_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ],
            options={
                "indexes": [models.Index(fields=["gathered_at"], name="draft_evidence_by_age")],
            },
        ),
        migrations.CreateModel(
            name="ItemEvidence",
            fields=[
                ("result", models.TextField()),
                ("gathered_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="evidence",
                        serialize=False,
                        to="annotator.item",
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("output_differs", models.BooleanField(default=False)),
                ("code_fails", models.BooleanField(default=False)),
                ("final_answer_differs", models.BooleanField(default=False)),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.batch",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="task",
                        serialize=False,
                        to="annotator.item",
                    ),
                ),
                ("row", models.PositiveIntegerField()),
                ("path", mathvet.db.frozen.VerbatimTextField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unaudited", "Not audited"),
                            ("sound", "Sound"),
                            ("faulty", "Faulty"),
                            ("unsupported", "Unsupported"),
                        ],
                        default="unaudited",
                        max_length=12,
                    ),
                ),
                ("finding_bits", models.PositiveSmallIntegerField(default=0)),
                ("claimed_for", models.BigIntegerField(default=0)),
                (
                    "audit",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="sandbox.audit",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="annotator.batch"
                    ),
                ),
                (
                    "current",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="sandbox.bundle"
                    ),
                ),
                (
                    "original",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="sandbox.bundle"
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="audit",
            constraint=models.UniqueConstraint(fields=("bundle", "runner"), name="one_audit_per_runner"),
        ),
        migrations.AddIndex(
            model_name="itemevidence",
            index=models.Index(fields=["digest"], name="item_evidence_by_digest"),
        ),
        migrations.AddIndex(
            model_name="itemevidence",
            index=models.Index(fields=["batch", "item"], name="item_evidence_by_batch"),
        ),
        migrations.AddIndex(
            model_name="itemevidence",
            index=models.Index(
                condition=models.Q(("output_differs", True)), fields=["batch", "item"], name="with_output_differs"
            ),
        ),
        migrations.AddIndex(
            model_name="itemevidence",
            index=models.Index(
                condition=models.Q(("code_fails", True)), fields=["batch", "item"], name="with_code_fails"
            ),
        ),
        migrations.AddIndex(
            model_name="itemevidence",
            index=models.Index(
                condition=models.Q(("final_answer_differs", True)),
                fields=["batch", "item"],
                name="with_final_answer_differs",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["batch", "row"], name="tasks_in_order"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["batch", "state", "finding_bits", "row"], name="task_census"),
        ),
    ]
