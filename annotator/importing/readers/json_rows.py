"""Reads JSON Lines, and distinguishes it from a JSON document."""

import json
import re
from collections.abc import Iterator

import msgspec

from annotator.importing.readers.input_file import InputFile
from annotator.importing.readers.json_documents import BLOCK_SIZE, DocumentParser
from annotator.importing.readers.json_values import (
    IGNORED_TEXT,
    build_json_row,
    build_parse_rejection,
    decode_prefix,
    skip_ignored_text,
)
from annotator.importing.readers.limits import MAX_BLANK_LINES, build_blank_lines_error
from annotator.importing.readers.rows import (
    MAX_ROW_SIZE,
    ReadContext,
    Rejection,
    Row,
    build_size_rejection,
    decode_json,
)

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
LINE_END = re.compile(r"\r\n?|\n")
LIST_WRAPPER_START = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\[\s*\{')


def is_json(file: InputFile) -> bool:
    return bool(JSON_START.match(file.head)) or file.suffix in JSON_SUFFIXES


def read_json(file: InputFile) -> Iterator[Row | Rejection]:
    return file.track_progress(_read_lines(file) if _is_json_lines(file.head) else DocumentParser(file).iter_rows())


def _is_json_lines(head: str) -> bool:
    lines = [line.rstrip(", \t") for line in LINE_END.split(head, 50) if not IGNORED_TEXT.fullmatch(line)]
    if len(lines) < 2 or lines[0].lstrip().startswith("[") or lines[0].endswith(("{", "[")):
        return False
    if LIST_WRAPPER_START.match(lines[0]) and "]" not in lines[0] and not LIST_WRAPPER_START.match(lines[1]):
        return False  # a document whose first row is on its first line
    return any(line.startswith("{") and line.endswith("}") for line in [lines[0].lstrip(), *lines[1:]])


def _read_lines(file: InputFile) -> Iterator[Row | Rejection]:
    text, read_context, last_nonblank_line = file.open_text(), file.read_context, 0
    for line_number, line in enumerate(iter(lambda: text.readline(MAX_ROW_SIZE + 1), ""), 1):
        if line.isspace():
            if line_number - last_nonblank_line > MAX_BLANK_LINES:
                raise build_blank_lines_error(line_number)
            continue
        last_nonblank_line = line_number
        if len(line) > MAX_ROW_SIZE:
            yield build_size_rejection(line_number, line)
            while line and not line.endswith("\n"):
                line = text.readline(BLOCK_SIZE)
            continue
        try:
            values = decode_json(line)
        except msgspec.MsgspecError, UnicodeError, RecursionError:
            yield from _read_irregular_line(line_number, line, read_context)
        else:
            yield build_json_row(line_number, values, line, read_context)


def _read_irregular_line(line_number: int, line: str, read_context: ReadContext) -> Iterator[Row | Rejection]:
    """Parse a `line` that msgspec rejected: a comment, a malformed row, or two rows concatenated by `cat`."""
    offset = 0
    while (offset := skip_ignored_text(line, offset)) < len(line):
        start = offset
        try:
            values, offset = decode_prefix(line, offset)
        except (json.JSONDecodeError, RecursionError) as error:
            yield build_parse_rejection(line_number, error, line[start:])
            return
        if not isinstance(values, dict):
            offset = len(line)
        yield build_json_row(line_number, values, line[start:offset], read_context)
