"""Compares the item texts that a file of votes or predictions carries with those of the matched items."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing.columns import decode_json_cell, get_column_value
from annotator.importing.file_labels import is_label
from annotator.importing.readers import Row, normalize_column_name, to_text
from annotator.importing.readers.rows import decode_json
from annotator.importing.records import list_item_imports
from mathvet.errors import UserError

_COLUMN_NAMES_BY_FIELD = {
    "question": ("question", "problem", "query", "question_text", "problem_text", "问题", "题目"),
    "answer": ("answer", "solution", "response", "answer_text", "解答"),
    "reference_answer": ("reference_answer",),
}
_ELLIPSES = ("…", "...")
EXCERPT_LENGTH = 2000


def find_text_columns(batch: Batch, names: Iterable[str]) -> dict[str, str]:
    """Return the field of each of `names` that has a usual name for an item's text, or the imported column's."""
    field_by_key = {
        normalize_column_name(name): field for field, aliases in _COLUMN_NAMES_BY_FIELD.items() for name in aliases
    }
    for report in list_item_imports(batch).values_list("report", flat=True):
        mapping = report.get("mapping", {})
        field_by_key |= {
            normalize_column_name(mapping[field]): field for field in _COLUMN_NAMES_BY_FIELD if mapping.get(field)
        }
    return {name: field_by_key[key] for name in names if (key := normalize_column_name(name)) in field_by_key}


def compare_texts(
    batch: Batch, field_by_column: dict[str, str], matches: Sequence[tuple[Row, int]]
) -> list[bool | None]:
    """Return for each (file row, batch row) of `matches` whether its texts are the item's, or None if it has none.

    Raise `UserError` if a file row has the question of a neighbouring item instead.
    """
    rows = {row + offset for _file_row, row in matches for offset in (-1, 0, 1) if row + offset >= 0}
    columns = [f"content__{field}" for field in (*_COLUMN_NAMES_BY_FIELD, "source")]
    contents = {
        row: values for row, *values in batch.get_items_by_rows(rows).filter(version=0).values_list("row", *columns)
    }
    results: list[bool | None] = []
    for file_row, row in matches:
        cells = {
            name: text
            for name in field_by_column
            if (text := _normalize_text(file_row.values.get(name))) and not is_label(text)
        }
        different_columns = [name for name, text in cells.items() if not _is_item_text(text, name, contents[row])]
        for name in different_columns:
            for other_row in (row - 1, row + 1):
                if (
                    other_row in contents
                    and field_by_column[name] == "question"
                    and cells[name] == _normalize_text(contents[other_row][0])
                ):
                    message = _(
                        "The numbers look shifted, so nothing was stored: line %(line)d names row %(row)d, "
                        "and has the question of row %(other_row)d."
                    )
                    raise UserError(message % {"line": file_row.line, "row": row, "other_row": other_row})
        results.append(not different_columns if cells else None)
    return results


def _is_item_text(text: str, column: str, content: Sequence[Any]) -> bool:
    """Return whether `text` is one of the item's texts, an excerpt of one, or the source row's value in `column`."""
    *item_texts, source = content
    candidates = [_normalize_text(item_text) for item_text in item_texts if item_text]
    if text in candidates or (text.startswith("'") and text[1:] in candidates):  # a CSV export's formula guard
        return True
    if text.endswith(_ELLIPSES) and any(candidate.startswith(text.rstrip("….")) for candidate in candidates):
        return True
    return text == _normalize_text(get_column_value(decode_json(source), column))


def _normalize_text(value: Any) -> str:
    parts = decode_json_cell(value)
    is_step_list = isinstance(parts, list) and all(type(part) is str for part in parts)
    return " ".join((" ".join(parts) if is_step_list else to_text(value)).split())


def build_different_text_error() -> UserError:
    return UserError(_("The row's text differs from the item's, so it judges another item or an edited version."))


def build_other_batch_error(name: str) -> UserError:
    message = _("The row is for the batch “%(name)s”. If that is this batch, remove the column batch.")
    return UserError(message % {"name": name[:80]})


def get_item_excerpts(batch: Batch, rows: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Return the id and the start of the imported texts of `rows`, for a preview. They include no label."""
    items = batch.get_items_by_rows(rows).filter(version=0)
    return {
        row: {
            "row": row,
            "id": source_id,
            "question": question[:EXCERPT_LENGTH],
            "answer": answer and answer[:EXCERPT_LENGTH],
        }
        for row, source_id, question, answer in items.values_list(
            "row", "content__source_id", "content__question", "content__answer"
        )
    }
