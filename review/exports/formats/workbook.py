"""The xlsx format. Text that exceeds the cell limit, and rows that exceed the sheet limit, continue
in another sheet.
"""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell
from xlsxwriter.worksheet import Worksheet

from annotator.importing.exported.files import OVERFLOW_SHEET_NAME, TEXT_CHUNK_LENGTH
from review.exports.reader import ExportReader
from review.exports.tables import ITEM_COLUMNS, VOTE_COLUMNS, build_item_record, iter_vote_records, to_cell_value

MAX_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767  # in UTF-16 code units
_WIDE_COLUMN_PATTERN = re.compile(r"(fixed_)?(question|answer)|note|text|source")
_ESCAPE_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4})")


def write_output(reader: ExportReader, path: Path) -> None:
    columns = [name for name in ITEM_COLUMNS if name not in ("votes", "fixed_votes")]
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        workbook = Workbook(path, {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True})
        overflow_table = _TableWriter(
            workbook, OVERFLOW_SHEET_NAME, ["sheet", "cell", "part", "text", "row", "batch", "column"]
        )
        items, votes = (
            _TableWriter(workbook, "items", columns, overflow_table),
            _TableWriter(workbook, "votes", VOTE_COLUMNS, overflow_table),
        )
        items.add_sheet()
        votes.add_sheet()
        for rows in reader.iter_chunks():
            for row in rows:
                record = build_item_record(row)
                items.append_row([record[name] for name in columns])
                for vote in iter_vote_records(row):
                    votes.append_row(list(vote.values()))
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the underlying OSError, such as ENOSPC
    if truncated_count := items.truncated_count + votes.truncated_count:
        note = _("Texts too long for a cell: %(count)d. Each goes on in the sheet “%(sheet)s”.")
        reader.notes.append(note % {"count": truncated_count, "sheet": OVERFLOW_SHEET_NAME})
    for table in (items, votes, overflow_table):
        if table.sheet_count > 1:
            note = _("The sheet “%(sheet)s” is full, and goes on in further sheets: %(count)d.")
            reader.notes.append(note % {"sheet": table.name, "count": table.sheet_count - 1})


class _EscapingWorksheet(Worksheet):
    @staticmethod
    def _escape_control_characters(data: object) -> str:
        """Override XlsxWriter's method, which misses overlapping escape sequences such as `_x0041_x0042_`."""
        return _ESCAPE_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", str(data))


class _TableWriter:
    """Writes rows under one header, adding sheets as needed. `overflow_table` receives the remainder of long texts."""

    def __init__(
        self, workbook: Workbook, name: str, columns: Iterable[str], overflow_table: _TableWriter | None = None
    ) -> None:
        self._workbook, self.name, self._columns, self._overflow_table = workbook, name, list(columns), overflow_table
        self.sheet_count = self.truncated_count = 0
        self._row_index = MAX_ROWS

    def add_sheet(self) -> None:
        self.sheet_count += 1
        self._sheet = self._workbook.add_worksheet(
            self.name if self.sheet_count == 1 else f"{self.name} {self.sheet_count}", _EscapingWorksheet
        )
        self._sheet.freeze_panes(1, 0)
        for column_index, name in enumerate(self._columns):
            self._sheet.set_column(
                column_index, column_index, 50 if _WIDE_COLUMN_PATTERN.fullmatch(name) else max(len(name) + 3, 12)
            )
        self._sheet.write_row(0, 0, self._columns, self._workbook.add_format({"bold": True}))
        self._row_index = 1

    def append_row(self, values: Sequence[Any]) -> None:
        if self._row_index == MAX_ROWS:
            self.add_sheet()
        for column_index, value in enumerate(map(to_cell_value, values)):
            if isinstance(value, bool):
                self._sheet.write_boolean(self._row_index, column_index, value)
            elif isinstance(value, int | float):
                self._sheet.write_number(self._row_index, column_index, value)
            elif value:
                self._sheet.write_string(
                    self._row_index, column_index, self._truncate_text(value, column_index, values)
                )
        self._row_index += 1

    def _truncate_text(self, text: str, column_index: int, row_values: Sequence[Any]) -> str:
        if (
            self._overflow_table is None
            or len(text) <= TEXT_CHUNK_LENGTH
            or len(text.encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH
        ):
            return text
        self.truncated_count += 1
        for part_number, start in enumerate(range(TEXT_CHUNK_LENGTH, len(text), TEXT_CHUNK_LENGTH), 2):
            self._overflow_table.append_row(
                [
                    self._sheet.name,
                    xl_rowcol_to_cell(self._row_index, column_index),
                    part_number,
                    text[start : start + TEXT_CHUNK_LENGTH],
                    # Unlike the cell reference, these still identify the text after the sheet is sorted.
                    *(row_values[self._columns.index(name)] for name in ("row", "batch")),
                    self._columns[column_index],
                ]
            )
        return text[:TEXT_CHUNK_LENGTH] + _(" [goes on in the sheet “%(sheet)s”]") % {"sheet": OVERFLOW_SHEET_NAME}
