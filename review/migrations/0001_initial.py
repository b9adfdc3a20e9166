import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import mathvet.db.frozen


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("annotator", "0001_initial"),
        ("mathvet", "0001_initial"),
        ("sandbox", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=80, unique=True, verbose_name="name")),
                (
                    "url",
                    models.CharField(
                        help_text="Such as http://localhost:11434/v1",
                        max_length=500,
                        validators=[mathvet.db.frozen.validate_base_url],
                        verbose_name="address",
                    ),
                ),
                ("model", models.CharField(help_text="As the server names it.", max_length=200, verbose_name="model")),
                (
                    "key",
                    models.CharField(
                        blank=True,
                        help_text="It is never shown again. Left empty, it stays as it is, unless the address changes.",
                        max_length=2000,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[!-~]*\\Z", "A key has no spaces, and only ASCII characters."
                            )
                        ],
                        verbose_name="key",
                    ),
                ),
                (
                    "at_once",
                    models.IntegerField(
                        default=4,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(256),
                        ],
                        verbose_name="requests at once",
                    ),
                ),
                (
                    "per_minute",
                    models.IntegerField(
                        default=0,
                        help_text="0 sets no limit.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="requests a minute",
                    ),
                ),
                (
                    "max_tokens",
                    models.IntegerField(
                        default=2048,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                        verbose_name="most tokens in a reply",
                    ),
                ),
                (
                    "timeout",
                    models.IntegerField(
                        default=300,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                        verbose_name="seconds to wait for a reply",
                    ),
                ),
                (
                    "temperature",
                    models.FloatField(
                        blank=True,
                        default=0,
                        help_text="Leave it empty for a model that takes none.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2),
                        ],
                        verbose_name="temperature",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="claim",
                        serialize=False,
                        to="annotator.item",
                    ),
                ),
                ("expires_at", models.DateTimeField()),
                (
                    "reviewer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("batch_names", mathvet.db.frozen.VerbatimJSONField()),
                ("format", models.CharField(max_length=20)),
                ("licence", models.CharField(max_length=20)),
                ("selection", mathvet.db.frozen.VerbatimJSONField(null=True)),
                ("holds_token", models.BooleanField(default=False)),
                ("file", models.CharField(default="", max_length=100)),
                ("size", models.BigIntegerField(default=0)),
                ("summary", mathvet.db.frozen.VerbatimJSONField(null=True)),
                ("newest_vote", models.BigIntegerField(default=0)),
                ("batches", models.ManyToManyField(related_name="exports", to="annotator.batch")),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="mathvet.job"
                    ),
                ),
                (
                    "push",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="mathvet.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Fix",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model_name", models.CharField(default="", max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("proposed", "Proposed"),
                            ("sent_back", "Sent back"),
                            ("accepted", "Accepted"),
                            ("reverted", "Reverted"),
                            ("stale", "Out of date"),
                            ("discarded", "Discarded"),
                        ],
                        default="draft",
                        max_length=10,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                ("note", mathvet.db.frozen.VerbatimTextField(default="")),
                ("drops", models.BooleanField(default=False)),
                ("question", mathvet.db.frozen.VerbatimTextField(null=True)),
                ("answer", mathvet.db.frozen.VerbatimTextField(null=True)),
                ("reference_answer", mathvet.db.frozen.VerbatimTextField(null=True)),
                ("file_changes", mathvet.db.frozen.VerbatimJSONField(default=dict)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="fixes",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "base_bundle",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="sandbox.bundle"
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fixes",
                        to="annotator.batch",
                    ),
                ),
                (
                    "bundle",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="sandbox.bundle"
                    ),
                ),
                (
                    "checking",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="mathvet.job"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="fixes", to="annotator.item"
                    ),
                ),
                (
                    "result",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="made_by",
                        to="annotator.item",
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("draft", "Draft"),
                            ("proposed", "Proposed"),
                            ("sent_back", "Sent back"),
                            ("accepted", "Accepted"),
                            ("reverted", "Reverted"),
                            ("stale", "Out of date"),
                            ("discarded", "Discarded"),
                        ],
                        default="",
                        max_length=10,
                    ),
                ),
                ("text", mathvet.db.frozen.VerbatimTextField(default="")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "fix",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="comments", to="review.fix"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("row", models.PositiveIntegerField()),
                ("equivalent", models.BooleanField()),
                (
                    "state",
                    models.CharField(
                        choices=[("unaudited", "Not audited"), ("offered", "Offered"), ("left", "Left")], max_length=10
                    ),
                ),
                ("reason", mathvet.db.frozen.VerbatimTextField(default="")),
                (
                    "base",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="sandbox.bundle"
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="repairs",
                        to="annotator.batch",
                    ),
                ),
                (
                    "bundle",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="sandbox.bundle"
                    ),
                ),
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="repair", to="sandbox.task"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("task_name", models.CharField(max_length=20)),
                ("model_name", models.CharField(max_length=200)),
                ("marks", models.TextField(default="")),
                ("listed", models.BooleanField(default=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("prompt", mathvet.db.frozen.VerbatimTextField(default="")),
                ("asked_model", models.CharField(default="", max_length=200)),
                ("temperature", models.FloatField(null=True)),
                ("tokens_in", models.BigIntegerField(default=0)),
                ("tokens_out", models.BigIntegerField(default=0)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="model_runs", to="annotator.batch"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="mathvet.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("row", models.PositiveIntegerField()),
                ("text", mathvet.db.frozen.VerbatimTextField()),
                ("cut_off_at", models.PositiveIntegerField(null=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="replies",
                        to="review.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Suggestion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model_name", models.CharField(max_length=200)),
                ("error_type", models.CharField(max_length=40)),
                ("told", models.BooleanField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="suggestions", to="annotator.batch"
                    ),
                ),
                (
                    "fix",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="review.fix"
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="suggestions", to="annotator.item"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("question_label", models.CharField(max_length=20, null=True)),
                ("answer_label", models.CharField(max_length=20, null=True)),
                ("wrong_step", models.PositiveIntegerField(null=True)),
                ("obvious", models.BooleanField(null=True)),
                ("note", mathvet.db.frozen.VerbatimTextField(default="")),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("disagreement", "The votes disagree"),
                            ("evidence", "The votes say correct, against the evidence"),
                            ("spot_check", "Spot check"),
                            ("skipped", "People keep skipping it"),
                            ("sent_back", "Sent back to review"),
                        ],
                        default="",
                        max_length=12,
                    ),
                ),
                ("decided_at", models.DateTimeField(auto_now_add=True)),
                ("standing", models.BooleanField(default=True)),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="decisions", to="annotator.item"
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("standing", True)), fields=("item",), name="one_standing_decision"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="fix",
            index=models.Index(fields=["state", "batch", "updated_at"], name="fixes_by_state"),
        ),
        migrations.AddIndex(
            model_name="fix",
            index=models.Index(fields=["author", "state", "batch"], name="fixes_by_author"),
        ),
        migrations.AddIndex(
            model_name="repair",
            index=models.Index(fields=["batch", "state", "row"], name="repairs_by_state"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("listed", True)),
                fields=("batch", "task_name", "model_name"),
                name="one_run_per_model",
            ),
        ),
        migrations.AddIndex(
            model_name="reply",
            index=models.Index(
                condition=models.Q(("cut_off_at__isnull", False)), fields=["run", "cut_off_at"], name="replies_cut_off"
            ),
        ),
        migrations.AddConstraint(
            model_name="reply",
            constraint=models.UniqueConstraint(fields=("run", "row"), name="one_reply_per_row"),
        ),
    ]
