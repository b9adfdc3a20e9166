"""Converts the records of a CSV file or a sheet to rows keyed by column name, skipping title rows above the header."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from annotator.importing.readers.headers import HEADER_SEARCH_ROWS, Record, find_header
from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.rows import Rejection, Row, build_row, is_blank, to_text
from mathvet.translation import gettext as _

_MARKDOWN_RULE = re.compile(r"\|?(?: *:?-{3,}:? *\|)+(?: *:?-{3,}:?)?")


def records_to_rows(
    records: Iterator[Record | Rejection], file: InputFile, *, keeps_extra_cells: bool = False
) -> Iterator[Row | Rejection]:
    """Yield a row for each of the non-blank `records` below the header. Cells to the right of the header reject their
    row or, with `keeps_extra_cells`, become unnamed columns.
    """
    first_records = list(islice(records, HEADER_SEARCH_ROWS))
    header = find_header(first_records, file.expected_keys)
    if header is None:
        yield from (record for record in chain(first_records, records) if isinstance(record, Rejection))
        return
    if header_index := first_records.index(header):
        note = _("The header is on line %(line)d. What is above it was left out.")
        file.read_context.add_note(note % {"line": header.line})
    names = file.read_context.rename_repeated_columns(
        [to_text(cell).strip() or _name_column(index) for index, cell in enumerate(header.cells)]
    )
    unnamed_columns = [name for name, cell in zip(names, header.cells, strict=True) if is_blank(cell)]
    width = len(names)
    first_rows = first_records[header_index + 1 :]
    if first_rows and isinstance(first_rows[0], Record) and _MARKDOWN_RULE.fullmatch(first_rows[0].text.strip()):
        del first_rows[0]
    for record in chain(first_rows, records):
        if isinstance(record, Rejection):
            yield record
            continue
        cells, extra_values = record.cells, {}
        if len(cells) > width:
            extra_cells = enumerate(cells[width:], width)
            extra_values = {_name_column(index): cell for index, cell in extra_cells if not is_blank(cell)}
            cells = cells[:width]
        if cells == header.cells or _is_header_after_byte_order_mark(cells, header):
            yield Rejection(record.line, _("The row repeats the header."), record.text or to_text(list(cells)))
        elif extra_values and not keeps_extra_cells:
            reason = _("The row has %(cells)d cells and the header has %(columns)d. Quote text that holds a separator.")
            yield Rejection(record.line, reason % {"cells": len(record.cells), "columns": width}, record.text)
        else:
            values = dict(zip_longest(names, cells, fillvalue=""))
            for name in unnamed_columns:
                if is_blank(values[name]):
                    del values[name]
            yield build_row(record.line, extra_values | values if extra_values else values, record.text)


def _is_header_after_byte_order_mark(cells: Sequence[Any], header: Record) -> bool:
    """Return whether `cells` start another file that was appended to this one."""
    return cells[1:] == header.cells[1:] and str(cells[0]).startswith("\ufeff")


def _name_column(index: int) -> str:
    return f"column {index + 1}"
