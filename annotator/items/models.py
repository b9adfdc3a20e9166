from functools import cached_property
from operator import attrgetter

from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import MAX_RATERS, Batch
from annotator.rendering import split_steps
from annotator.taxonomy import LABEL_COLUMNS, PRESENCE_COLUMNS, SIDE_COLUMNS, SIDES, Labels
from mathvet.db.frozen import VerbatimJSONField, VerbatimTextField, escape_text, generate_position

_DETAIL_FIELD_TYPES = {int: models.PositiveIntegerField, bool: models.BooleanField, str: VerbatimTextField}
_get_label_values = attrgetter(*LABEL_COLUMNS)


class Labelled(models.Model):
    """An abstract model that stores Labels in LABEL_COLUMNS. The fields are added below, from the table of sides."""

    class Meta:
        abstract = True

    @property
    def labels(self) -> Labels:
        return Labels._make(_get_label_values(self))

    @labels.setter
    def labels(self, labels: Labels) -> None:
        for column, value in zip(LABEL_COLUMNS, labels, strict=True):
            setattr(self, column, value)


for side in SIDES.values():
    models.CharField(max_length=20, null=True).contribute_to_class(Labelled, side.column)
    for detail in side.details:
        _DETAIL_FIELD_TYPES[detail.value_type](null=True).contribute_to_class(Labelled, detail.name)


def escape_labels(labels: Labels) -> list[object]:
    """Return the database values of LABEL_COLUMNS, for use in raw SQL."""
    return [escape_text(value) if isinstance(value, str) else value for value in labels]


class Item(Labelled):
    """The state of one version of a row; its labels are the verdict. The text is in Content, to keep scans fast.

    An accepted fix never changes an item. It adds the next version, so votes stay with the text that they judged.
    """

    class Status(models.TextChoices):
        OPEN = "open", _("Awaiting votes")
        REVIEW = "review", _("In review")
        SETTLED = "settled", _("Settled")
        UNRESOLVED = "unresolved", _("Unresolved")

    class Basis(models.TextChoices):
        """Where the verdict came from."""

        CONSENSUS = "consensus", _("Consensus")
        MAJORITY = "majority", _("Accepted majority")  # in bulk: no reviewer has read the item
        DECISION = "decision", _("Decision")
        IMPORT = "import", _("Import")
        FIX = "fix", _("Accepted fix")

    class Reason(models.TextChoices):
        """Why the item is in review."""

        DISAGREEMENT = "disagreement", _("The votes disagree")
        EVIDENCE = "evidence", _("The votes say correct, against the evidence")
        SPOT_CHECK = "spot_check", _("Spot check")
        SKIPPED = "skipped", _("People keep skipping it")
        SENT_BACK = "sent_back", _("Sent back to review")

    class Fate(models.TextChoices):
        FIXED = "fixed", _("Fixed")  # a later version replaces it
        DROPPED = "dropped", _("Dropped")

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False)
    row = models.PositiveIntegerField()
    version = models.PositiveIntegerField(default=0)
    has_answer: bool  # one of PRESENCE_COLUMNS, whose fields are added below
    # The source row's short values (generator, level…) as strings. Rates are grouped by them.
    traits = models.JSONField(default=dict)

    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    basis = models.CharField(max_length=10, choices=Basis, default="")
    reason = models.CharField(max_length=12, choices=Reason, default="")
    fate = models.CharField(max_length=10, choices=Fate, default="")
    gold = models.BooleanField(default=False)
    precedent = models.BooleanField(default=False)  # pinned in the guidelines
    contradicted = models.BooleanField(default=False)  # derived from its flags by labelling.flagging
    position = models.BigIntegerField(default=generate_position)  # in the serving order; suspects are negative
    votes_wanted = models.PositiveSmallIntegerField(default=0)
    # The first-round votes (see items.patterns): agreement needs only the count of each pattern.
    pattern = models.CharField(max_length=MAX_RATERS * len(SIDES), default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "row", "version"], name="one_item_per_version")]
        indexes = [
            models.Index(fields=["batch", "position"], condition=Q(status="open"), name="items_to_label"),
            models.Index(fields=["batch", "position"], condition=Q(status="review"), name="items_to_review"),
            models.Index(fields=["batch", "position"], condition=Q(gold=True), name="gold_items"),
            models.Index(fields=["batch", "row"], condition=Q(precedent=True), name="precedents"),
            # A covering index for items.counts, so that counting a batch never reads the table.
            models.Index(
                fields=["batch", "version", "status", "basis", "fate", *SIDE_COLUMNS, "pattern", "row"],
                name="item_census",
            ),
        ]

    def __str__(self) -> str:
        return f"#{self.row}" + (f" v{self.version}" if self.version else "")

    def get_absolute_url(self) -> str:
        return reverse("item", args=[self.pk])

    @property
    def versions(self) -> models.QuerySet[Item]:
        # A subquery, so that an added filter cannot make SQLite choose an index that scans the whole batch.
        same_row = Item.objects.filter(batch_id=self.batch_id, row=self.row)
        return Item.objects.filter(pk__in=same_row.values("pk")).order_by("version")

    @property
    def has_firm_verdict(self) -> bool:
        """Whether the verdict is independent of votes. A consensus or a majority can lose its votes."""
        return self.status == self.Status.SETTLED and self.basis not in (self.Basis.CONSENSUS, self.Basis.MAJORITY)

    @property
    def is_closed(self) -> bool:
        """Whether votes can no longer be changed, and no more are asked for."""
        return bool(self.fate) or self.basis not in ("", self.Basis.CONSENSUS)


for column in PRESENCE_COLUMNS:
    models.BooleanField().contribute_to_class(Item, column)

IMPORT_COMMITTED = Q(row__lt=F("batch__size"))
DECIDED = Q(basis__in=[Item.Basis.MAJORITY, Item.Basis.DECISION, Item.Basis.IMPORT, Item.Basis.FIX])
CLOSED = ~Q(fate="") | DECIDED


class Content(models.Model):
    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="content")
    question = VerbatimTextField()
    answer = VerbatimTextField(null=True)
    reference_answer = VerbatimTextField(null=True)
    # The imported steps, or the computed ones once a label refers to one, so that step numbers stay stable.
    fixed_steps = VerbatimJSONField(null=True)
    source_id = VerbatimTextField(null=True)
    source = models.TextField(default="{}")  # the whole row as JSON text; it may hold labels

    @cached_property
    def steps(self) -> list[str]:
        return self.fixed_steps or (split_steps(self.answer) if self.answer else [])

    def freeze_steps(self) -> None:
        if self.fixed_steps is None:
            self.fixed_steps = self.steps
            self.save(update_fields=["fixed_steps"])
