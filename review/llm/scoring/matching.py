"""Matches each prediction in a file to a row of the batch."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing.columns import resolve_column_name
from annotator.importing.key_shifts import check_ids_not_shifted, check_rows_not_shifted, parse_integer_key
from annotator.importing.readers import to_text
from annotator.importing.readers.rows import decode_json
from annotator.items.source_ids import AMBIGUOUS_ROW, map_source_ids_to_rows
from mathvet.errors import UserError
from review.llm.scoring.prediction_files import KEY_COLUMNS, PredictionRow, build_line_error
from review.llm.scoring.verdicts import VerdictIndex
from review.reports.agreement.six_views import AgreementView

EXACT_KEYS = ("item_id", "row", "source_id")  # each has one meaning

RowIndex = dict[str, int]  # a key's value -> the batch's row


def match_rows(batch: Batch, task: AgreementView, predictions: Sequence[PredictionRow]) -> list[int]:
    """Return the batch's row for each of `predictions`. Raise UserError if their keys fit no rows, or fit two ways."""
    if not predictions:
        raise UserError(_("The file holds no predictions."))
    return _Matcher(batch, task, predictions).match_rows()


class _Matcher:
    def __init__(self, batch: Batch, task: AgreementView, predictions: Sequence[PredictionRow]) -> None:
        self.batch, self.task, self.predictions = batch, task, predictions

    @cached_property
    def covered_rows(self) -> list[int]:
        return VerdictIndex(self.batch, self.task).rows.tolist()

    @cached_property
    def source_id_index(self) -> RowIndex:
        return map_source_ids_to_rows(self.batch)

    @cached_property
    def item_id_index(self) -> RowIndex:
        return {str(pk): row for pk, row in self.batch.originals.values_list("pk", "row")}

    @cached_property
    def row_number_index(self) -> RowIndex:
        return _number_rows(range(self.batch.size), 0)

    def match_rows(self) -> list[int]:
        if (key := self._select_key()) is None:
            return self._match_by_position()
        if missing := next((prediction for prediction in self.predictions if key not in prediction.keys), None):
            raise build_line_error(missing.line, _("Every row must name its item in the same column, or none may."))
        if key in EXACT_KEYS:
            index = self.item_id_index if key == "item_id" else self.row_number_index if key == "row" else None
            return self._match_by_key(key, self.source_id_index if index is None else index)
        return self._match_by_id() if key == "id" else self._match_by_ambiguous_key(key)

    def _select_key(self) -> str | None:
        present_keys = dict.fromkeys(key for prediction in self.predictions for key in prediction.keys)
        if exact_key := next((key for key in EXACT_KEYS if key in present_keys), None):
            return exact_key
        keys = [key for key in KEY_COLUMNS if key in present_keys] + sorted(present_keys.keys() - set(KEY_COLUMNS))
        keys = [key for key in keys if self._identifies_items(key)]
        # A counter in file order says no more than the position does, so any other key takes precedence.
        return min(keys, key=self._is_counter, default=None)

    def _identifies_items(self, key: str) -> bool:
        values = self._list_values(key)
        if key in KEY_COLUMNS:
            return key == "id" or len(values) == 1 or len(set(values)) > 1
        if "" in values or len(set(values)) < len(values):
            return False
        if all(value.isdecimal() and len(value) < 19 for value in values) and values != sorted(values, key=int):
            return True
        return _fits_index(values, self.source_id_index) or _fits_index(values, self._build_source_index(key))

    def _is_counter(self, key: str) -> bool:
        values = self._list_values(key)
        counts_rows = any(values == list(_number_rows(range(len(values)), start)) for start in (0, 1))
        return counts_rows and not _fits_index(values, self.source_id_index)

    def _list_values(self, key: str) -> list[str]:
        values = (prediction.keys.get(key, "") for prediction in self.predictions)
        return [value.removesuffix(".0") if value not in self.source_id_index else value for value in values]

    def _match_by_position(self) -> list[int]:
        if len(self.predictions) != len(self.covered_rows):
            message = _(
                "The file has %(rows)d predictions, and %(task)s covers %(items)d items of this batch, "
                "so they cannot be matched by position. Give each prediction a row or an item_id."
            )
            counts = {"rows": len(self.predictions), "items": len(self.covered_rows)}
            raise UserError(message % {**counts, "task": self.task.name})
        return self.covered_rows

    def _match_by_id(self) -> list[int]:
        """Match by `id`: a source id, an item id, or a position from 1 as MathDebugger's scripts write."""
        ids, source_id_index, item_id_index = self._list_values("id"), self.source_id_index, self.item_id_index
        if _fits_index(ids, source_id_index):
            if _fits_index(ids, item_id_index) and any(item_id_index[value] != source_id_index[value] for value in ids):
                raise UserError(
                    _("The ids could be the imported file's or MathVet's. Name the column source_id or item_id.")
                )
            return self._match_by_key("id", source_id_index)
        covers_all_items = len(ids) == self.batch.size and _fits_index(ids, item_id_index)
        if set(ids) == _number_rows(range(len(ids)), 1).keys() and not covers_all_items:
            return self._match_by_key("id", _number_rows(self._match_by_position(), 1))
        is_source_id = ids[0] in source_id_index and ids[0] not in item_id_index
        return self._match_by_key("id", source_id_index if is_source_id else item_id_index)

    def _match_by_ambiguous_key(self, key: str) -> list[int]:
        """Match by a column such as `idx` or `item`, whose values may be those of the same column in the imported file,
        source ids, row numbers, item ids, or positions from 0 or 1.
        """
        values, source_index = self._list_values(key), self._build_source_index(key)
        complete_row_lists = [rows for rows in (self.covered_rows, range(self.batch.size)) if len(rows) == len(values)]
        position_indexes = [_number_rows(rows, start) for rows in complete_row_lists for start in (0, 1)]
        if fits_source := _fits_index(values, source_index):
            indexes = [source_index]
        else:
            indexes = [self.source_id_index, self.row_number_index, *([self.item_id_index] if key == "item" else [])]
        index_by_rows = {
            tuple(index[value] for value in values): index
            for index in (*position_indexes, *indexes)
            if _fits_index(values, index)
        }
        # An interpretation that gives exactly the task's items, or the whole batch, is not a coincidence.
        complete_indexes = [
            index for rows, index in index_by_rows.items() if sorted(rows) in map(list, complete_row_lists)
        ]
        if source_index in complete_indexes:
            return self._match_by_key(key, source_index)
        candidates = complete_indexes if complete_indexes and not fits_source else list(index_by_rows.values())
        if len(candidates) > 1:
            message = _(
                "The values of %(column)s fit the items in more than one way. "
                "Name the column row (from 0), source_id or item_id."
            )
            raise UserError(message % {"column": key})
        if candidates and not complete_indexes and candidates[0] is self.row_number_index:
            check_rows_not_shifted(self.batch, self._list_integers(key), is_explicit=False)
        fallback_index = source_index or self.source_id_index or self.row_number_index  # locates the unknown value
        return self._match_by_key(key, candidates[0] if candidates else fallback_index)

    def _build_source_index(self, key: str) -> RowIndex:
        """Return the index of the imported file's column called `key`, or {} if the batch's first row has none."""
        sources = self.batch.originals.order_by("row").values_list("content__source", "row")
        first_source, _row = sources.first() or ("{}", 0)
        index: RowIndex = {}
        if column := resolve_column_name(decode_json(first_source), key):
            for source, row in sources.iterator():
                value = to_text(decode_json(source).get(column)).strip()
                index[value] = AMBIGUOUS_ROW if value in index else row
        return index

    def _list_integers(self, key: str) -> set[int]:
        return {number for value in self._list_values(key) if (number := parse_integer_key(value)) is not None}

    def _check_not_shifted(self, key: str, row_index: RowIndex) -> None:
        if row_index is self.row_number_index:
            check_rows_not_shifted(self.batch, self._list_integers(key), is_explicit=True)
        elif self.source_id_index and key != "item_id":
            check_ids_not_shifted(self.batch, self._list_integers(key), self.source_id_index, is_explicit=True)

    def _match_by_key(self, key: str, row_index: RowIndex) -> list[int]:
        line_by_row: dict[int, int] = {}
        for line, keys, _values in self.predictions:
            value = keys[key]
            message_params = {"column": key, "value": value[:60]}
            row = row_index.get(value, row_index.get(value.removesuffix(".0")))  # pandas writes 2 as 2.0
            if row is None:
                self._check_not_shifted(key, row_index)
                message = _("No imported item of this batch has the %(column)s “%(value)s”.")
                raise build_line_error(line, message % message_params)
            if row == AMBIGUOUS_ROW:
                message = _("Several items have the %(column)s “%(value)s”. Match by row instead.")
                raise build_line_error(line, message % message_params)
            if row in line_by_row:
                raise build_line_error(line, _("Line %(line)d is about the same item.") % {"line": line_by_row[row]})
            line_by_row[row] = line
        return list(line_by_row)


def _number_rows(rows: Iterable[int], start: int) -> RowIndex:
    return {str(number): row for number, row in enumerate(rows, start)}


def _fits_index(values: Iterable[str], row_index: RowIndex) -> bool:
    return all(value in row_index for value in values)
