"""Rejects the fragments into which an unquoted line break splits a CSV or TSV row.

A record with fewer cells than the header is either such a fragment, or a row that omits its trailing empty cells.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from annotator.importing.readers.headers import HEADER_SEARCH_ROWS, Record
from annotator.importing.readers.rows import MAX_ROW_SIZE, Rejection, is_blank
from mathvet.errors import UserError
from mathvet.translation import gettext as _

MAX_RUN_LENGTH = 1000
LOOKBEHIND_RECORDS = 10
_TOKEN = re.compile(r"\s*[\w.@/-]*\s*", re.ASCII)  # an id, a number or a label, as opposed to free text
_CLAUSE_BOUNDARY = re.compile(r'[^"]*[\w)$][,;] [a-z]')


def reject_fragments(records: Iterator[Record | Rejection], header: Record) -> Iterator[Record | Rejection]:
    """Yield `records`, replacing each run of fragments, and the adjacent rows that it may belong to, by a rejection.

    Raise `UserError` if unquoted text holds separators too, because a fragment can then have the width of a row.
    """
    width = max(number for number, name in enumerate(header.cells, 1) if not is_blank(name))
    if width < 2:
        yield from records
        return
    for record in records:
        yield record
        if record.line >= header.line:
            break
    sample = list(islice(records, HEADER_SEARCH_ROWS))
    shape = _TableShape(width, [record for record in sample if isinstance(record, Record)])
    recent_records: deque[Record] = deque(maxlen=LOOKBEHIND_RECORDS)
    for result in _join_fragments(chain(sample, records), shape):
        if isinstance(result, Record):
            recent_records.append(result)
        if shape.first_fragment_line:
            if split_record := next(filter(shape.has_separator_in_text, recent_records), None):
                raise _build_unquoted_file_error(shape.first_fragment_line, split_record.line)
            recent_records.clear()
        yield result


def _join_fragments(records: Iterator[Record | Rejection], shape: _TableShape) -> Iterator[Record | Rejection]:
    previous: Record | Rejection | None = None  # withheld until the next record shows that it is complete
    run: list[Record] = []  # consecutive records that may be fragments
    broken: list[Record | Rejection] = []  # the records of the next rejection
    run_size = 0
    for following in chain(records, [None]):
        if isinstance(following, Record) and shape.may_be_fragment(following):
            run.append(following)
            run_size += len(following.text)
            if len(run) < MAX_RUN_LENGTH and run_size < MAX_ROW_SIZE:
                continue
            following = None
        if run and shape.has_fragment(run):
            shape.first_fragment_line = shape.first_fragment_line or run[0].line
            if previous is not None and not shape.may_continue(previous, run):
                yield previous
            elif previous is not None:
                broken.append(previous)
            broken += run
            if isinstance(following, Record) and shape.may_precede(run[-1], following):
                broken.append(following)
                following = None
            previous = _build_rejection(broken, shape.width)
            if following is not None or len(previous.text) > MAX_ROW_SIZE:
                yield previous
                previous = following
            run, broken, run_size = [], [], 0
            continue
        if previous is not None:
            yield previous
        if run:
            yield from run
            run, run_size = [], 0
        previous = following
    if previous is not None:
        yield previous


def _build_rejection(records: Sequence[Record | Rejection], width: int) -> Rejection:
    text = "".join(record.text for record in records)
    if isinstance(records[0], Rejection):
        return records[0]._replace(text=text)
    reason = _(
        "A line here does not have the header's %(columns)d cells, so a line break may have split a row. "
        "Quote text that holds a line break, and write a separator for each empty cell."
    )
    return Rejection(records[0].line, reason % {"columns": width}, text)


def _build_unquoted_file_error(fragment_line: int, separator_line: int) -> UserError:
    message = _(
        "Text outside quotes seems to hold a line break (line %(line)d) and a separator (line %(other)d), so rows "
        "cannot be told from their fragments. Quote such text and double its quotes, or save the file as JSON Lines."
    )
    return UserError(message % {"line": fragment_line, "other": separator_line})


class _TableShape:
    """What the first records below a header of `width` cells show about a complete row."""

    def __init__(self, width: int, sample: Sequence[Record]) -> None:
        self.width = width
        self.first_fragment_line = 0
        self._usually_has_spaces = 2 * sum(_has_leading_space(record.cells) for record in sample) > len(sample)
        self._detects_prose = 2 * sum(map(_is_prose, sample)) <= len(sample) or len(sample) < 4
        complete_rows = [record.cells for record in sample if not self.may_be_fragment(record)]
        self._has_complete_rows = bool(complete_rows)
        self._writes_empty_cells = any(not cells[self.width - 1] for cells in complete_rows)
        self._starts_with_token = bool(complete_rows) and all(_TOKEN.fullmatch(cells[0]) for cells in complete_rows)
        self._ends_with_token = all(_TOKEN.fullmatch(cells[-1]) for cells in complete_rows)

    def may_be_fragment(self, record: Record) -> bool:
        cells = record.cells
        return len(cells) < self.width or (cells[1][:1] == " " and self._detects_prose and _is_prose(record))

    def has_fragment(self, run: Sequence[Record]) -> bool:
        """Return whether `run` holds a fragment, as opposed to rows that omit their trailing empty cells."""
        if any(map(self._is_continuation, run)):
            return True
        for start, first in enumerate(run if self._has_complete_rows else ()):
            joined_width = len(first.cells)
            for record in run[start + 1 : start + self.width]:
                joined_width += len(record.cells) - 1
                if joined_width == self.width and (
                    self._writes_empty_cells or not _TOKEN.fullmatch(first.cells[-1] + record.cells[0])
                ):
                    return True
        return False

    def may_continue(self, previous: Record | Rejection, run: Sequence[Record]) -> bool:
        """Return whether `run` may be the rest of the last cell of `previous`."""
        if isinstance(previous, Rejection) or sum(record.text.count('"') for record in run) % 2:
            return True
        if _ends_with_quoted_cell(previous) or not self._is_continuation(run[0]):
            return False
        return not self._ends_with_token or bool(_TOKEN.fullmatch(run[0].cells[0]))

    def may_precede(self, last: Record, following: Record) -> bool:
        """Return whether `last` may be the start of the first cell of `following`."""
        if following.text.startswith('"') or last.text.rstrip().endswith('"') or self._starts_with_token:
            return False
        return len(last.cells) == 1 or _is_prose(last)

    def has_separator_in_text(self, record: Record) -> bool:
        """Return whether a separator seems to have split a cell of `record`, as in `So, 2` or `(1,2)`."""
        cells = record.cells
        if any(cells[self.width :]):
            return True
        if record.text.startswith('"') or _ends_with_quoted_cell(record):
            return False
        if any(
            left.count("(") > left.count(")") and right.count(")") > right.count("(") for left, right in pairwise(cells)
        ):
            return True
        return _has_leading_space(cells) and not self._usually_has_spaces

    def _is_continuation(self, record: Record) -> bool:
        """Return whether `record` does not start as a row does."""
        if len(record.cells) == 1 or (self._detects_prose and _is_prose(record)):
            return True
        return self._starts_with_token and not _TOKEN.fullmatch(record.cells[0])


def _ends_with_quoted_cell(record: Record) -> bool:
    return record.text.rstrip("\r\n").endswith('"' + record.cells[-1].replace('"', '""') + '"')


def _has_leading_space(cells: Sequence[str]) -> bool:
    return any(cell.startswith(" ") for cell in cells[1:])


def _is_prose(record: Record) -> bool:
    """Return whether every separator in `record` is a sentence's punctuation, as in `divide, giving 4`."""
    cells = record.cells
    return all(cell.startswith(" ") for cell in cells[1:]) and bool(_CLAUSE_BOUNDARY.match(record.text[:2000]))
