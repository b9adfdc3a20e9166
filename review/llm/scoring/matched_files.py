"""Reads a file of predictions, matches it to a batch's rows and checks the match. It writes nothing."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from itertools import batched, islice
from pathlib import Path
from typing import NamedTuple

from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing import item_texts
from annotator.importing.columns import resolve_column_name
from annotator.importing.readers import ReadContext, Row, normalize_column_name, read_rows, to_text
from mathvet.errors import UserError
from mathvet.jobs.runner import ProgressCallback
from review.llm.scoring.matching import match_rows
from review.llm.scoring.prediction_files import (
    COLUMN_NAMES,
    Prediction,
    build_line_error,
    iter_prediction_rows,
    parse_predictions,
)
from review.reports.agreement.six_views import AgreementView

SAMPLE_ROW_COUNT = 200


class MatchedFile(NamedTuple):
    lines: list[int]
    rows: list[int]
    predictions: list[Prediction]
    notes: list[str]


def read_matched_file(
    batch: Batch,
    view: AgreementView,
    path: Path,
    threshold: float | None,
    read_context: ReadContext,
    report_progress: ProgressCallback,
) -> MatchedFile:
    """Return the predictions in `path` with their rows. Those that a column `batch` assigns elsewhere are left out."""
    if threshold is not None and not math.isfinite(threshold):
        raise UserError(_("The threshold must be a number."))

    def iter_rows() -> Iterator[Row]:
        with contextlib.closing(
            read_rows(path, COLUMN_NAMES, ReadContext(read_context.encoding, read_context.sheet))
        ) as rows:
            yield from (row for row in rows if isinstance(row, Row))

    file_rows = []
    for file_row in iter_prediction_rows(path, read_context):
        file_rows.append(file_row)
        report_progress(round(50 * read_context.fraction_read), 100)
    names = dict.fromkeys(name for row in islice(iter_rows(), SAMPLE_ROW_COUNT) for name in row.values)
    batch_column, notes = resolve_column_name(list(names), "batch"), list(read_context.notes)

    def is_own_row(row: Row) -> bool:
        return not batch_column or to_text(row.values.get(batch_column)).strip() in ("", batch.name)

    if batch_column:
        own_rows = [file_row for file_row, row in zip(file_rows, iter_rows(), strict=True) if is_own_row(row)]
        if not own_rows:
            raise item_texts.build_other_batch_error(to_text(next(iter_rows()).values[batch_column]))
        if other_count := len(file_rows) - len(own_rows):
            notes.append(_("Rows for other batches, which were left out: %(count)d.") % {"count": other_count})
        file_rows = own_rows
    rows = match_rows(batch, view, file_rows)
    _check_texts(batch, names, zip(filter(is_own_row, iter_rows()), rows, strict=True))
    return MatchedFile([row.line for row in file_rows], rows, parse_predictions(file_rows, view, threshold), notes)


def _check_texts(batch: Batch, names: Iterable[str], matches: Iterator[tuple[Row, int]]) -> None:
    """Raise `UserError` if a row of `matches` has another text than its item.

    A column such as `answer` or `prompt` can hold the model's own text. It counts only if one of its first values is
    the item's text.
    """
    if not (columns := item_texts.find_text_columns(batch, names)):
        return
    for index, chunk in enumerate(batched(matches, SAMPLE_ROW_COUNT)):
        if not index:
            columns = {
                name: field
                for name, field in columns.items()
                if normalize_column_name(name) in ("question", "problem")
                or any(item_texts.compare_texts(batch, {name: field}, chunk))
            }
        if not columns:
            return
        for (row, _number), is_equal in zip(chunk, item_texts.compare_texts(batch, columns, chunk), strict=True):
            if is_equal is False:
                raise build_line_error(row.line, str(item_texts.build_different_text_error()))
