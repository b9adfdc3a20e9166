"""Reads one sheet of an xlsx workbook, with each cell as a spreadsheet displays it.

The sheet's XML is streamed here because no library does all that is needed: calamine drops number formats and
allocates every cell up to the last one, and openpyxl takes 1.6 times as long and gives either formulas or their
results, so that a formula that was never calculated would be an empty cell.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, parse

from annotator.importing.readers.cell_formats import BUILT_IN_FORMATS, GENERAL, format_number
from annotator.importing.readers.grid import records_to_rows
from annotator.importing.readers.headers import HEADER_SEARCH_ROWS, Record, count_expected_columns, find_header
from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.limits import check_expansion, check_unpacked_size
from annotator.importing.readers.rows import MAX_ROW_SIZE, Rejection, Row, build_size_rejection, is_blank
from mathvet.errors import UserError
from mathvet.translation import gettext as _

ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
XML_BLOCK_SIZE = 16 * 1024
_ESCAPED_CHARACTER = re.compile(r"_x([0-9A-Fa-f]{4})_")
_COLUMN_LETTERS = re.compile(r"[A-Z]{1,3}")
# zipfile raises RuntimeError for a member with a password or an unknown compression.
_MALFORMED_WORKBOOK_ERRORS = (zipfile.BadZipFile, ParseError, LookupError, ValueError, RuntimeError)


def is_workbook(file: InputFile) -> bool:
    return file.head_bytes.startswith((ZIP_SIGNATURE, XLS_SIGNATURE))


def read_workbook(file: InputFile) -> Iterator[Row | Rejection]:
    try:
        with file.open_seekable() as stream, zipfile.ZipFile(stream) as archive:
            workbook = _Workbook(archive, file)
            if (sheet_name := _select_sheet(workbook, file)) is not None:
                file.read_context.schema.update(sheet=sheet_name, sheets=list(workbook.path_by_sheet))
                yield from records_to_rows(workbook.iter_records(sheet_name), file, keeps_extra_cells=True)
    except _MALFORMED_WORKBOOK_ERRORS as error:
        message = _(
            "The file is not an xlsx workbook that can be opened (%(cause)s). "
            "Save an xls, xlsb, ods or password-protected workbook as plain xlsx, and extract a zip archive."
        )
        raise UserError(message % {"cause": error}) from error


def _select_sheet(workbook: _Workbook, file: InputFile) -> str | None:
    """Return the requested sheet, else the first visible one with the most expected columns, or None if it is empty."""
    requested_name = file.read_context.sheet
    if requested_name and requested_name not in workbook.path_by_sheet:
        message = _("The workbook has no sheet called %(name)s. Its sheets are: %(sheets)s.")
        raise UserError(message % {"name": requested_name, "sheets": ", ".join(workbook.path_by_sheet)})
    if requested_name:
        return requested_name
    match_count_by_sheet = {}
    for name in workbook.visible_sheets:
        first_records = list(islice(workbook.iter_records(name), HEADER_SEARCH_ROWS))
        if header := find_header(first_records, file.expected_keys):
            match_count_by_sheet[name] = count_expected_columns(header.cells, file.expected_keys)
    selected_name = max(match_count_by_sheet, key=match_count_by_sheet.__getitem__, default=None)
    if other_names := [name for name in match_count_by_sheet if name != selected_name]:
        message = _("The sheet %(name)s was read. These sheets were not: %(others)s.")
        file.read_context.add_note(message % {"name": selected_name, "others": ", ".join(other_names)})
    return selected_name


class _Workbook:
    def __init__(self, archive: zipfile.ZipFile, file: InputFile) -> None:
        unpacked_size = sum(part.file_size for part in archive.filelist)
        check_unpacked_size(unpacked_size)
        check_expansion(unpacked_size, file.size)
        self._archive, self._file = archive, file
        self._part_by_path = {part.filename.replace("\\", "/").lower(): part for part in archive.filelist}
        workbook_path = self._read_relationships("")["officeDocument"]
        root, paths = self._parse_part(workbook_path), self._read_relationships(workbook_path)
        namespace = root.tag.removesuffix("workbook")  # differs between transitional and strict workbooks
        self._value_tag, self._text_tag, self._run_tag = (namespace + name for name in ("v", "t", "r"))
        self.path_by_sheet: dict[str, str] = {}
        self.visible_sheets: list[str] = []
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            relationship_id = next(value for name, value in sheet.items() if name.endswith("}id"))
            self.path_by_sheet[sheet.attrib["name"]] = paths[relationship_id]
            if sheet.get("state", "visible") == "visible":
                self.visible_sheets.append(sheet.attrib["name"])
        self._uses_1904_dates = any(part.get("date1904") in ("1", "true") for part in root.iterfind("{*}workbookPr"))
        self._format_by_style = self._read_number_formats(paths.get("styles", ""))
        self._shared_strings = list(self._iter_shared_strings(paths.get("sharedStrings", "")))

    def iter_records(self, sheet_name: str) -> Iterator[Record | Rejection]:
        """Yield the rows of the sheet that have a value. Each ends at its last value."""
        part = self._part_by_path[self.path_by_sheet[sheet_name]]
        row_number = unpacked_size = 0
        with self._archive.open(part) as stream:
            for index, row in enumerate(_iter_children(stream, "*/{*}sheetData")):
                row_number = int(row.get("r") or row_number + 1)
                cells, row_size = self._read_cells(row)
                unpacked_size += row_size
                if not index % 64 or row_size > 65536:
                    self._file.read_context.fraction_read = fraction_read = stream.tell() / part.file_size
                    check_expansion(unpacked_size, self._file.size, fraction_read)
                if row_size > MAX_ROW_SIZE:
                    yield build_size_rejection(row_number, str(cells[0]))
                elif not all(map(is_blank, cells)):
                    yield Record(row_number, cells)

    def _read_cells(self, row: Element) -> tuple[list[Any], int]:
        """Return the values of `row`, and their approximate size in bytes."""
        cells: list[Any] = []
        column_index, text_size = -1, 0
        for cell in row:
            reference, cell_type = cell.get("r"), cell.get("t")
            column_index = _parse_column_index(reference.rstrip("0123456789")) if reference else column_index + 1
            value: Any = cell.findtext(self._value_tag)
            if not value:
                value = self._read_cell_without_value(cell) if len(cell) else ""
                if not value:
                    continue
                text_size += len(value)
            elif cell_type == "s":
                value = self._shared_strings[int(value)]
                text_size += len(value)
            elif cell_type is None or cell_type == "n":
                value = format_number(
                    value, self._format_by_style.get(cell.get("s", "0"), GENERAL), self._uses_1904_dates
                )
            else:  # a boolean, a formula's text, an error such as #NAME?, or an ISO date
                value = value in ("1", "true") if cell_type == "b" else _unescape_text(value)
            if column_index == len(cells):
                cells.append(value)
            else:
                cells += [""] * (column_index + 1 - len(cells))
                cells[column_index] = value
        return cells, text_size + 8 * len(cells)

    def _read_cell_without_value(self, cell: Element) -> str:
        """Return the inline string of `cell`, or its formula if no spreadsheet has calculated it."""
        if cell.get("t") == "inlineStr":
            return "".join(map(self._read_text, cell))
        formula = cell.findtext("{*}f")
        return f"={formula}" if formula and cell.get("t") != "str" else ""

    def _read_text(self, string: Element) -> str:
        """Return the text of `string`, joining its formatted runs and omitting phonetic annotations."""
        text = string.findtext(self._text_tag) or ""
        for run in string.findall(self._run_tag):
            text += run.findtext(self._text_tag) or ""
        return _unescape_text(text) if "_x" in text else text

    def _iter_shared_strings(self, path: str) -> Iterator[str]:
        if path in self._part_by_path:
            with self._archive.open(self._part_by_path[path]) as stream:
                yield from map(self._read_text, _iter_children(stream, "*"))

    def _read_number_formats(self, path: str) -> dict[str, str]:
        """Return the number format for each value of a cell's `s` attribute."""
        if path not in self._part_by_path:
            return {}
        root = self._parse_part(path)
        format_by_id = BUILT_IN_FORMATS | {
            int(entry.attrib["numFmtId"]): entry.get("formatCode", GENERAL)
            for entry in root.iterfind("{*}numFmts/{*}numFmt")
        }
        return {
            str(index): format_by_id.get(int(style.get("numFmtId", 0)), GENERAL)
            for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf"))
        }

    def _read_relationships(self, path: str) -> dict[str, str]:
        """Return the paths that the part at `path` references, keyed both by relationship id and by type."""
        directory, name = posixpath.split(path)
        return {
            key: posixpath.normpath(posixpath.join(directory, entry.attrib["Target"])).lstrip("/").lower()
            for entry in self._parse_part(posixpath.join(directory, "_rels", f"{name}.rels"))
            for key in (entry.attrib["Id"], posixpath.basename(entry.attrib["Type"]))
        }

    def _parse_part(self, path: str) -> Element:
        with self._archive.open(self._part_by_path[path]) as stream:
            return parse(stream).getroot()


def _iter_children(stream: IO[bytes], parent_path: str) -> Iterator[Element]:
    """Yield the children of the element at `parent_path` in the XML `stream`, keeping only one block's in memory.

    `iterparse` would report every descendant too, which takes longer than parsing it.
    """
    builder = TreeBuilder()
    document = builder.start("document", {})  # gives access to the tree while it is being built
    parser, parent = XMLParser(target=builder), None
    while block := stream.read(XML_BLOCK_SIZE):
        parser.feed(block)
        if parent is not None or (parent := document.find(parent_path)) is not None:
            complete_children = parent[:-1]
            del parent[:-1]
            yield from complete_children
    parser.close()
    yield from document.iterfind(f"{parent_path}/*")


@lru_cache(maxsize=16384)
def _parse_column_index(letters: str) -> int:
    if not _COLUMN_LETTERS.fullmatch(letters):
        raise ValueError(letters)
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _unescape_text(text: str) -> str:
    """Replace each `_xHHHH_` in `text` by its UTF-16 code unit."""
    code_units = _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text)
    return code_units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
