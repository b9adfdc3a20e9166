"""Keyset pagination by row number, so that every page has the same cost."""

from typing import NamedTuple

from django.db.models import Model, QuerySet

MAX_ROW = 2**31 - 1


class Page[ModelT: Model](NamedTuple):
    entries: list[ModelT]
    next_start: int | None


def get_page[ModelT: Model](
    queryset: QuerySet[ModelT], start_row: int, page_size: int, *, load_queryset: QuerySet[ModelT] | None = None
) -> Page[ModelT]:
    """Return the page of `queryset` from `start_row`. Select keys first, then load them through `load_queryset`."""
    keys = list(queryset.filter(row__gte=start_row).order_by("row").values_list("pk", "row")[: page_size + 1])
    next_start = keys[page_size][1] if len(keys) > page_size else None
    if next_start is not None and next_start == keys[0][1]:
        # Keep all versions of a row on one page, even if they exceed `page_size`.
        keys, next_start = list(queryset.filter(row=next_start).values_list("pk", "row")), next_start + 1
    source = queryset.model._default_manager.all() if load_queryset is None else load_queryset
    return Page(
        list(source.filter(pk__in=[pk for pk, row in keys if row != next_start]).order_by("row", "pk")), next_start
    )
