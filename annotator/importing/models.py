from typing import Any

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from mathvet.accounts.models import User
from mathvet.db.frozen import VerbatimJSONField, VerbatimTextField
from mathvet.jobs.models import Job


class LabelUse(models.TextChoices):
    """How an import uses the labels in its file."""

    AUTOMATIC = "", _("Automatic")
    IGNORE = "ignore", _("Keep them in the source row only")
    FINAL = "final", _("Take them as verdicts")
    GOLD = "gold", _("Make gold items of them")


class Import(models.Model):
    """One import into a batch. It starts as a draft that can be previewed, runs as a job, and ends with a report."""

    class Kind(models.TextChoices):
        ITEMS = "items", _("Items")
        VOTES = "votes", _("Votes")

    kind = models.CharField(max_length=5, choices=Kind, default=Kind.ITEMS)
    name = VerbatimTextField()
    batch_name = models.CharField(max_length=80)
    # null until the job creates a new batch
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="imports")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    # The input is one of: file names in Django's storage, paths passed to the command, or a dataset to download.
    stored_files = VerbatimJSONField(default=list)
    local_paths = VerbatimJSONField(default=list)
    dataset = VerbatimJSONField(null=True)
    options = VerbatimJSONField(default=dict)

    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    # The lock token. While it is set, this import may write rows at or above `batch.size`; every write verifies it.
    turn = models.CharField(max_length=32, null=True)
    made_batch = models.BooleanField(default=False)
    needs_new_batch = models.BooleanField(default=False)  # it must not be added to a batch that has its name
    report = VerbatimJSONField(null=True)
    finished_at = models.DateTimeField(null=True)
    undone_at = models.DateTimeField(null=True)

    # Its items are `item_count` consecutive rows. `first_row` is null for votes, and if the rows are unknown.
    first_row = models.PositiveIntegerField(null=True)
    item_count = models.PositiveIntegerField(default=0)
    has_votes = models.BooleanField(default=False)  # whether it has stored votes with its id in `Vote.import_id`

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["batch"], condition=Q(turn__isnull=False), name="one_import_at_a_time")
        ]

    def get_absolute_url(self) -> str:
        return reverse("import", args=[self.pk])

    @property
    def is_running(self) -> bool:
        return self.report is None and self.job is not None and self.job.is_active

    @property
    def is_undoing(self) -> bool:
        return self.job is not None and self.job.kind == "undo_import" and self.job.is_active

    @property
    def rows(self) -> range:
        return range(self.first_row or 0, (self.first_row or 0) + self.item_count)

    def list_rejections(self, limit: int = 100) -> list[dict[str, Any]]:
        return [dict(row) for row in self.rejected_rows.order_by("pk").values("file", "line", "reason")[:limit]]


class ImportedFile(models.Model):
    """One file of an import of items."""

    run = models.ForeignKey(Import, models.CASCADE, related_name="files")
    name = VerbatimTextField()
    schema = VerbatimJSONField(null=True)  # `ReadContext.schema` and the `columns`; null if it is unknown
    mappings = VerbatimJSONField(default=list)  # each mapping from field to column that a row was read with


class RowOutcomes(models.Model):
    """What became of a chunk of a file's rows. Read it through `annotator.importing.records`."""

    file = models.ForeignKey(ImportedFile, models.CASCADE, related_name="row_outcomes")
    first_index = models.PositiveBigIntegerField()
    first_row = models.PositiveIntegerField()  # the batch's row for the first imported one
    outcomes = models.TextField()  # one character per row
    duplicated_rows = models.JSONField(default=list)  # for each duplicate, the batch's row that it repeats


class ExternalRater(models.Model):
    """The exact name in a file for which the import `run` created the account `user`."""

    name = VerbatimTextField(unique=True)
    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    run = models.ForeignKey(Import, models.SET_NULL, null=True, related_name="+")


class RejectedRow(models.Model):
    run = models.ForeignKey(Import, models.CASCADE, related_name="rejected_rows")
    file = VerbatimTextField(default="")  # set only if the import has several files
    line = models.PositiveBigIntegerField()
    reason = VerbatimTextField()
    text = VerbatimTextField()


class Fingerprints(models.Model):
    """The digests of a chunk of rows, for duplicate detection in later imports. Storing them per chunk avoids a
    per-item index.
    """

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+")
    first_row = models.PositiveIntegerField()
    digests = models.TextField()  # a JSON list
