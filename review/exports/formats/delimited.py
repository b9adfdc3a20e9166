"""CSV for spreadsheets."""

import csv
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from annotator.importing.readers.formula_guard import add_guard
from review.exports.reader import ExportReader
from review.exports.tables import ITEM_COLUMNS, build_item_record, to_cell_value


def write_output(reader: ExportReader, path: Path) -> None:
    escaped_count = 0

    def escape_cell(value: Any) -> Any:
        nonlocal escaped_count
        if type(value) is not str:
            return to_cell_value(value)
        cell = add_guard(value)
        escaped_count += len(cell) != len(value)
        return cell

    # Without the byte order mark, Excel decodes the file with the system's legacy code page.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv_writer = csv.writer(file)
        csv_writer.writerow(ITEM_COLUMNS)
        for rows in reader.iter_chunks():
            csv_writer.writerows(map(escape_cell, build_item_record(row).values()) for row in rows)
    if escaped_count:
        note = _(
            "Cells that a spreadsheet would run as a formula: %(count)d. Each now starts with an apostrophe. "
            "The other formats keep such text as it is."
        )
        reader.notes.append(note % {"count": escaped_count})
