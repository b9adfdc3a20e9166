"""Serves suspects first: the items that have a flag from a producer with `marks_suspects`."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef
from django.db.models.functions import Abs

from annotator.batches.models import Batch
from annotator.flags.models import ItemFlag
from annotator.flags.queries import list_suspect_codes
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.models import Serving


def reorder_suspects(batch: Batch, item_ids: Collection[int] | None = None) -> None:
    """Move the unsettled suspects to the start of the serving order if `batch.suspects_first` is set, and move every
    other item back. `item_ids` limits this to the items whose flags changed.
    """
    items = batch.item_set.all() if item_ids is None else Item.objects.filter(pk__in=item_ids)
    suspect_codes = list_suspect_codes() if batch.suspects_first else []
    is_suspect = Exists(ItemFlag.objects.filter(item=OuterRef("pk"), code__in=suspect_codes))
    lifecycle.update_in_lock_order(items.filter(~is_suspect, position__lt=0), position=Abs("position"))
    unsettled_items = items.filter(status__in=[Item.Status.OPEN, Item.Status.REVIEW])
    if lifecycle.update_in_lock_order(unsettled_items.filter(is_suspect, position__gt=0), position=-Abs("position")):
        # Reset every user's cursor to the start of the serving order.
        for user_id in Serving.objects.filter(batch=batch).values_list("user", flat=True).distinct():
            recent_servings = Serving.objects.filter(batch=batch, user=user_id, served_at__isnull=False).order_by(
                "-served_at"
            )
            Serving.objects.filter(pk__in=list(recent_servings.values_list("pk", flat=True)[:1])).update(reached=None)
