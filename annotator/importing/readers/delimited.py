"""Reads CSV and TSV, detecting the separator."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from annotator.importing.readers.delimited_records import Dialect, iter_records
from annotator.importing.readers.fragments import reject_fragments
from annotator.importing.readers.grid import records_to_rows
from annotator.importing.readers.headers import HEADER_SEARCH_ROWS, Record, count_expected_columns, find_header
from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.rows import Rejection, Row

SEPARATORS = ",\t;|"
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


def read_delimited(file: InputFile) -> Iterator[Row | Rejection]:
    text, head, first_line = file.open_text(newline=""), file.head, 1
    if separator_match := SEPARATOR_LINE.match(head):
        text.readline()
        separator, head, first_line = separator_match[1], head[separator_match.end() :], 2
    else:
        separator = max(SEPARATORS, key=lambda candidate: _score_separator(head, candidate, file.expected_keys))
    file.read_context.schema.update(separator=separator, encoding=file.encoding)
    header = find_header(_parse_first_records(head, separator, first_line), file.expected_keys)
    if header is None:
        records = iter_records(text, Dialect(separator), first_line)
    else:
        dialect = Dialect(separator, _is_padded(header, file.expected_keys), len(header.cells))
        records = reject_fragments(iter_records(text, dialect, first_line), header)
    return file.track_progress(records_to_rows(records, file))


def _parse_first_records(head: str, separator: str, first_line: int = 1) -> list[Record | Rejection]:
    records = iter_records(io.StringIO(head.rstrip(), newline=""), Dialect(separator), first_line)
    return list(islice(records, HEADER_SEARCH_ROWS))


def _is_padded(header: Record, expected_keys: set[str]) -> bool:
    """Return whether `header` looks like `question, answer`, in which case a space after a separator is padding."""
    names = header.cells
    return count_expected_columns(names, expected_keys) > 1 and all(name.startswith(" ") for name in names[1:])


def _score_separator(head: str, separator: str, expected_keys: set[str]) -> tuple[int, bool, float]:
    """Score `separator` on `head`: (number of `expected_keys` in the header, whether it splits the header, fraction of
    records with the most common width).
    """
    records = _parse_first_records(head, separator)
    if (header := find_header(records, expected_keys)) is None:
        return 0, False, 0
    widths = Counter(len(record.cells) for record in records if isinstance(record, Record) and len(record.cells) > 1)
    # Otherwise the supposed header is a data row whose text contains `separator`.
    is_plausible = header is records[0] or 2 * widths.total() > len(records) - records.index(header) + 1
    expected_count = count_expected_columns(header.cells, expected_keys) if is_plausible else 0
    return expected_count, is_plausible and len(header.cells) > 1, max(widths.values(), default=0) / len(records)
