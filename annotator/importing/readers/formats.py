"""The registry of file formats, and `read_rows`, which selects a format by a file's content."""

from collections.abc import Callable, Collection, Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from annotator.importing.readers.columnar import is_arrow, is_parquet, read_arrow, read_parquet
from annotator.importing.readers.decompression import DECOMPRESSION_ERRORS
from annotator.importing.readers.delimited import read_delimited
from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.json_rows import JSON_SUFFIXES, is_json, read_json
from annotator.importing.readers.rows import ReadContext, Rejection, Row, normalize_column_name
from annotator.importing.readers.workbook import is_workbook, read_workbook
from mathvet.errors import UserError
from mathvet.translation import gettext as _


class FileFormat(NamedTuple):
    title: str  # shown on the upload forms
    suffixes: tuple[str, ...]  # identify its files in a Hub dataset
    matches: Callable[[InputFile], bool]
    read_rows: Callable[[InputFile], Iterator[Row | Rejection]]


# The first match reads the file. Binary formats come first, because `InputFile.head` refuses binary content.
FILE_FORMATS = (
    FileFormat("parquet", (".parquet",), is_parquet, read_parquet),
    FileFormat("Arrow", (".arrow",), is_arrow, read_arrow),
    FileFormat("xlsx", (".xlsx",), is_workbook, read_workbook),
    FileFormat("JSON, JSON Lines", JSON_SUFFIXES, is_json, read_json),
    FileFormat("CSV, TSV", (".csv", ".tsv"), lambda _file: True, read_delimited),
)
FORMAT_TITLES = ", ".join(file_format.title for file_format in reversed(FILE_FORMATS))


def read_rows(
    path: Path | str, columns: Collection[str] = (), read_context: ReadContext | None = None
) -> Generator[Row | Rejection]:
    """Yield a `Row` or a `Rejection` for each row of `path`. Raise `UserError` if the whole file is unreadable.

    `columns` are the names that the caller expects. They locate the header, the sheet, or the rows in a JSON document.
    """
    path, expected_keys = Path(path), {normalize_column_name(name) for name in columns}
    try:
        with path.open("rb") as raw_file:
            file = InputFile(path, raw_file, expected_keys, read_context or ReadContext())
            file_format = next(file_format for file_format in FILE_FORMATS if file_format.matches(file))
            file.read_context.schema.update(format=file_format.suffixes[0][1:], suffixes=path.suffixes[-2:])
            yield from file_format.read_rows(file)
    except (*DECOMPRESSION_ERRORS, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(_("%(file)s cannot be read: %(cause)s.") % {"file": path.name, "cause": cause}) from error
