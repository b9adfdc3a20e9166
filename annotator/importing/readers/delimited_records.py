"""Splits CSV or TSV text into records in linear time. A record with malformed quotes is rejected with all its lines."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import IO, NamedTuple

from annotator.importing.readers.headers import Record
from annotator.importing.readers.limits import MAX_BLANK_LINES, build_blank_lines_error
from annotator.importing.readers.rows import MAX_ROW_SIZE, Rejection, build_size_rejection
from mathvet.errors import TooLargeError
from mathvet.translation import gettext as _

MARKDOWN_FENCE = re.compile(r"```\w*\s*")  # surrounds a table copied from a chat

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_SIZE))


class Dialect(NamedTuple):
    separator: str
    is_padded: bool = False  # a space after a separator is not part of the cell
    width: int = 0  # the header's number of cells, or 0 if unknown


def iter_records(text: IO[str], dialect: Dialect, first_line: int = 1) -> Iterator[Record | Rejection]:
    """Yield the non-blank records of `text`, whose first line has the number `first_line`."""
    lines = _LineBuffer(text, first_line)
    reader = csv.reader(lines, delimiter=dialect.separator, strict=True, skipinitialspace=dialect.is_padded)
    is_tsv, last_nonblank_line = dialect.separator == "\t", first_line
    while True:
        lines.start_record()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield _recover_record(lines, dialect)
        else:
            if not any(map(str.strip, cells)):
                if lines.line_number - last_nonblank_line > MAX_BLANK_LINES:
                    raise build_blank_lines_error(lines.line_number)
                continue
            if len(cells) == 1 and MARKDOWN_FENCE.fullmatch(lines.record_lines[0]):
                continue
            if is_tsv and len(lines.record_lines) > 1 and _are_whole_rows(lines.record_lines, dialect):
                yield _build_quote_rejection(lines)  # two literal quotes may have merged the rows between them
            else:
                yield Record(lines.line_number, cells, "".join(lines.record_lines))
        last_nonblank_line = lines.line_number


def _recover_record(lines: _LineBuffer, dialect: Dialect) -> Record | Rejection:
    """Return the record that `csv` failed to parse, and leave `lines` at the start of the next one."""
    lines.rewind_after_error()
    first_line = lines.record_lines[0]
    if len(first_line) > MAX_ROW_SIZE:
        return build_size_rejection(lines.line_number, first_line)
    _read_to_closing_quote(lines, dialect)
    if dialect.separator == "\t" and (len(lines.record_lines) == 1 or _are_whole_rows(lines.record_lines, dialect)):
        # Most programs that write TSV do not quote, so the quotes are text, unless a pair of them wraps a third.
        cells = first_line.rstrip("\r\n").split("\t")
        if not any(cell.count('"') % 2 and len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):
            lines.truncate_record(1)
            return Record(lines.line_number, cells, first_line)
    return _build_quote_rejection(lines)


def _read_to_closing_quote(lines: _LineBuffer, dialect: Dialect) -> None:
    """Extend the current record to the line on which its last quoted cell ends, treating inner quotes as text.

    If a well-formed quoted cell starts first, or the file ends, the quote was never closed. The record then ends at
    its last line with a quote, so that it does not consume the rows after it.
    """
    complete_line, well_formed_line = _compile_line_patterns(dialect.separator, dialect.is_padded)
    first_line, line_count = lines.record_lines[0], 1
    is_open = not complete_line.fullmatch(first_line)
    while is_open and lines.size <= MAX_ROW_SIZE and (line := lines.read_line()):
        if '"' in line:
            if well_formed_line.fullmatch(line):
                break
            line_count = len(lines.record_lines)
            is_open = not complete_line.fullmatch('"' + line)
        elif (
            len(lines.record_lines) == 2
            and not first_line.count('"') % 2
            and _are_whole_rows(lines.record_lines, dialect)
            and f"{dialect.separator} " not in line
        ):
            break  # the first line only starts with a quotation, as in `"Six" is what?,6`
    lines.truncate_record(line_count)


@cache
def _compile_line_patterns(separator: str, is_padded: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for a line that leaves no cell open if inner quotes are text, and for a line that is a valid
    start of a record.
    """
    character = re.escape(separator)
    boundary, line_end = character + (" *+" if is_padded else ""), r"[\r\n]*+\Z"
    closing_quote = rf'"(?= *+(?:{boundary}(?! )|{line_end}))'
    lenient_cell = rf'(?>"(?:[^"]++|(?!{closing_quote})")*+" *+|(?!")[^{character}\r\n]*+)'
    strict_cell = rf'(?>"(?!{character}|{line_end})(?:[^"]++|"")*+(?:"|\Z)|[^"{character}\r\n]*+)'
    return (
        re.compile(rf"{lenient_cell}(?:{boundary}{lenient_cell})*+{line_end}"),
        re.compile(rf"{strict_cell}(?:{boundary}{strict_cell})*+{line_end}"),
    )


def _are_whole_rows(lines: list[str], dialect: Dialect) -> bool:
    """Return whether each of `lines` has the header's width and a first cell when quotes are ignored."""
    return dialect.width > 1 and all(
        line.count(dialect.separator) == dialect.width - 1 and not line.startswith(dialect.separator) for line in lines
    )


def _build_quote_rejection(lines: _LineBuffer) -> Rejection:
    reason = _("A quote in the row is not closed, or not doubled inside a cell.")
    return Rejection(lines.line_number, reason, "".join(lines.record_lines))


class _LineBuffer:
    """An iterator over a file's lines that buffers those of the current record, so that they can be read again."""

    def __init__(self, text: IO[str], first_line: int) -> None:
        self._text = text
        self._pending_lines: deque[str] = deque()
        self._error_line_number = 0  # the furthest line on which parsing a record failed
        self.line_number = first_line  # of the current record's first line
        self.record_lines: list[str] = []
        self.size = 0

    def start_record(self) -> None:
        self.line_number += len(self.record_lines)
        self.record_lines, self.size = [], 0

    def truncate_record(self, line_count: int) -> None:
        self._pending_lines.extendleft(reversed(self.record_lines[line_count:]))
        del self.record_lines[line_count:]
        self.size = sum(map(len, self.record_lines))

    def rewind_after_error(self) -> None:
        self._error_line_number = max(self._error_line_number, self.line_number + len(self.record_lines) - 1)
        self.truncate_record(1)

    def read_line(self) -> str:
        """Append the next line, cut to `MAX_ROW_SIZE + 1` characters, to the record and return it."""
        if self._pending_lines:
            line = self._pending_lines.popleft()
        else:
            line = remainder = self._text.readline(MAX_ROW_SIZE + 1)
            while len(remainder) > MAX_ROW_SIZE and not remainder.endswith(("\n", "\r")):
                remainder = self._text.readline(MAX_ROW_SIZE + 1)
        if line:
            self.record_lines.append(line)
            self.size += len(line)
        return line

    def __iter__(self) -> _LineBuffer:
        return self

    def __next__(self) -> str:
        if self.record_lines and self.line_number < self._error_line_number:
            # A failed record was inside a quoted cell here too, so this one would reach the same error.
            raise csv.Error
        if not (line := self.read_line()):
            raise StopIteration
        if self.size > MAX_ROW_SIZE:
            if len(self.record_lines) == 1:
                raise csv.Error
            message = _("A quote on line %(line)d is not closed within %(limit)d MiB. Close it, or remove the row.")
            raise TooLargeError(message % {"line": self.line_number, "limit": MAX_ROW_SIZE >> 20})
        return line
