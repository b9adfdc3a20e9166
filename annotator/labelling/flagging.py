"""Stores a producer's flags, and applies their effects on review and on the serving order."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from annotator.batches.models import Batch
from annotator.flags.models import ItemFlag
from annotator.flags.queries import list_contradiction_codes
from annotator.flags.registry import Producer
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.settling import resettle_items
from annotator.labelling.suspects import reorder_suspects
from mathvet.db.bulk import insert_rows

_COLUMNS = ("item_id", "batch_id", "row", "code", "producer_version", "related_row", "details")


class NewFlag(NamedTuple):
    code: str
    related_row: int | None = None
    details: Any = None  # any JSON value
    producer_version: int | None = None  # set it only for a cached result; the default is the current version


@transaction.atomic
def replace_flags(producer: Producer, flags_by_item: Mapping[int, Sequence[NewFlag]]) -> None:
    """Replace the flags that `producer` set on each item id in `flags_by_item`. An empty sequence clears them.

    This locks the items, so pass at most a few thousand per transaction.
    """
    if unknown_codes := {flag.code for flags in flags_by_item.values() for flag in flags} - set(producer.flag_codes):
        raise ValueError(f"The producer {producer.code!r} has not registered the flag codes {sorted(unknown_codes)}.")
    locked_items = lifecycle.lock_items(Item.objects.filter(pk__in=flags_by_item))
    item_ids_by_batch, rows = defaultdict(list), []
    for item_id, batch_id, row in locked_items.values_list("pk", "batch", "row"):
        item_ids_by_batch[batch_id].append(item_id)
        for code, related_row, details, version in flags_by_item[item_id]:
            details_json = None if details is None else json.dumps(details)
            version = producer.version if version is None else version
            rows.append((item_id, batch_id, row, str(code), version, related_row, details_json))
    ItemFlag.objects.filter(item__in=flags_by_item, producer=producer.code).delete()
    if rows:
        insert_rows(ItemFlag, _COLUMNS, rows, producer=producer.code)
    if producer.contradicts_answer or producer.marks_suspects:
        for batch in Batch.objects.filter(pk__in=item_ids_by_batch):
            if producer.contradicts_answer:
                _update_contradictions(batch, item_ids_by_batch[batch.pk])
            if producer.marks_suspects and batch.suspects_first:
                reorder_suspects(batch, item_ids_by_batch[batch.pk])


def _update_contradictions(batch: Batch, item_ids: Collection[int]) -> None:
    """Make `Item.contradicted` match the flags. It is a column so that settling a vote needs no further query."""
    is_flagged = Exists(ItemFlag.objects.filter(item=OuterRef("pk"), code__in=list_contradiction_codes()))
    items = Item.objects.filter(pk__in=item_ids).annotate(flagged=is_flagged)
    if contradicted_by_id := dict(items.filter(Q(flagged=True) | Q(contradicted=True)).values_list("pk", "flagged")):
        resettle_items(batch, lifecycle.apply_evidence(contradicted_by_id))
