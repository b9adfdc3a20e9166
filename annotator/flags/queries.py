"""Filters, counts and lists of flags. They do not check who may see the result."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q, QuerySet

from annotator.batches.models import Batch
from annotator.flags.models import ItemFlag
from annotator.flags.registry import Producer, get_flag_producer, list_flag_codes, list_producers
from annotator.items.models import Item


def get_flags(batch: Batch, flag_codes: Collection[str]) -> QuerySet[ItemFlag]:
    return ItemFlag.objects.filter(batch=batch, code__in=flag_codes)


def build_flag_filter(batch: Batch, flag_code: str) -> Q:
    """Return a filter for the items of `batch` that have `flag_code`, including versions that a fix replaced."""
    is_in_flagged_row = Q(row__in=get_flags(batch, [flag_code]).values("row"))
    if get_flag_producer(flag_code).applies_to_row:
        return is_in_flagged_row
    # Either condition alone makes SQLite scan the batch: the first for a count, the second for a list in row order.
    return is_in_flagged_row & Q(flags__batch=batch, flags__code=flag_code)


def get_flagged_items(batch: Batch, flag_code: str) -> QuerySet[Item]:
    """Return the current item versions that have `flag_code`. Use it for both a count and its list."""
    return batch.items.filter(build_flag_filter(batch, flag_code)).exclude(fate=Item.Fate.FIXED)


def count_flags(batch: Batch, producer: Producer) -> dict[str, int]:
    """Return the number of current item versions with each flag of `producer`."""
    return {code: get_flagged_items(batch, code).count() for code in producer.flag_codes}


def get_codes_by_item(items: QuerySet[Item] | Collection[int], producer: Producer) -> defaultdict[int, list[str]]:
    """Return the flag codes that `producer` stored on `items`, by item id, in the order of `producer.flag_codes`."""
    flags = ItemFlag.objects.filter(item__in=items, code__in=producer.flag_codes).values_list("item", "code")
    codes_by_item: defaultdict[int, list[str]] = defaultdict(list)
    for item_id, code in sorted(flags, key=lambda flag: producer.flag_codes.index(flag[1])):
        codes_by_item[item_id].append(code)
    return codes_by_item


def list_suspect_codes() -> list[str]:
    return list_flag_codes(producer for producer in list_producers() if producer.marks_suspects)


def list_contradiction_codes() -> list[str]:
    return list_flag_codes(producer for producer in list_producers() if producer.contradicts_answer)
