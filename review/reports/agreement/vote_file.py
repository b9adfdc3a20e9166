"""Reads votes from a table with the columns item, rater and label. Labels can be arbitrary strings."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from annotator.importing.readers import ReadContext, Rejection, normalize_column_name, read_rows, to_text
from mathvet.errors import UserError
from mathvet.translation import gettext as _
from review.reports.agreement.coefficients import Tallies

COLUMNS = ("item", "rater", "label")
BATCH_COLUMN = "batch"  # optional; items in different batches are different items
MISSING_LABELS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "null", "\\N")
AMBIGUOUS_LABELS = ("None", "-", "–", "—", "?", ".", "*")  # a missing vote in some files, and a category in others
_MISSING_IDS = {"NaN", "nan", "n/a", "N/A", "#N/A", "<NA>", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?"}
_EMPHASIS_CHARACTERS = "*`\"'“”"
_NUMBER = re.compile(r"[+-]?(?:\d{1,30}(?:\.\d{0,30}|,\d{1,2})?|\.\d{1,30})")
_WORD_SEPARATOR = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")
# Terminal colour codes, invisible characters and HTML tags.
_MARKUP = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\u2060\ufeff]|</?(?:b|i|u|p|em|strong|span|br) ?/?>")
_FLOAT_INTEGER = re.compile(r"(\d+)\.0")  # pandas writes the integers of a column with gaps as floats


class _FileVote(NamedTuple):
    line: int
    batch: str
    item: str
    rater: str
    label: str


def read_tallies(
    path: Path | str, read_context: ReadContext | None = None, missing_labels: Collection[str] | None = None
) -> Tallies:
    """Read the tallies from the file at `path`. Spellings of one label are merged under the first.

    An empty label is a missing vote, and so is one of `missing_labels`, by default `MISSING_LABELS`. Raise UserError
    for an invalid row, because a κ computed without it would be misleading.
    """
    missing_keys = {"", *map(_normalize_label, MISSING_LABELS if missing_labels is None else missing_labels)}
    votes: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    first_vote_by_key: dict[str, _FileVote] = {}
    for vote in _iter_votes(path, read_context or ReadContext()):
        if (key := _normalize_label(vote.label)) in missing_keys:
            continue
        if not (vote.item and vote.rater):
            raise UserError(_("Line %(line)d has a label, but no item or no rater.") % {"line": vote.line})
        label = first_vote_by_key.setdefault(key, vote).label
        if votes[vote.batch, vote.item].setdefault(vote.rater, label) != label:
            message = _("Line %(line)d: %(rater)s has already given item %(item)s another label.")
            raise UserError(message % vote._asdict())
    if not votes:
        raise UserError(_("The file holds no votes."))
    if missing_labels is None:
        _check_unambiguous_labels({vote.label: vote.line for vote in first_vote_by_key.values()})
    return Counter(tuple(sorted(labels.values())) for labels in votes.values())


@lru_cache(maxsize=1024)
def _normalize_label(label: str) -> str:
    """Return a key that is equal for `Logic error` and `logic_error`, and for `1`, `1.0` and `TRUE`."""
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", label)).casefold().replace("−", "-").strip()
    if any(map(str.isalpha, text)):
        text = text.rstrip(".。")
        text = text.strip(_EMPHASIS_CHARACTERS) if text[0] in _EMPHASIS_CHARACTERS else text
    if _NUMBER.fullmatch(text):
        return str(Decimal(text.replace(",", ".")).as_integer_ratio())
    if text in ("true", "false"):
        return _normalize_label("1" if text == "true" else "0")
    return _WORD_SEPARATOR.sub(" ", text) if any(map(str.isalpha, text)) else text


def _check_unambiguous_labels(line_by_label: dict[str, int]) -> None:
    for label in AMBIGUOUS_LABELS:
        if label in line_by_label and not (label == "-" and "+" in line_by_label):
            message = _(
                "Line %(line)d: “%(label)s” can be a label or a missing vote. "
                "Pass --missing='%(label)s' if it is a missing vote, or --missing='' if it is a label."
            )
            raise UserError(message % {"line": line_by_label[label], "label": label})


def _iter_votes(path: Path | str, read_context: ReadContext) -> Iterator[_FileVote]:
    seen_columns: dict[str, None] = {}
    for row in read_rows(path, COLUMNS, read_context):
        if isinstance(row, Rejection):
            raise UserError(_("Line %(line)d cannot be read. %(reason)s") % {"line": row.line, "reason": row.reason})
        seen_columns |= dict.fromkeys(row.values)
        names = _resolve_column_names(tuple(row.values))
        for name in names if read_context.repeated_columns else ():
            read_context.check_unambiguous(row.values, name)
        batch, item, rater, label = (to_text(row.values.get(name)).strip() for name in names)
        if label:
            _check_columns(tuple(seen_columns))
            yield _FileVote(row.line, batch, _normalize_id(item), _normalize_id(rater), label)
    if seen_columns:
        _check_columns(tuple(seen_columns))


def _normalize_id(text: str) -> str:
    """Return the item's or rater's id `text` in one spelling, or "" if it marks a missing value."""
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", text))
    if text in _MISSING_IDS:
        return ""
    return match[1] if (match := _FLOAT_INTEGER.fullmatch(text)) else text


@lru_cache(maxsize=16)
def _resolve_column_names(header: tuple[str, ...]) -> list[str]:
    """Return the name in `header` for BATCH_COLUMN and each of COLUMNS, or "" for a missing column."""
    names_by_key = {normalize_column_name(name): name for name in header}
    return [names_by_key.get(column, "") for column in (BATCH_COLUMN, *COLUMNS)]


def _check_columns(header: tuple[str, ...]) -> None:
    if not all(_resolve_column_names(header)[1:]):
        message = _("The file needs the columns item, rater and label. It has: %(columns)s.")
        raise UserError(message % {"columns": ", ".join(header[:20])})
