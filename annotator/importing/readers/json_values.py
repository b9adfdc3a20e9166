"""Decodes single JSON values leniently, for JSON Lines and for JSON documents."""

import json
import re
from functools import partial
from typing import Any

from annotator.importing.readers.rows import (
    NumberLiteral,
    ReadContext,
    Rejection,
    Row,
    build_depth_rejection,
    build_row,
)
from mathvet.translation import gettext as _

IGNORED_TEXT = re.compile(r"(?:[\s,\ufeff]+|(?:```|//|#)[^\n{]*(?![^\n]))*+")  # includes comments and Markdown fences

# Accepts what Python's json.dump writes and msgspec rejects: NaN (pandas' missing value) and Infinity.
_build_decoder = partial(
    json.JSONDecoder,
    parse_float=NumberLiteral,
    parse_int=lambda digits: int(digits) if len(digits) < 1000 and digits != "-0" else NumberLiteral(digits),
    parse_constant=lambda name: None if name == "NaN" else name,
    strict=False,
)
decode_prefix = _build_decoder().raw_decode


def build_json_row(line: int, values: Any, text: str, read_context: ReadContext) -> Row | Rejection:
    """Return the row for `values`, which were decoded from `text`, restoring the members lost to a repeated name."""
    row = build_row(line, values, text)
    # Each member has a colon, so counting them finds a lost member without a second, slower decoding of every row.
    if isinstance(row, Rejection) or text.count(":") <= row.source.count(b":"):
        return row

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) == len(pairs):
            return members
        names = read_context.rename_repeated_columns([name for name, _value in pairs])
        return dict(zip(names, (value for _name, value in pairs), strict=True))

    return build_row(line, _build_decoder(object_pairs_hook=build_object).decode(text), text)


def skip_ignored_text(text: str, offset: int) -> int:
    ignored = IGNORED_TEXT.match(text, offset)
    return ignored.end() if ignored else offset


def build_parse_rejection(line: int, error: Exception, text: str) -> Rejection:
    if not isinstance(error, json.JSONDecodeError):
        return build_depth_rejection(line, text)
    return Rejection(line, _("The row is not valid JSON: %(cause)s.") % {"cause": error.msg.removesuffix(" at")}, text)
