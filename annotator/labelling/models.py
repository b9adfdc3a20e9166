from django.db import models
from django.db.models import Exists, OuterRef, Q, Value
from django.db.models.lookups import Exact
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from annotator.items.models import Item, Labelled
from mathvet.accounts.models import User
from mathvet.db.frozen import SeatLimit, VerbatimTextField


class Vote(Labelled):
    class Kind(models.TextChoices):
        FIRST = "first", _("First round")  # the only kind that counts in agreement
        ESCALATION = "escalation", _("Escalation")
        EXTRA = "extra", _("Extra")
        SET_ASIDE = "set_aside", _("Set aside")
        CHECK = "check", _("Hidden check")
        QUALIFICATION = "qualification", _("Qualification")

    SEATED = (Kind.FIRST, Kind.ESCALATION)
    ON_GOLD = (Kind.CHECK, Kind.QUALIFICATION)

    item = models.ForeignKey(Item, models.CASCADE, related_name="votes", db_index=False)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="votes", db_index=False)
    annotator = models.ForeignKey(User, models.PROTECT, related_name="votes", db_index=False)
    kind = models.CharField(max_length=13, choices=Kind, default=Kind.EXTRA)
    seat = models.PositiveSmallIntegerField(null=True)
    note = VerbatimTextField(default="")
    seconds = models.FloatField(null=True)  # from being served to the first submission
    cast_at = models.DateTimeField(default=timezone.now)
    # The import that stored it. Not a foreign key, which would need an index that every vote must update.
    import_id = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "annotator"], name="one_vote_per_person"),
            models.UniqueConstraint(fields=["item", "seat"], name="one_vote_per_seat"),
            models.CheckConstraint(
                condition=Q(kind__in=["first", "escalation"], seat__isnull=False)
                | (~Q(kind__in=["first", "escalation"]) & Q(seat__isnull=True)),
                name="counted_votes_have_seats",
            ),
            SeatLimit(name="vote_seat_limit"),
        ]
        indexes = [
            models.Index(fields=["batch", "annotator", "id"], name="votes_by_person"),
            models.Index(fields=["batch", "annotator", "seconds"], name="votes_by_time"),
            # OR, not IN: otherwise SQLite does not use this partial index for a query on one of the kinds.
            models.Index(
                fields=["batch", "annotator", "kind"],
                condition=Q(kind="check") | Q(kind="qualification"),
                name="votes_on_gold",
            ),
        ]


SKIPPED_OR_SEEN = Q(state="skipped") | Q(state="seen")


class Serving(models.Model):
    """The state of one item for one user. It is both the lease and the permission to vote."""

    class State(models.TextChoices):
        LEASED = "leased"
        VOTED = "voted"
        SKIPPED = "skipped"
        SEEN = "seen"  # the user saw or could have seen the item's labels, so a vote would not be blind

    item = models.ForeignKey(Item, models.CASCADE, related_name="servings", db_index=False)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    state = models.CharField(max_length=7, choices=State)
    gold_kind = models.CharField(max_length=13, choices=Vote.Kind, null=True)  # set if served as gold
    # The user's cursor in the serving order (an Item.position). The search for the next item starts there.
    reached = models.BigIntegerField(null=True)
    served_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    skip_reason = VerbatimTextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "user"], name="one_serving_per_person")]
        indexes = [
            models.Index(fields=["batch", "user", "served_at"], name="servings_in_order"),
            models.Index(fields=["batch", "user"], condition=SKIPPED_OR_SEEN, name="servings_passed_over"),
        ]


class Disclosure(models.Model):
    """Records that `user` has seen labels of `row`. Only `visibility.reveal_labels` writes it."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    row = models.PositiveIntegerField()
    version = models.PositiveIntegerField()  # the row's highest version at that time

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "user", "row"], name="one_disclosure_per_row")]


class BatchDisclosure(models.Model):
    """Records that `user` has seen the labels of all rows below `row_count`, in an export.

    With `Batch.self_review` it covers only version 0. The later versions that existed then each have a Disclosure.
    """

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    row_count = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "user"], name="one_disclosure_per_batch")]


def build_disclosed_filter(user: User) -> Q:
    """Return a filter for the items that a Disclosure or BatchDisclosure of `user` covers."""
    row_disclosures = Disclosure.objects.filter(
        Q(version__gte=OuterRef("version")) | Q(batch__self_review=False),
        batch=OuterRef("batch"),
        user=user,
        row=OuterRef("row"),
    )
    batch_disclosures = BatchDisclosure.objects.filter(
        Q(Exact(Value(0), OuterRef("version"))) | Q(batch__self_review=False),
        batch=OuterRef("batch"),
        user=user,
        row_count__gt=OuterRef("row"),
    )
    return Q(Exists(row_disclosures)) | Q(Exists(batch_disclosures))


# build_disclosed_filter for raw SQL: the item has the alias `i`, and the user is %(user)s.
DISCLOSED_SQL = """(1 <= (SELECT count(*) FROM annotator_disclosure d
        WHERE d.batch_id = i.batch_id AND d.user_id = %(user)s AND d."row" = i."row"
        AND (d.version >= i.version OR NOT (SELECT self_review FROM annotator_batch WHERE id = d.batch_id)))
    + (SELECT count(*) FROM annotator_batchdisclosure d
        WHERE d.batch_id = i.batch_id AND d.user_id = %(user)s AND d.row_count > i."row"
        AND (i.version = 0 OR NOT (SELECT self_review FROM annotator_batch WHERE id = d.batch_id))))"""
