"""Refuses a file of votes or predictions whose item numbers look shifted, and so would match neighbouring items."""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal

from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing.models import RowOutcomes
from annotator.importing.records import DUPLICATE, REJECTED, iter_file_rows, list_item_imports
from mathvet.errors import UserError

_DECIMAL_NUMBER = re.compile(r"\d{1,18}(\.\d{1,18})?([eE]\+?\d{1,2})?")


def parse_integer_key(key: str) -> int | None:
    """Return the whole number in `key`, or None. pandas writes 2 as 2.0, and a spreadsheet may write 2.00E+00."""
    if key.isdecimal():
        return int(key) if len(key) < 19 else None
    if _DECIMAL_NUMBER.fullmatch(key) and (number := Decimal(key)) == int(number):
        return int(number) if number.as_tuple().exponent <= 0 else None  # type: ignore[operator]  # else it is rounded
    return None


def check_ids_not_shifted(batch: Batch, keys: Collection[int], ids: Iterable[str], *, is_explicit: bool) -> None:
    """Raise `UserError` if the integer `keys` fit the items' `ids` better with an offset of 1, or as row numbers."""
    numbers = {number for text in ids if (number := parse_integer_key(text)) is not None}
    unmatched_count = sum(key not in numbers for key in keys)
    if not numbers or not unmatched_count:
        return
    look_like_rows = not is_explicit and max(keys) <= batch.size and len(keys) <= 2 * unmatched_count
    if look_like_rows or _fits_with_offset(keys, numbers, min(numbers), max(numbers)):
        message = _(
            "The numbers look shifted, so nothing was stored: the file numbers its items from %(first)d to %(last)d, "
            "and the batch's ids run from %(first_id)d to %(last_id)d. If they are row numbers from 0, "
            "match by row (--match row, or name the column row)."
        )
        values = {"first": min(keys), "last": max(keys), "first_id": min(numbers), "last_id": max(numbers)}
        raise UserError(message % values)


def check_rows_not_shifted(batch: Batch, keys: Collection[int], *, is_explicit: bool) -> None:
    """Raise `UserError` if `keys` look like numbers from 1, or like positions in a file of which rows were left out.

    Without `is_explicit`, nothing says that they are rows, so it suffices that they can be such positions.
    """
    if not keys:
        return
    last_key, (first_gap, position_count) = max(keys), _find_skipped_positions(batch)
    if first_gap <= last_key and (
        batch.size <= last_key < position_count or (not is_explicit and last_key < batch.size)
    ):
        message = _(
            "The numbers may be shifted, so nothing was stored: duplicate or rejected rows were left out of the batch, "
            "and from row %(row)d on its rows differ from the positions in the imported file. Say which the numbers "
            "are: rows of the batch (--match row, or name the column row), or positions in that file (--match index)."
        )
        raise UserError(message % {"row": first_gap})
    check_range_not_shifted(keys, range(batch.size))


def check_range_not_shifted(keys: Collection[int], valid_keys: range) -> None:
    if keys and _fits_with_offset(keys, valid_keys, valid_keys.start, valid_keys.stop - 1):
        message = _(
            "The numbers look shifted, so nothing was stored: the file numbers its items from %(first)d to %(last)d, "
            "and the batch counts from 0 to %(last_row)d. Number them from 0, or match by id."
        )
        raise UserError(message % {"first": min(keys), "last": max(keys), "last_row": valid_keys.stop - 1})


def _fits_with_offset(keys: Collection[int], valid_keys: Collection[int], first: int, last: int) -> bool:
    """Return whether a key lies just outside `first` to `last`, and moving all keys inwards by 1 matches more."""
    offsets = [offset for offset, outside_key in ((1, first - 1), (-1, last + 1)) if outside_key in keys]
    return any(
        sum(key + offset in valid_keys for key in keys) > sum(key in valid_keys for key in keys) for offset in offsets
    )


def _find_skipped_positions(batch: Batch) -> tuple[float, int]:
    """Return the first row whose position in the imported files differs from its number, or infinity, and the number
    of positions.
    """
    first_gap, position_count = float("inf"), batch.size
    for run in list_item_imports(batch):
        if not (skipped_count := run.report["duplicates"] + run.report["rejected"]):
            continue
        position_count += skipped_count
        chunk = (
            RowOutcomes.objects.filter(file__run=run, outcomes__regex=f"[{DUPLICATE}{REJECTED}]").order_by("pk").first()
        )
        gap = (
            chunk.first_row + chunk.outcomes.replace(REJECTED, DUPLICATE).index(DUPLICATE) if chunk else run.rows.start
        )
        first_gap = min(first_gap, gap) if gap < batch.size else first_gap
    return first_gap, position_count


def list_rows_by_position(batch: Batch) -> list[int | None]:
    """Return the batch's row for each position in its imported files, counted through all of them from 0."""
    runs = list(list_item_imports(batch).prefetch_related("files"))
    rows = [entry.row for run in runs for file in run.files.order_by("pk") for entry in iter_file_rows(file)]
    if len(rows) != _find_skipped_positions(batch)[1]:
        raise UserError(_("The positions in the imported file were not recorded for this batch. Match by row or id."))
    return rows
