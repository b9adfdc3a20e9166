from django.db import models
from django.db.models import Q

from annotator.items.models import Item, Labelled
from mathvet.accounts.models import User
from mathvet.db.frozen import VerbatimTextField


class Decision(Labelled):
    """A reviewer's labels for an item. A null question label marks the item as unresolved."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="decisions")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="decisions")
    note = VerbatimTextField(default="")
    reason = models.CharField(max_length=12, choices=Item.Reason, default="")  # why the item was in review
    decided_at = models.DateTimeField(auto_now_add=True)
    standing = models.BooleanField(default=True)  # False once reopened

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item"], condition=Q(standing=True), name="one_standing_decision")
        ]


class Claim(models.Model):
    """A reviewer's lease on an item."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="claim")
    reviewer = models.ForeignKey(User, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()
