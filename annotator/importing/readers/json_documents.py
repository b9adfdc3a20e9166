"""Reads a JSON document whose rows are in a list, concatenated, in a table object, or in a wrapper such as
{"data": [...]} or {"train": [...], "test": [...]}.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.json_tables import expand_table, has_content_column
from annotator.importing.readers.json_values import (
    build_json_row,
    build_parse_rejection,
    decode_prefix,
    skip_ignored_text,
)
from annotator.importing.readers.rows import MAX_ROW_SIZE, Rejection, Row, build_row, build_size_rejection
from mathvet.errors import TooLargeError
from mathvet.translation import gettext as _

BLOCK_SIZE = 1024 * 1024
MAX_TABLE_SIZE = 64 * 1024 * 1024  # of a table object, which must be decoded whole
MAX_WRAPPER_DEPTH = 3
SPLIT_COLUMN = "split"
CONTAINER_NAME = re.compile(
    "data|rows|items|records|examples|instances|samples|questions|problems|results|predictions", re.IGNORECASE
)
SPLIT_NAME = re.compile(r"(train(ing)?|test(ing)?|dev|val(id(ation)?)?|eval(uation)?)([\W_\d].*)?", re.IGNORECASE)
MEMBER_NAME = re.compile(r'"((?:[^"\\]|\\.)*+)"\s*:\s*')
FIRST_MEMBER_NAME = re.compile(r'\{\s*("[^"]*")')
OBJECT_LIST_START = re.compile(r"\[\s*(?=\{)")
COLUMN_START = re.compile(r'\{\s*"[^"]*"\s*:\s*[\[{]')


class DocumentParser:
    """Parses a JSON document row by row through a bounded buffer, and resumes at the next row after a malformed one."""

    def __init__(self, file: InputFile) -> None:
        self.file, self.text, self.buffer, self.offset, self.line = file, file.open_text(), "", 0, 1
        self.indent: str | None = ""  # what precedes the next value on its line; None if that is not blank
        self.row_count_by_split: Counter[str] = Counter()

    def iter_rows(self) -> Iterator[Row | Rejection]:
        is_first_value = True
        while character := self._peek_character():
            if character == "[":
                yield from self._iter_list_rows()
            elif character == "{" and self._is_wrapper(self.offset):
                yield from self._iter_wrapper_rows()
            elif is_first_value:
                yield from self._iter_object_rows(is_document=True)
            else:
                yield self._read_row()
            is_first_value = False
        if len(self.row_count_by_split) > 1:
            splits = ", ".join(f"{name[:60]} ({count})" for name, count in self.row_count_by_split.most_common(30))
            note = _("The file has several splits, and all were read: %(splits)s. The column split names each row's.")
            self.file.read_context.add_note(note % {"splits": splits})

    def _iter_list_rows(self) -> Iterator[Row | Rejection]:
        self._advance_offset(self.offset + 1)
        row = None
        while (character := self._peek_character()) not in ("]", ""):
            yield (row := self._read_row())
        if character:
            self._advance_offset(self.offset + 1)
        elif not isinstance(row, Rejection):
            yield Rejection(self.line, _("The file ends before its list does. Rows may have been cut off."))

    def _iter_object_rows(self, *, is_document: bool = False) -> Iterator[Row | Rejection]:
        """Yield the rows of the table object at the offset, or else the object as one row.

        With `is_document`, an object that other values follow is a row, whatever its layout.
        """
        rows, line = None, self.line
        try:
            table, end = self._decode_value(MAX_TABLE_SIZE)
        except json.JSONDecodeError, RecursionError:
            if len(self.buffer) - self.offset > MAX_TABLE_SIZE and COLUMN_START.match(self.buffer, self.offset):
                message = _("The JSON object on line %(line)d is larger than %(limit)d MiB. Save it as JSON Lines.")
                raise TooLargeError(message % {"line": line, "limit": MAX_TABLE_SIZE >> 20}) from None
        else:
            if not is_document or skip_ignored_text(self.buffer, end) == len(self.buffer):
                rows = expand_table(table, self.file)
        if rows is None:
            yield self._read_row()
        else:
            self._advance_offset(end)
            yield from (build_row(line, values) for values in rows)

    def _is_wrapper(self, start: int, depth: int = 1) -> bool:
        """Return whether the object at `start` holds rows, as opposed to being a row that has a list of its own."""
        offset = skip_ignored_text(self.buffer, start + 1)
        has_rows = has_content = False
        while member := MEMBER_NAME.match(self.buffer, offset):
            name = member[1]
            if self._holds_rows(name, member.end(), depth):
                if not has_content_column([name], self.file) or _is_wrapper_name(name):
                    has_rows = True
                if CONTAINER_NAME.fullmatch(name):
                    return True
            elif name.lower() in ("question", "problem"):
                return False
            elif has_content_column([name], self.file) or name in ("messages", "conversations"):
                has_content = True
            try:
                offset = skip_ignored_text(self.buffer, decode_prefix(self.buffer, member.end())[1])
            except json.JSONDecodeError, RecursionError:
                break
        return has_rows and not has_content

    def _holds_rows(self, name: str, start: int, depth: int) -> bool:
        """Return whether the value at `start`, of the member `name`, is a list of rows, a table object or a wrapper."""
        if list_start := OBJECT_LIST_START.match(self.buffer, start):
            return _is_wrapper_name(name) or has_content_column(self._peek_object(list_start.end()), self.file)
        if not self.buffer.startswith("{", start) or depth == MAX_WRAPPER_DEPTH:
            return False
        if self._is_wrapper(start, depth + 1):
            return True
        if not (_is_wrapper_name(name) and COLUMN_START.match(self.buffer, start)):
            return False
        table = self._peek_object(start)
        return not table or expand_table(table, self.file) is not None

    def _peek_object(self, start: int) -> dict[str, Any]:
        """Return the object at `start`, or {} if it is malformed or extends past the buffer."""
        try:
            return decode_prefix(self.buffer, start)[0]
        except json.JSONDecodeError, RecursionError:
            return {}

    def _iter_wrapper_rows(self, parent_split: str = "", depth: int = 1) -> Iterator[Row | Rejection]:
        self._advance_offset(self.offset + 1)
        while self._peek_character() and (member := MEMBER_NAME.match(self.buffer, self.offset)):
            name = _decode_member_name(member[1])
            self._advance_offset(member.end())
            split = parent_split if CONTAINER_NAME.fullmatch(name) else f"{parent_split}/{name}".removeprefix("/")
            if not self._holds_rows(name, self.offset, depth):
                yield from self._skip_member(name)
            elif self.buffer[self.offset] == "[":
                yield from self._add_split(self._iter_list_rows(), split, name)
            elif self._is_wrapper(self.offset, depth + 1):
                yield from self._iter_wrapper_rows(split, depth + 1)
            else:
                yield from self._add_split(self._iter_object_rows(), split, name)
        if self._peek_character() == "}":
            self._advance_offset(self.offset + 1)

    def _add_split(self, rows: Iterator[Row | Rejection], split: str, name: str) -> Iterator[Row | Rejection]:
        """Yield `rows`, which the member `name` holds, with `split` in their split column unless they have one."""
        for row in rows:
            self.row_count_by_split[split or name] += 1
            if split and isinstance(row, Row) and SPLIT_COLUMN not in row.values:
                row = build_row(row.line, row.values | {SPLIT_COLUMN: split})
            yield row

    def _skip_member(self, name: str) -> Iterator[Row | Rejection]:
        try:
            value, end = self._decode_value()
        except json.JSONDecodeError, RecursionError:
            yield self._read_row()
            return
        self._advance_offset(end)
        if value and isinstance(value, (list, dict)):
            note = _("“%(name)s” in the file holds no rows with known columns, and was left out.")
            self.file.read_context.add_note(note % {"name": name[:60]})

    def _read_row(self) -> Row | Rejection:
        line = self.line
        try:
            values, end = self._decode_value()
        except (json.JSONDecodeError, RecursionError) as error:
            text = self._skip_row()
            return (
                build_size_rejection(line, text)
                if len(text) > MAX_ROW_SIZE
                else build_parse_rejection(line, error, text)
            )
        return build_json_row(line, values, self._advance_offset(end), self.file.read_context)

    def _decode_value(self, max_size: int = MAX_ROW_SIZE) -> tuple[Any, int]:
        while True:
            try:
                # Try a short slice first: the cost of a JSONDecodeError is proportional to the text before it.
                values, length = decode_prefix(self.buffer[self.offset : self.offset + 8192])
                return values, self.offset + length
            except json.JSONDecodeError as error:
                if not _is_truncation_error(error):
                    raise
            try:
                return decode_prefix(self.buffer, self.offset)
            except json.JSONDecodeError as error:
                if (
                    not _is_truncation_error(error)
                    or len(self.buffer) - self.offset > max_size
                    or not self._fill_buffer((len(self.buffer) - self.offset) // 2)
                ):
                    raise

    def _skip_row(self) -> str:
        """Skip a malformed row and return its text. The next row starts at the same indent or, in a single-line file,
        with the same member name.
        """
        first_member = FIRST_MEMBER_NAME.match(self.buffer, self.offset)
        row_start_regex = (
            rf"(?<=[}}\]])\s*,\s*(?=\{{\s*{re.escape(first_member[1])})" if first_member else r",\s*(?=\{)"
        )
        if self.indent is not None:
            row_start_regex = rf"\n{self.indent}(?=\{{)|(?<=\n{self.indent}\}}), ?(?=\{{)"
        pattern, skipped = re.compile(row_start_regex), ""
        while not (match := pattern.search(self.buffer, self.offset + 1)):
            if len(self.buffer) - self.offset > MAX_ROW_SIZE + BLOCK_SIZE:
                consumed = self._advance_offset(len(self.buffer) - 1024)
                skipped = skipped or consumed
            if not self._fill_buffer():
                break
        consumed = self._advance_offset(match.start() if match else len(self.buffer))
        return skipped or consumed

    def _peek_character(self) -> str:
        while True:
            if len(self.buffer) - self.offset < BLOCK_SIZE // 4:
                self._fill_buffer()
            if ignored := self._advance_offset(skip_ignored_text(self.buffer, self.offset)):
                _before, newline, indent = ignored.rpartition("\n")
                self.indent = indent if newline and not indent.strip() else None
            if self.offset < len(self.buffer) or not self._fill_buffer():
                return self.buffer[self.offset : self.offset + 1]

    def _advance_offset(self, end: int) -> str:
        consumed, self.offset = self.buffer[self.offset : end], end
        if consumed:
            self.line += consumed.count("\n")
            self.indent = None
        return consumed

    def _fill_buffer(self, min_size: int = 0) -> bool:
        if block := self.text.read(max(BLOCK_SIZE, min_size)):
            self.buffer, self.offset = self.buffer[self.offset :] + block, 0
        return bool(block)


def _is_truncation_error(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated string") or error.pos > len(error.doc) - 16


def _is_wrapper_name(name: str) -> bool:
    return bool(CONTAINER_NAME.fullmatch(name) or SPLIT_NAME.fullmatch(name))


def _decode_member_name(escaped_name: str) -> str:
    try:
        return decode_prefix(f'"{escaped_name}"')[0].encode(errors="replace").decode()
    except json.JSONDecodeError:
        return escaped_name
