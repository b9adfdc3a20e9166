"""Reads a MathVet export in any of its formats as the rows of its `jsonl` format. Other tables pass through."""

import contextlib
import re
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Collection, Generator, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from annotator.importing.readers import ReadContext, Rejection, Row, read_rows, to_text
from annotator.importing.readers.formula_guard import remove_guard
from annotator.importing.readers.limits import check_expansion
from annotator.importing.readers.rows import build_row, decode_json
from annotator.taxonomy import STANDARD_SIDES
from mathvet.errors import UserError
from mathvet.translation import gettext as _

EXPORT_COLUMNS = {"row", "question", *(side.column for side in STANDARD_SIDES), "status", "source"}
DATASET_ITEMS_PATH = "data/all.parquet"
OVERFLOW_SHEET_NAME = "long texts"
TEXT_CHUNK_LENGTH = 16_000  # in characters, so that a chunk fits in a cell even if each character takes two code units
_MAX_MARKER_LENGTH = 100


def is_export_row(values: dict[str, Any]) -> bool:
    return "source" in values and values.keys() >= EXPORT_COLUMNS


@contextlib.contextmanager
def provide_dataset_items(path: Path, read_context: ReadContext) -> Iterator[Path]:
    """Yield the file of all items if `path` is an `hf` export, as a directory or a zip file. Otherwise yield `path`."""
    with contextlib.ExitStack() as stack:
        root: Any = path
        if path.is_file() and zipfile.is_zipfile(path):
            with contextlib.suppress(zipfile.BadZipFile):
                root = zipfile.Path(stack.enter_context(zipfile.ZipFile(path)))
        directories = chain([root], root.iterdir()) if isinstance(root, zipfile.Path) else [root]
        directory = next((entry for entry in directories if (entry / DATASET_ITEMS_PATH).is_file()), None)
        if directory is None:
            yield path
            return
        if (directory / "data/tasks.parquet").is_file():
            read_context.add_note(_("The tasks' files were not read. To get them, import data/tasks.parquet instead."))
        items_path = directory / DATASET_ITEMS_PATH
        if isinstance(items_path, zipfile.Path):
            items_path = _extract_member(items_path, path, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        yield items_path


def _extract_member(member: zipfile.Path, archive_path: Path, directory: Path) -> Path:
    check_expansion(member.root.getinfo(member.at).file_size, archive_path.stat().st_size)
    try:
        with member.open("rb") as packed_file, (directory / member.name).open("wb") as file:
            shutil.copyfileobj(packed_file, file)
    except (zipfile.BadZipFile, zipfile.zlib.error, RuntimeError) as error:  # type: ignore[attr-defined]
        raise UserError(_("%(file)s cannot be read: %(cause)s.") % {"file": member.at, "cause": error}) from error
    return directory / member.name


def read_table_rows(path: Path, columns: Collection[str], read_context: ReadContext) -> Generator[Row | Rejection]:
    """Yield the rows of `path` as `read_rows` does, with the changes of a `csv` or an `xlsx` export reversed."""
    with contextlib.closing(read_rows(path, columns, read_context)) as rows:
        for row in rows:
            if isinstance(row, Rejection):
                yield row
                continue
            all_rows, suffix = chain([row], rows), is_export_row(row.values) and read_context.schema["format"]
            if suffix == "csv":
                yield from map(_remove_guards, all_rows)
            elif suffix == "xlsx":
                yield from _join_sheets(path, all_rows, columns, read_context)
            else:
                yield from all_rows


def _remove_guards(row: Row | Rejection) -> Row | Rejection:
    if isinstance(row, Rejection):
        return row
    return build_row(row.line, {name: remove_guard(cell) for name, cell in row.values.items()})


def _join_sheets(
    path: Path, rows: Iterator[Row | Rejection], columns: Collection[str], read_context: ReadContext
) -> Iterator[Row | Rejection]:
    """Yield the rows of all sheets of items, each with its votes and its whole texts."""
    sheet, all_sheets = read_context.schema["sheet"], read_context.schema["sheets"]

    def list_sheets(name: str) -> list[str]:
        return [other for other in all_sheets if re.fullmatch(rf"{name}( \d+)?", other)]

    def read_sheet(name: str, expected_columns: Collection[str]) -> Iterator[Row | Rejection]:
        return read_rows(path, expected_columns, replace(read_context, sheet=name, notes=[], schema={}))

    item_sheets = list_sheets("items") if sheet == "items" and not read_context.sheet else [sheet]
    unread_sheets = set(all_sheets) - {*item_sheets, *list_sheets("votes"), *list_sheets(OVERFLOW_SHEET_NAME)}
    if not unread_sheets:
        read_context.notes.clear()  # the note that names the other sheets as unread
    with contextlib.closing(_SheetIndex()) as index:
        for name in list_sheets(OVERFLOW_SHEET_NAME):
            index.add_text_parts(_require_rows(read_sheet(name, ("sheet", "cell", "part", "text")), name))
        for name in list_sheets("votes"):
            vote_rows = _require_rows(read_sheet(name, ("row", "batch", "annotator", "version")), name)
            index.add_votes(index.join_texts(row, name) for row in vote_rows)
        for name in item_sheets:
            for row in rows if name == sheet else read_sheet(name, columns):
                yield row if isinstance(row, Rejection) else index.complete_item(row, name)


def _require_rows(rows: Iterator[Row | Rejection], sheet: str) -> Iterator[Row]:
    for row in rows:
        if isinstance(row, Rejection):
            raise UserError(f"{sheet}: {_('Line %(line)d: %(reason)s') % row._asdict()}")
        yield row


class _SheetIndex:
    """The votes and the continued texts of a workbook, in a temporary SQLite file so that memory use is constant."""

    def __init__(self) -> None:
        # The import reads its first rows and the others in different threads, but never at the same time.
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript("CREATE TABLE entry (key, position, value); CREATE INDEX keys ON entry (key)")

    def close(self) -> None:
        self._connection.close()

    def add_text_parts(self, rows: Iterator[Row]) -> None:
        for row in rows:
            values = row.values
            # The row and column stay valid when the items are sorted. Release 0.1 wrote only the cell.
            has_row_key = values.get("column") and to_text(values.get("sheet")).startswith("items")
            key = (
                _build_key(values, values["column"]) if has_row_key else repr([values.get("sheet"), values.get("cell")])
            )
            self._insert_entry(key, to_text(values.get("part")).zfill(10), to_text(values.get("text")))

    def add_votes(self, rows: Iterator[dict[str, Any]]) -> None:
        for values in rows:
            self._insert_entry(_build_key(values, ""), "", to_text(values))

    def _insert_entry(self, key: str, position: str, value: str) -> None:
        self._connection.execute("INSERT INTO entry VALUES (?, ?, ?)", [key, position, value])

    def _list_entries(self, key: str) -> list[str]:
        query = "SELECT value FROM entry WHERE key = ? ORDER BY position, rowid"
        return [value for (value,) in self._connection.execute(query, [key])]

    def join_texts(self, row: Row, sheet: str) -> dict[str, Any]:
        values = dict(row.values)
        for column_index, (name, cell) in enumerate(row.values.items()):
            marker = cell[TEXT_CHUNK_LENGTH:] if isinstance(cell, str) else ""
            if len(marker) < _MAX_MARKER_LENGTH and OVERFLOW_SHEET_NAME in marker:
                reference = repr([sheet, f"{_format_column_letters(column_index)}{row.line}"])
                if not (parts := self._list_entries(_build_key(row.values, name)) or self._list_entries(reference)):
                    message = _("The text in %(column)s is cut off, and the sheet “%(sheet)s” lacks the rest.")
                    raise UserError(message % {"column": name, "sheet": OVERFLOW_SHEET_NAME})
                values[name] = cell[:TEXT_CHUNK_LENGTH] + "".join(parts)
        return values

    def complete_item(self, row: Row, sheet: str) -> Row | Rejection:
        try:
            values = self.join_texts(row, sheet)
        except UserError as error:
            return Rejection(row.line, str(error), row.source.decode())
        votes = list(map(decode_json, self._list_entries(_build_key(values, ""))))
        values["votes"] = [vote for vote in votes if to_text(vote.get("version")) == "0"]
        if values.get("fixed_status") and "fixes" not in values:
            last_version = to_text(votes[-1].get("version")) if votes else "0"
            values["fixed_votes"] = [vote for vote in votes if to_text(vote.get("version")) == last_version != "0"]
        return build_row(row.line, values)


def _build_key(values: dict[str, Any], column: str) -> str:
    return repr([to_text(values.get("batch")), to_text(values.get("row")), column])


def _format_column_letters(index: int) -> str:
    return (_format_column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
