from django.db import models

from annotator.batches.models import Batch
from annotator.items.models import Item
from mathvet.db.frozen import VerbatimJSONField


class ItemFlag(models.Model):
    """One flag that a producer set on one item. Only `annotator.labelling.flagging` writes this table."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="flags", db_index=False)
    # `batch` and `row` are copied from the item, so that a filter reads one index. `batch` has no constraint: checking
    # it would lock the batch after the item, against the lock order.
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    row = models.PositiveIntegerField()
    code = models.CharField(max_length=40)
    producer = models.CharField(max_length=20)
    producer_version = models.PositiveSmallIntegerField()
    related_row = models.PositiveIntegerField(null=True)  # another row of the batch, such as the first of two copies
    details = VerbatimJSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "code"], name="one_flag_per_code")]
        indexes = [models.Index(fields=["batch", "code", "row", "item"], name="flags_by_code")]
