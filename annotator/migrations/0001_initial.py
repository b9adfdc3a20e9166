import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import mathvet.db.frozen


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("mathvet", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=80,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A(?![. ])[^/\\\\\\x00-\\x1f\\x7f]+(?<! )\\Z",
                                "A name cannot hold a slash, start with a dot, or start or end with a space.",
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("size", models.PositiveIntegerField(default=0, editable=False)),
                ("simulated", models.BooleanField(default=False, editable=False)),
                ("guidelines", mathvet.db.frozen.VerbatimTextField(blank=True, default="", verbose_name="guidelines")),
                (
                    "state",
                    models.CharField(
                        choices=[("active", "Active"), ("paused", "Paused"), ("archived", "Archived")],
                        default="active",
                        help_text="A paused batch serves no new items. An archived one can only be read and exported.",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                (
                    "members_only",
                    models.BooleanField(
                        default=False,
                        help_text="Only the people named as members, and admins, see the batch.",
                        verbose_name="members only",
                    ),
                ),
                (
                    "raters",
                    models.IntegerField(
                        default=3,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(25),
                        ],
                        help_text="Raising it withdraws the verdicts that came from votes, until those items have more.",
                        verbose_name="votes per item",
                    ),
                ),
                (
                    "require_step",
                    models.BooleanField(
                        default=False,
                        help_text="Votes must then agree on the step too.",
                        verbose_name="require the first wrong step",
                    ),
                ),
                ("require_note", models.BooleanField(default=False, verbose_name="require a note with every error")),
                (
                    "lease_minutes",
                    models.IntegerField(
                        default=30,
                        help_text="After that it may be served to someone else.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1440),
                        ],
                        verbose_name="minutes to hold an item",
                    ),
                ),
                (
                    "show_evidence",
                    models.BooleanField(
                        default=False, help_text="Reviewers always see it.", verbose_name="show evidence to annotators"
                    ),
                ),
                (
                    "suspects_first",
                    models.BooleanField(
                        default=False,
                        help_text="Items that evidence or a model flagged. The defect rate cannot be estimated early then.",
                        verbose_name="serve suspects first",
                    ),
                ),
                (
                    "self_review",
                    models.BooleanField(
                        default=False,
                        help_text="For very small teams.",
                        verbose_name="allow reviewing one's own votes and fixes",
                    ),
                ),
                (
                    "escalate_to",
                    models.IntegerField(
                        default=0,
                        help_text="Ask for more blind votes, one at a time, until as many agree as an item needs. 0 turns this off.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(25),
                        ],
                        verbose_name="most votes on a dispute",
                    ),
                ),
                (
                    "spot_check_percent",
                    models.IntegerField(
                        default=0,
                        help_text="The share of unanimous items that go to review all the same.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="spot checks (%)",
                    ),
                ),
                (
                    "skip_limit",
                    models.IntegerField(
                        default=3,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="skips before review",
                    ),
                ),
                (
                    "qualification_size",
                    models.IntegerField(
                        default=0,
                        help_text="Gold items that each annotator must pass first. 0 turns this off.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(500),
                        ],
                        verbose_name="qualification items",
                    ),
                ),
                (
                    "check_percent",
                    models.IntegerField(
                        default=0,
                        help_text="The share of served items that are gold. They look like any other.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(50),
                        ],
                        verbose_name="hidden checks (%)",
                    ),
                ),
                (
                    "pass_mark",
                    models.IntegerField(
                        default=70,
                        help_text="For the qualification and the hidden checks.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="pass mark (%)",
                    ),
                ),
                (
                    "checks_before_pause",
                    models.IntegerField(
                        default=10,
                        help_text="Nobody is paused on fewer hidden checks than this.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(500),
                        ],
                        verbose_name="checks before a pause",
                    ),
                ),
            ],
            options={
                "verbose_name": "batch",
                "verbose_name_plural": "batches",
            },
        ),
        migrations.CreateModel(
            name="Item",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("question_label", models.CharField(max_length=20, null=True)),
                ("answer_label", models.CharField(max_length=20, null=True)),
                ("wrong_step", models.PositiveIntegerField(null=True)),
                ("obvious", models.BooleanField(null=True)),
                ("row", models.PositiveIntegerField()),
                ("version", models.PositiveIntegerField(default=0)),
                ("has_answer", models.BooleanField()),
                ("traits", models.JSONField(default=dict)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Being labelled"),
                            ("review", "In review"),
                            ("settled", "Settled"),
                            ("unresolved", "Unresolved"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                (
                    "basis",
                    models.CharField(
                        choices=[
                            ("consensus", "Consensus"),
                            ("decision", "Decision"),
                            ("import", "Import"),
                            ("fix", "Accepted fix"),
                        ],
                        default="",
                        max_length=10,
                    ),
                ),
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
                (
                    "fate",
                    models.CharField(choices=[("fixed", "Fixed"), ("dropped", "Dropped")], default="", max_length=10),
                ),
                ("gold", models.BooleanField(default=False)),
                ("precedent", models.BooleanField(default=False)),
                ("contradicted", models.BooleanField(default=False)),
                ("suspect", models.BooleanField(default=False)),
                ("position", models.BigIntegerField(default=mathvet.db.frozen.generate_position)),
                ("votes_wanted", models.PositiveSmallIntegerField(default=0)),
                ("pattern", models.CharField(default="", max_length=50)),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="annotator.batch"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Content",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="content",
                        serialize=False,
                        to="annotator.item",
                    ),
                ),
                ("question", mathvet.db.frozen.VerbatimTextField()),
                ("answer", mathvet.db.frozen.VerbatimTextField(null=True)),
                ("reference_answer", mathvet.db.frozen.VerbatimTextField(null=True)),
                ("fixed_steps", mathvet.db.frozen.VerbatimJSONField(null=True)),
                ("source_id", mathvet.db.frozen.VerbatimTextField(null=True)),
                ("source", models.TextField(default="{}")),
            ],
        ),
        migrations.CreateModel(
            name="Fingerprints",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_row", models.PositiveIntegerField()),
                ("digests", models.TextField()),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotator.batch"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(choices=[("items", "Items"), ("votes", "Votes")], default="items", max_length=5),
                ),
                ("name", mathvet.db.frozen.VerbatimTextField()),
                ("batch_name", models.CharField(max_length=80)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("stored_files", mathvet.db.frozen.VerbatimJSONField(default=list)),
                ("local_paths", mathvet.db.frozen.VerbatimJSONField(default=list)),
                ("dataset", mathvet.db.frozen.VerbatimJSONField(null=True)),
                ("options", mathvet.db.frozen.VerbatimJSONField(default=dict)),
                ("turn", models.CharField(max_length=32, null=True)),
                ("made_batch", models.BooleanField(default=False)),
                ("report", mathvet.db.frozen.VerbatimJSONField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="annotator.batch",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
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
            name="Member",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("named", models.BooleanField(default=False)),
                (
                    "qualification",
                    models.CharField(
                        choices=[("pending", "Not yet"), ("passed", "Passed"), ("failed", "Failed")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("paused", models.BooleanField(default=False)),
                ("set_aside", models.BooleanField(default=False)),
                ("judged_since", models.DateTimeField(null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="members", to="annotator.batch"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RejectedRow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file", mathvet.db.frozen.VerbatimTextField(default="")),
                ("line", models.PositiveBigIntegerField()),
                ("reason", mathvet.db.frozen.VerbatimTextField()),
                ("text", mathvet.db.frozen.VerbatimTextField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rejected_rows", to="annotator.import"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Serving",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[("leased", "Leased"), ("voted", "Voted"), ("skipped", "Skipped"), ("seen", "Seen")],
                        max_length=7,
                    ),
                ),
                (
                    "gold_kind",
                    models.CharField(
                        choices=[
                            ("first", "First round"),
                            ("escalation", "Escalation"),
                            ("extra", "Extra"),
                            ("set_aside", "Set aside"),
                            ("check", "Hidden check"),
                            ("qualification", "Qualification"),
                        ],
                        max_length=13,
                        null=True,
                    ),
                ),
                ("reached", models.BigIntegerField(null=True)),
                ("served_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("skip_reason", mathvet.db.frozen.VerbatimTextField(default="")),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="annotator.batch",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="servings",
                        to="annotator.item",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Vote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("question_label", models.CharField(max_length=20, null=True)),
                ("answer_label", models.CharField(max_length=20, null=True)),
                ("wrong_step", models.PositiveIntegerField(null=True)),
                ("obvious", models.BooleanField(null=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("first", "First round"),
                            ("escalation", "Escalation"),
                            ("extra", "Extra"),
                            ("set_aside", "Set aside"),
                            ("check", "Hidden check"),
                            ("qualification", "Qualification"),
                        ],
                        default="extra",
                        max_length=13,
                    ),
                ),
                ("seat", models.PositiveSmallIntegerField(null=True)),
                ("note", mathvet.db.frozen.VerbatimTextField(default="")),
                ("seconds", models.FloatField(null=True)),
                ("cast_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "annotator",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="votes",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="votes",
                        to="annotator.batch",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="votes",
                        to="annotator.item",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("status", "open")), fields=["batch", "position"], name="items_to_label"
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("status", "review")), fields=["batch", "position"], name="items_to_review"
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("gold", True)), fields=["batch", "position"], name="gold_items"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("precedent", True)), fields=["batch", "row"], name="precedents"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                fields=[
                    "batch",
                    "version",
                    "status",
                    "basis",
                    "fate",
                    "question_label",
                    "answer_label",
                    "pattern",
                    "row",
                ],
                name="item_census",
            ),
        ),
        migrations.AddConstraint(
            model_name="item",
            constraint=models.UniqueConstraint(fields=("batch", "row", "version"), name="one_item_per_version"),
        ),
        migrations.AddConstraint(
            model_name="import",
            constraint=models.UniqueConstraint(
                condition=models.Q(("turn__isnull", False)), fields=("batch",), name="one_import_at_a_time"
            ),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("batch", "user"), name="one_membership"),
        ),
        migrations.AddIndex(
            model_name="serving",
            index=models.Index(fields=["batch", "user", "served_at"], name="servings_in_order"),
        ),
        migrations.AddIndex(
            model_name="serving",
            index=models.Index(
                condition=models.Q(("state", "skipped"), ("state", "seen"), _connector="OR"),
                fields=["batch", "user"],
                name="servings_passed_over",
            ),
        ),
        migrations.AddConstraint(
            model_name="serving",
            constraint=models.UniqueConstraint(fields=("item", "user"), name="one_serving_per_person"),
        ),
        migrations.AddIndex(
            model_name="vote",
            index=models.Index(fields=["batch", "annotator", "id"], name="votes_by_person"),
        ),
        migrations.AddIndex(
            model_name="vote",
            index=models.Index(fields=["batch", "annotator", "seconds"], name="votes_by_time"),
        ),
        migrations.AddIndex(
            model_name="vote",
            index=models.Index(
                condition=models.Q(("kind", "check"), ("kind", "qualification"), _connector="OR"),
                fields=["batch", "annotator", "kind"],
                name="votes_on_gold",
            ),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=models.UniqueConstraint(fields=("item", "annotator"), name="one_vote_per_person"),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=models.UniqueConstraint(fields=("item", "seat"), name="one_vote_per_seat"),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("kind__in", ["first", "escalation"]), ("seat__isnull", False)),
                    models.Q(models.Q(("kind__in", ["first", "escalation"]), _negated=True), ("seat__isnull", True)),
                    _connector="OR",
                ),
                name="counted_votes_have_seats",
            ),
        ),
        migrations.AddConstraint(
            model_name="vote",
            constraint=mathvet.db.frozen.SeatLimit(name="vote_seat_limit"),
        ),
    ]
