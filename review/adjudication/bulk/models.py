from django.db import models
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from annotator.items.models import Item
from mathvet.accounts.models import User
from mathvet.db.frozen import VerbatimJSONField


class BulkAction(models.Model):
    """One action on a selection of items. Its entries hold what is needed to undo it."""

    class Kind(models.TextChoices):
        SEND_TO_REVIEW = "send_to_review", _("Sent to review")
        ACCEPT_MAJORITY = "accept_majority", _("Accepted the majority")

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="bulk_actions")
    kind = models.CharField(max_length=20, choices=Kind)
    actor = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    item_count = models.PositiveIntegerField(default=0)
    last_event_id = models.BigIntegerField(default=0)  # a history entry with a higher id is later than the action
    restored_count = models.PositiveIntegerField(null=True)  # None until the action is undone


class BulkActionEntry(models.Model):
    """The state of one item before a bulk action. It is deleted when the action is undone."""

    action = models.ForeignKey(BulkAction, models.CASCADE, related_name="entries")
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    snapshot = VerbatimJSONField()  # from `lifecycle.take_snapshots`
