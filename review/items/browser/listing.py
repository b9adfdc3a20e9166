"""One page of the item browser, with the labels that are visible to the user."""

import time
from collections import Counter
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotator.batches.access import gets_hidden_checks
from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.items.pagination import Page, get_page
from annotator.items.patterns import from_pattern
from annotator.labelling.models import Serving, Vote
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from annotator.taxonomy import PRIMARY_SIDE, SIDES, Labels, Side
from mathvet.accounts.models import User
from review.items.browser.filters import filter_items, has_label_revealing_filter
from review.items.browser.selection import record_search_disclosure

SEARCH_CHUNK_SIZE = 5000
SEARCH_TIMEOUT_SECONDS = 0.1


class ItemRow(NamedTuple):
    item: Item
    labels_shown: bool
    row_shown: bool
    own_vote: Labels | None

    @property
    def vote_counts(self) -> list[tuple[Labels, int]]:
        return Counter(from_pattern(self.item.pattern)).most_common()

    @property
    def disputed_texts(self) -> list[tuple[Side, str]]:
        """The texts besides the question that a vote or the verdict faults, if the labels are shown."""
        judgements = [self.item.labels, *from_pattern(self.item.pattern)] if self.labels_shown else []
        faulted_sides = {fault.side for labels in judgements for fault in labels.faults} - {PRIMARY_SIDE}
        return [(side, getattr(self.item.content, side.text_field)) for side in SIDES.values() if side in faulted_sides]


class ItemPage(NamedTuple):
    lines: list[ItemRow]
    next_start: int | None
    unfinished: bool  # the search timed out before the page was full


def list_items(user: User, batch: Batch, filters: dict[str, Any], page_size: int) -> ItemPage:
    matches, start = filter_items(user, batch, filters), filters["start"] or 0
    base_queryset = load_listed_items(Item.objects.all())
    hides_rows, timed_out = gets_hidden_checks(user, batch), False
    if hides_rows:
        items, next_start = _get_page_in_serving_order(user, batch, matches, base_queryset, start, page_size)
    elif filters["q"] and user.is_reviewer:
        items, next_start, timed_out = _search_items(
            matches, base_queryset, range(start, batch.size, SEARCH_CHUNK_SIZE), page_size
        )
    else:
        items, next_start = get_page(matches, start, page_size, load_queryset=base_queryset)
    if next_start is None:
        record_search_disclosure(user, batch, filters)
    return ItemPage(build_rows(user, items, filters, hides_rows=hides_rows), next_start, timed_out)


def load_listed_items(items: QuerySet[Item]) -> QuerySet[Item]:
    return items.select_related("content").defer("content__source", "content__fixed_steps", "traits")


def build_rows(user: User, items: list[Item], filters: dict[str, Any], *, hides_rows: bool = False) -> list[ItemRow]:
    """Return a row for each of `items`, which matched `filters`, and record the labels that it shows to `user`."""
    revealed = reveal_labels(user, items, Access.REQUEST if has_label_revealing_filter(filters) else Access.BROWSE)
    own_labels = {vote.item_id: vote.labels for vote in Vote.objects.filter(item__in=items, annotator=user)}
    return [
        ItemRow(item, item.pk in revealed, item.pk in revealed or not hides_rows, own_labels.get(item.pk))
        for item in items
    ]


def _get_page_in_serving_order(
    user: User, batch: Batch, matches: QuerySet[Item], base_queryset: QuerySet[Item], offset: int, page_size: int
) -> Page[Item]:
    """Return the page of `matches` from `offset`, in the order of serving, which reveals no row number."""
    servings = Serving.objects.filter(batch=batch, user=user, item__in=matches).order_by("served_at", "pk")
    item_ids = list(servings.values_list("item", flat=True)[offset : offset + page_size + 1])
    items = base_queryset.in_bulk(item_ids[:page_size])
    return Page([items[pk] for pk in item_ids[:page_size]], offset + page_size if len(item_ids) > page_size else None)


def _search_items(
    matches: QuerySet[Item], base_queryset: QuerySet[Item], chunk_starts: range, page_size: int
) -> tuple[list[Item], int | None, bool]:
    """Search `matches` chunk by chunk, and return the items, the next start row and whether the search timed out.

    A rare search term requires a full scan, so partial results are returned after SEARCH_TIMEOUT_SECONDS.
    """
    items: list[Item] = []
    deadline = time.monotonic() + SEARCH_TIMEOUT_SECONDS
    for start in chunk_starts:
        if start > chunk_starts.start and (len(items) >= page_size or time.monotonic() > deadline):
            return items, start, len(items) < page_size
        page = get_page(
            matches.filter(row__lt=start + chunk_starts.step),
            start,
            page_size - len(items),
            load_queryset=base_queryset,
        )
        items += page.entries
        if page.next_start is not None:
            return items, page.next_start, False
    return items, None, False
