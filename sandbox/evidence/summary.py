"""Counts and lists a batch's evidence."""

from typing import Any

from django.db.models import QuerySet

from annotator.batches.models import Batch
from annotator.flags.queries import count_flags, get_codes_by_item, get_flagged_items
from annotator.items.models import Item
from sandbox.evidence.models import EVIDENCE, ItemEvidence
from sandbox.evidence.results import Flag


def get_current_items(batch: Batch) -> QuerySet[Item]:
    return batch.items.exclude(fate=Item.Fate.FIXED)


def summarize_evidence(batch: Batch) -> dict[str, Any]:
    """Return the evidence counts of `batch`. Item versions that a fix replaced are excluded."""
    stored = ItemEvidence.objects.filter(batch=batch).exclude(item__fate=Item.Fate.FIXED)
    return {
        "answers": get_current_items(batch).filter(has_answer=True).count(),
        "checked": stored.count(),
        "out_of_date": stored.filter(version__lt=EVIDENCE.version).count(),
        "flags": count_flags(batch, EVIDENCE),
        "in_review": batch.item_set.filter(status=Item.Status.REVIEW, reason=Item.Reason.EVIDENCE).count(),
    }


def list_flags(
    batch: Batch, flag: Flag | None = None, start: int = 0, limit: int | None = None
) -> list[dict[str, Any]]:
    """Return the flags of the current version of up to `limit` rows from row `start`, filtered by `flag` if given."""
    items = (get_flagged_items(batch, flag) if flag else get_current_items(batch)).filter(row__gte=start)
    page = items.order_by("row")[:limit]
    codes_by_item = get_codes_by_item(page, EVIDENCE)
    return [
        {
            "id": pk,
            "row": row,
            "flags": codes_by_item.get(pk, []),
            "out_of_date": version is not None and EVIDENCE.is_out_of_date(version),
        }
        for pk, row, version in page.values_list("pk", "row", "evidence__version")
    ]
