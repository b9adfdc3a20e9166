"""The types that every reader yields, and the row limits common to all formats."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from mathvet.errors import UserError
from mathvet.translation import gettext as _

MAX_ROW_SIZE = 8 * 1024 * 1024
MAX_DEPTH = 64
OVERSIZED_ROW_EXCERPT_LENGTH = 1000
MAX_NOTE_COUNT = 100
_CONTAINER_TYPES = frozenset((dict, list))


class NumberLiteral(str):
    """A number's source text, so that 1.50 stays 1.50. It is encoded to JSON without quotes."""

    __slots__ = ()


class Row(NamedTuple):
    line: int  # where the row starts, from 1; in a spreadsheet or parquet file, its row number
    values: dict[str, Any]
    source: bytes  # the values as JSON


class Rejection(NamedTuple):
    line: int
    reason: str
    text: str = ""  # the row as far as it could be read


@dataclass
class ReadContext:
    """The options for one pass over a file, and the progress and notes that the reader reports."""

    encoding: str = ""
    sheet: str = ""
    fraction_read: float = 0.0
    notes: list[str] = field(default_factory=list)
    repeated_columns: dict[str, str] = field(default_factory=dict)  # a repetition's name -> the first column's name
    # How the file is laid out, as JSON values: its format, and what the format's reader adds. An import records it.
    schema: dict[str, Any] = field(default_factory=dict)

    def add_note(self, note: str) -> None:
        if note not in self.notes and len(self.notes) < MAX_NOTE_COUNT:
            self.notes.append(note)

    def rename_repeated_columns(self, names: Sequence[str]) -> list[str]:
        """Return `names` with its column number appended to each repeated name, and record the repetitions."""
        unique_names: dict[str, None] = {}
        first_name_by_key: dict[str, str] = {}
        for number, name in enumerate(names, 1):
            unique_name = name
            while unique_name in unique_names or (unique_name != name and unique_name in names):
                unique_name = f"{unique_name} {number}"
            unique_names[unique_name] = None
            if (first_name := first_name_by_key.setdefault(normalize_column_name(name), unique_name)) != unique_name:
                self.repeated_columns[unique_name] = first_name
                note = _("The column %(name)s is repeated. The repetition is kept as “%(other)s”.")
                self.add_note(note % {"name": first_name[:60], "other": unique_name[:70]})
        return list(unique_names)

    def check_unambiguous(self, values: dict[str, Any], column: str) -> None:
        """Raise `UserError` if `column` is repeated and the row `values` has different values in its occurrences."""
        for repetition, first_name in self.repeated_columns.items():
            is_repeated = column in (first_name, repetition) and repetition in values
            if is_repeated and to_text(values[repetition]) != to_text(values.get(first_name)):
                message = _(
                    "The column %(name)s is repeated, with different values. Rename one of the two, "
                    "or map the right one: “%(name)s” is the first and “%(other)s” the second."
                )
                raise UserError(message % {"name": first_name, "other": repetition})


def _encode_number_literal(value: Any) -> msgspec.Raw:
    if not isinstance(value, NumberLiteral):
        raise TypeError(type(value).__name__)
    return msgspec.Raw(value.encode())


decode_json = msgspec.json.Decoder(float_hook=NumberLiteral).decode
encode_json = msgspec.json.Encoder(enc_hook=_encode_number_literal).encode
encode_sorted_json = msgspec.json.Encoder(enc_hook=_encode_number_literal, order="sorted").encode


def to_text(value: Any) -> str:
    """Return a string `value` unchanged, None as "", and any other value as JSON."""
    if isinstance(value, str):
        return str(value)
    return "" if value is None else encode_json(value).decode()


def is_blank(value: Any) -> bool:
    return (not value or value.isspace()) if isinstance(value, str) else value is None or value == []


def normalize_column_name(name: str) -> str:
    """Return a key that is equal for `Reference Answer`, `referenceAnswer` and `reference_answer`."""
    return re.sub(r"[\s_\-:*\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def build_row(line: int, values: Any, text: str = "") -> Row | Rejection:
    """Return a `Row` for `values`, or a `Rejection` if it is invalid. `text` is the row's raw text, used in the
    rejection.
    """
    if not isinstance(values, dict):
        return Rejection(line, _("The row is not an object with named fields."), text)
    if not _CONTAINER_TYPES.isdisjoint(map(type, values.values())) and _exceeds_depth(values, MAX_DEPTH):
        return build_depth_rejection(line, text)
    try:
        source = encode_json(values)
    except UnicodeEncodeError:
        return build_encoding_rejection(line, text)
    if len(source) > MAX_ROW_SIZE:
        return build_size_rejection(line, text or source.decode())
    return Row(line, values, source)


def build_size_rejection(line: int, text: str) -> Rejection:
    reason = _("The row is larger than %(limit)d MiB.") % {"limit": MAX_ROW_SIZE >> 20}
    return Rejection(line, reason, text[:OVERSIZED_ROW_EXCERPT_LENGTH] + "…")


def build_encoding_rejection(line: int, text: str) -> Rejection:
    reason = _("The row holds a lone surrogate, or bytes in another encoding than the one being read.")
    return Rejection(line, reason, text)


def build_depth_rejection(line: int, text: str) -> Rejection:
    return Rejection(line, _("The row is nested more than %(limit)d levels deep.") % {"limit": MAX_DEPTH}, text)


def _exceeds_depth(container: dict[str, Any] | list[Any], max_depth: int) -> bool:
    for value in container.values() if isinstance(container, dict) else container:
        if isinstance(value, (dict, list)) and (max_depth == 1 or _exceeds_depth(value, max_depth - 1)):
            return True
    return False
