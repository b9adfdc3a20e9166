"""Replaces the items of an import atomically.

A correction inserts its items at their final row plus STAGING_OFFSET, where they are hidden because that exceeds
`batch.size`. Its last transaction swaps them with the replaced items, so until then those stay unchanged.
"""

from django.db.models import F

from annotator.batches.models import Batch
from annotator.importing.files import list_import_sources
from annotator.importing.models import Fingerprints
from annotator.items import lifecycle

STAGING_OFFSET = 2**30  # half the range of the column `row`


def swap_staged_rows(batch: Batch, replaced_rows: range, new_rows: range) -> None:
    """Move `replaced_rows` past the end of both ranges, and the staged items to `new_rows`. Both start at one row."""
    fingerprints = Fingerprints.objects.filter(batch=batch)
    fingerprints.filter(first_row__gte=replaced_rows.start, first_row__lt=replaced_rows.stop).delete()
    fingerprints.filter(first_row__gte=STAGING_OFFSET).update(first_row=F("first_row") - STAGING_OFFSET)
    _move_rows(batch, replaced_rows, max(len(replaced_rows), len(new_rows)))
    _move_rows(batch, range(new_rows.start + STAGING_OFFSET, new_rows.stop + STAGING_OFFSET), -STAGING_OFFSET)


def _move_rows(batch: Batch, rows: range, offset: int) -> None:
    # The target range must not overlap `rows`, because uniqueness is checked after each updated row.
    items = batch.item_set.filter(row__gte=rows.start, row__lt=rows.stop)
    lifecycle.update_in_lock_order(items, row=F("row") + offset)
    for source in list_import_sources():
        source.move_records(batch.pk, rows, offset)
