"""Maps the ids in the imported file to a batch's row numbers."""

from annotator.batches.models import Batch

AMBIGUOUS_ROW = -1  # sentinel for an id that several rows share


def map_source_ids_to_rows(batch: Batch) -> dict[str, int]:
    rows: dict[str, int] = {}
    items_with_ids = batch.originals.filter(content__source_id__isnull=False)
    for source_id, row in items_with_ids.values_list("content__source_id", "row").iterator():
        key = str(source_id).strip()
        rows[key] = AMBIGUOUS_ROW if key in rows else row
    return rows
