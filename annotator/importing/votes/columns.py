"""Identifies the columns of a table of external votes, which has one row per item and rater."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from annotator.importing.file_labels import (
    COLUMN_NAMES_BY_ROLE,
    SHARED_COLUMN,
    find_label_columns,
    format_label_columns,
)
from annotator.importing.readers import normalize_column_name, to_text
from annotator.taxonomy import SIDES
from mathvet.errors import UserError
from mathvet.translation import gettext as _

VOTE_COLUMNS = {
    "item": ("item", "item_id", "id", "row"),
    "rater": ("rater", "annotator", "rater_id", "annotator_id", "labeller", "labeler", "user", "标注员"),
    "row": ("row",),
    "batch": ("batch", "batch_name"),
    "note": ("note", "notes", "comment", "comments", "备注"),
}
KNOWN_COLUMN_NAMES = set(SIDES).union(*VOTE_COLUMNS.values(), *COLUMN_NAMES_BY_ROLE.values())


class VoteColumns(NamedTuple):
    item: str
    rater: str
    row: str
    batch: str
    note: str
    labels: dict[str, str]

    def list_names(self) -> list[str]:
        return [self.item, self.rater, self.row, self.batch, self.note, *self.labels.values()]


def find_vote_columns(names: Iterable[str], side: str = "") -> VoteColumns:
    """Return the vote columns among `names`. `side` names the side that a single label column applies to."""
    names = list(names)
    column_by_key = {normalize_column_name(name): name for name in names}
    column_by_role = {
        role: next((column_by_key[key] for key in map(normalize_column_name, aliases) if key in column_by_key), "")
        for role, aliases in VOTE_COLUMNS.items()
    }
    # As in the API, a column with a side's name holds its labels, unless other columns do.
    column_by_alias = {SIDES[name].column: column_by_key[name] for name in SIDES if name in column_by_key}
    labels = find_label_columns(names) or {
        role: column_by_alias.get(name, name) for role, name in find_label_columns([*names, *column_by_alias]).items()
    }
    if side and SHARED_COLUMN in labels:
        labels[side] = labels.pop(SHARED_COLUMN)
    if not (column_by_role["item"] and column_by_role["rater"] and labels):
        message = _(
            "A table of votes needs the columns item, rater, and either label or %(label_columns)s. "
            "This one has: %(columns)s."
        )
        columns = ", ".join(name[:60] for name in names[:60])
        raise UserError(message % {"label_columns": format_label_columns(), "columns": columns})
    return VoteColumns(**column_by_role, labels=labels)


def get_cell_text(row: dict[str, Any], column: str) -> str:
    return to_text(row.get(column)).strip()
