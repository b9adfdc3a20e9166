"""Finds the header among the first records of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from annotator.importing.readers.rows import Rejection, is_blank, normalize_column_name

HEADER_SEARCH_ROWS = 30
# Up to four words, with a letter and without a sentence's or a formula's punctuation.
_COLUMN_NAME = re.compile(r"(?=.*[^\W\d])(?:[^\s?？=。$]{1,40}(?: |\Z)){1,4}(?<![.!])")


class Record(NamedTuple):
    line: int
    cells: Sequence[Any]
    text: str = ""


class _Candidate(NamedTuple):
    record: Record
    width: int  # the number of non-blank cells
    expected_count: int
    has_only_names: bool
    is_padded: bool  # a space follows each separator, as in a title that contains commas


def count_expected_columns(cells: Iterable[Any], expected_keys: set[str]) -> int:
    return len(
        expected_keys & {normalize_column_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200}
    )


def find_header(first_records: Iterable[Record | Rejection], expected_keys: set[str]) -> Record | None:
    """Return the header among `first_records`, or None if all are blank.

    It is the first record that is about as wide as the table or names an expected column, unless a later record shows
    that one to be a title. An expected name in a later record does not suffice, because data can hold such words.
    """
    candidates = [
        candidate
        for record in first_records
        if isinstance(record, Record) and (candidate := _build_candidate(record, expected_keys)).width
    ]
    if not candidates:
        return None
    modal_width = Counter(candidate.width for candidate in reversed(candidates)).most_common(1)[0][0]
    min_width = modal_width - 1 if modal_width > 3 else min(modal_width, 2)  # pandas leaves its index column unnamed
    header = next(candidate for candidate in candidates if candidate.width >= min_width or candidate.expected_count)
    for index, candidate in enumerate(candidates):
        if candidate.record.line > header.record.line and candidate.expected_count:
            starts_block = _has_gap(candidates[index - 1 : index + 1]) and not _has_gap(candidates[index : index + 2])
            if _is_title(header, candidate, starts_block):
                header = candidate
    return header.record


def _build_candidate(record: Record, expected_keys: set[str]) -> _Candidate:
    cells = [cell for cell in record.cells if not is_blank(cell)]
    return _Candidate(
        record,
        width=len(cells),
        expected_count=count_expected_columns(cells, expected_keys),
        has_only_names=all(isinstance(cell, str) and _COLUMN_NAME.fullmatch(cell.strip()[:200]) for cell in cells),
        is_padded=len(cells) > 1 and all(str(cell).startswith(" ") for cell in cells[1:]),
    )


def _has_gap(pair: Sequence[_Candidate]) -> bool:
    """Return whether a blank line separates the two candidates of `pair`."""
    first, last = pair[0].record, pair[-1].record
    return last.line > first.line + max(1, first.text.count("\n"))


def _is_title(earlier: _Candidate, later: _Candidate, starts_block: bool) -> bool:
    """Return whether `earlier` is a title above the header `later`. `starts_block` is whether a blank line precedes
    `later` and none follows it.
    """
    has_more_names = later.expected_count > earlier.expected_count
    if not later.has_only_names:
        return has_more_names and later.expected_count > 1 and later.width > earlier.width + 1
    if later.width > earlier.width:
        return later.expected_count >= earlier.expected_count
    if has_more_names and (starts_block or (earlier.is_padded and not later.is_padded)):
        return True
    return not earlier.expected_count and (
        later.expected_count == later.width or (later.expected_count > 1 and not earlier.has_only_names)
    )
