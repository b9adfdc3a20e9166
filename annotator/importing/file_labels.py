"""Parses the labels in a row, given as MathVet's label codes or as the aliases that public benchmarks use."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from annotator.importing.readers import normalize_column_name, to_text
from annotator.taxonomy import CORRECT, DETAILS, SIDES, SIDES_BY_DETAIL, STANDARD_SIDES, Detail, Labels, Side
from mathvet.errors import UserError
from mathvet.translation import gettext as _

# An error of unspecified type. It is never stored, unless the side has a label with this code.
UNTYPED_ERROR = "wrong"
SHARED_COLUMN = "shared"  # the role of a column that may hold a label of any standard side

# The names under which a column is recognised, by role: a field of Labels, or SHARED_COLUMN.
COLUMN_NAMES_BY_ROLE = {
    **{side.name: (side.column, *side.column_aliases) for side in SIDES.values()},
    SHARED_COLUMN: ("error_type", "type", "label", "verdict"),
    **{name: (name, *detail.column_aliases) for name, detail in DETAILS.items()},
}


def _collect_label_aliases() -> dict[str, tuple[str, ...]]:
    aliases: dict[str, tuple[str, ...]] = {UNTYPED_ERROR: ("incorrect", "error", "false", "错误")}
    for label in (label for side in SIDES.values() for label in side.labels):
        aliases[label.code] = (*aliases.get(label.code, ()), *label.aliases)
    return aliases


LABEL_ALIASES = _collect_label_aliases()
_CODE_BY_ALIAS = {normalize_column_name(name): code for code, names in LABEL_ALIASES.items() for name in (code, *names)}
_BOOLEAN_VALUES = {
    **dict.fromkeys(("true", "yes", "1", "obvious", "obviouserror"), True),
    **dict.fromkeys(("false", "no", "0", "notobvious", "notobviouserror"), False),
}
_EMPTY_VALUES = ("", "null", "none", "na", "n/a", "nan")
_normalize_cached = lru_cache(maxsize=1024)(normalize_column_name)


def find_label_columns(columns: list[str]) -> dict[str, str]:
    column_by_key = {normalize_column_name(column): column for column in columns}
    column_by_role = {
        role: column_by_key[normalize_column_name(name)]
        for role, names in COLUMN_NAMES_BY_ROLE.items()
        for name in reversed(names)
        if normalize_column_name(name) in column_by_key
    }
    if any(side.name in column_by_role for side in STANDARD_SIDES):
        # With per-side label columns present, `type` holds other data, such as a topic.
        column_by_role.pop(SHARED_COLUMN, None)
    return column_by_role if column_by_role.keys() & {*SIDES, SHARED_COLUMN} else {}


def read_labels(
    row: dict[str, Any], columns: dict[str, str], sides: Sequence[Side], *, has_step_list: bool
) -> Labels | None:
    """Return the labels in `row` for an item that is judged on `sides`, or None if it has none.

    A side may be `UNTYPED_ERROR` or missing; check with `is_complete`.
    """
    text_by_role = {
        role: text
        for role, name in columns.items()
        if _normalize_label(text := to_text(row.get(name))) not in _EMPTY_VALUES
    }
    codes = {side: _parse_label_code(side, text_by_role[name]) for name, side in SIDES.items() if name in text_by_role}
    shared_label = text_by_role.get(SHARED_COLUMN, "").strip()
    if has_step_list and re.fullmatch(r"-1|\d{1,5}", shared_label):  # ProcessBench: the first wrong step from 0, or -1
        codes[SIDES_BY_DETAIL["wrong_step"]] = CORRECT if shared_label == "-1" else UNTYPED_ERROR
        text_by_role["wrong_step"] = str(int(shared_label) + 1)
    elif shared_label:
        side = _find_shared_label_side(shared_label, sides, columns)
        codes[side] = _parse_label_code(side, shared_label)
    elif _normalize_label(text_by_role.get("obvious", "")) == "noerror":
        codes.setdefault(SIDES_BY_DETAIL["obvious"], CORRECT)
    return _build_labels(codes, text_by_role, sides) if codes else None


def _build_labels(codes: dict[Side, str], text_by_role: dict[str, str], sides: Sequence[Side]) -> Labels:
    """Return `codes` as Labels. A label implies that its side's prerequisites are CORRECT, unless `codes` has them."""
    codes = {implied_side: CORRECT for side in codes for implied_side in side.chain} | codes
    fields: dict[str, Any] = {}
    for side in SIDES.values():
        # As in a vote, a side whose prerequisite is faulty is not judged.
        if side not in codes or (side.prerequisite and fields.get(side.prerequisite.name) != CORRECT):
            continue
        if side in sides:
            fields[side.name] = codes[side]
            if codes[side] != CORRECT:
                fields |= {detail.name: _parse_detail(detail, text_by_role.get(detail.name)) for detail in side.details}
        elif codes[side] != CORRECT:
            raise UserError(_(side.texts.missing_text))
    return Labels(**fields)


def list_label_revealing_columns(row: dict[str, Any], columns: dict[str, str]) -> list[str]:
    """Return the `columns` that would reveal the labels of `row`. A `type` column that holds a topic is excluded."""
    normalized_label = _normalize_label(to_text(row.get(columns.get(SHARED_COLUMN, ""))))
    is_topic = normalized_label not in _CODE_BY_ALIAS and not normalized_label.isdecimal()
    return [name for role, name in columns.items() if not (role == SHARED_COLUMN and is_topic)]


def is_label(text: str) -> bool:
    return _normalize_label(text) in _CODE_BY_ALIAS


def has_untyped_error(labels: Labels) -> bool:
    return any(fault.code not in fault.side.labels_by_code for fault in labels.faults)


def is_complete(labels: Labels, sides: Sequence[Side]) -> bool:
    """Return whether `labels` has a valid label for each of `sides` that applies."""
    return all(labels.get_code(side) in side.labels_by_code for side in sides if labels.meets_prerequisite(side))


def _find_shared_label_side(text: str, sides: Sequence[Side], columns: dict[str, str]) -> Side:
    """Return the side that the label `text` in SHARED_COLUMN judges. Raise `UserError` if that is ambiguous.

    CORRECT and an untyped error judge the last standard side. If several sides have the label, the file must have
    the column `obvious`, as MathDebugger's answer files do, or use a spelling that only one side has.
    """
    spelling = _normalize_label(text)
    code = _CODE_BY_ALIAS.get(spelling)
    standard_sides = [side for side in sides if side in STANDARD_SIDES]
    candidates = [side for side in standard_sides if code in side.error_codes] or standard_sides[-1:]
    if len(candidates) > 1:
        candidates = [side for side in candidates if side is SIDES_BY_DETAIL["obvious"] and "obvious" in columns] or [
            side for side in candidates if spelling in map(_normalize_label, side.labels_by_code[str(code)].aliases)
        ]
    if len(candidates) != 1:
        message = _("“%(label)s” is a label of more than one side. Use the columns %(columns)s.")
        raise UserError(message % {"label": text[:60], "columns": format_label_columns()})
    return candidates[0]


def format_label_columns() -> str:
    return ", ".join(side.column for side in STANDARD_SIDES)


def _parse_label_code(side: Side, text: str) -> str:
    code = _CODE_BY_ALIAS.get(_normalize_label(text), "")
    if code != UNTYPED_ERROR and code not in side.labels_by_code:
        raise UserError(_(side.texts.unknown_label) % {"label": text[:60], "labels": ", ".join(side.codes)})
    return code


def _parse_detail(detail: Detail, text: str | None) -> int | bool | str | None:
    if text is None or detail.value_type is str:
        return text
    return _BOOLEAN_VALUES.get(_normalize_label(text)) if detail.value_type is bool else _parse_step_number(text)


def _parse_step_number(text: str) -> int:
    digits = text.strip().removesuffix(".0")  # pandas writes 2 as 2.0 in a column with missing values
    if not digits.isdecimal() or len(digits) > 6:
        raise UserError(_("The first wrong step must be a whole number, not “%(text)s”.") % {"text": text[:60]})
    return int(digits)


def _normalize_label(text: str) -> str:
    return _normalize_cached(text[:60]).rstrip(".")
