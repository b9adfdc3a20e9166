"""A batch's verdicts as an array indexed by row, for comparison with any number of runs. Never cached."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db.models import Aggregate, TextField
from numpy.typing import NDArray

from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.items.patterns import from_pattern
from annotator.taxonomy import SIDE_COLUMNS, Labels
from review.llm.scoring.metrics import ConfusionMatrix
from review.llm.scoring.models import NO_PREDICTION, Run
from review.llm.scoring.scoring_views import get_prediction_symbols, list_outcomes
from review.reports.agreement.six_views import AgreementView

RowArray = NDArray[np.int64]


class RowList(Aggregate):
    """Aggregates a group's row numbers into one string: fetching them row by row is several times slower."""

    function = "GROUP_CONCAT"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="STRING_AGG((%(expressions)s)::text, ',')", **context)


def parse_row_list(row_list: str) -> RowArray:
    return np.fromstring(row_list, dtype=np.int64, sep=",")


class VerdictIndex:
    """The verdicts on the imported versions (version 0) of the items that `task` covers."""

    def __init__(self, batch: Batch, task: AgreementView) -> None:
        self.batch, self.task = batch, task
        self._outcomes = list_outcomes(task)
        # Per row, an index into `_outcomes`, or a negative value for no verdict. Predictions are decoded likewise.
        self._labels = np.full(batch.size, -1, np.int8)
        self._outcome_index_by_byte = np.full(256, -1, np.int8)
        for outcome, symbol in get_prediction_symbols(task).items():
            self._outcome_index_by_byte[ord(symbol)] = self._outcomes.index(outcome)
        self._is_current = np.zeros(batch.size, np.bool_)
        self._groups: list[tuple[str, str]] = []
        self._group_indexes = np.zeros(batch.size, np.int32)
        settled_items = batch.originals.filter(status=Item.Status.SETTLED)
        groups = settled_items.values_list("basis", "fate", *SIDE_COLUMNS, "pattern")
        for _basis, fate, *codes, pattern, row_list in groups.annotate(rows=RowList("row")):
            if verdict := task.get_category(Labels.from_codes(codes)):
                rows = parse_row_list(row_list)
                self._labels[rows], self._is_current[rows] = self._outcomes.index(verdict), not fate
                self._group_indexes[rows] = len(self._groups)
                self._groups.append((verdict, pattern))
        self.rows: RowArray = np.flatnonzero(self._labels >= 0)

    def filter_covered_rows(self, rows: RowArray) -> RowArray:
        return rows[self._labels[rows] >= 0]

    def compute_confusion_matrices(self, run: Run, row_groups: Sequence[RowArray]) -> list[ConfusionMatrix]:
        """Return one confusion matrix of `run` for each array of covered rows in `row_groups`."""
        outcome_count, predicted = len(self._outcomes), self._decode_predictions(run)
        cells = np.where(predicted >= 0, self._labels * outcome_count + predicted, outcome_count**2)
        pairs = [(verdict, label) for verdict in self._outcomes for label in self._outcomes]
        counts = (
            np.bincount(cells[rows], minlength=outcome_count**2)[: outcome_count**2].tolist() for rows in row_groups
        )
        return [
            {pair: count for pair, count in zip(pairs, group_counts, strict=True) if count} for group_counts in counts
        ]

    def compute_vote_confusion(self, rows: RowArray) -> ConfusionMatrix:
        """Return the confusion matrix of the first-round votes on `rows` against the verdicts.

        An item's votes have a total weight of 1, because they are not independent.
        """
        confusion: dict[tuple[str, str], float] = defaultdict(float)
        group_sizes: Counter[tuple[str, str]] = Counter()
        for index, item_count in enumerate(np.bincount(self._group_indexes[rows]).tolist()):
            if item_count:
                group_sizes[self._groups[index]] += item_count
        for (verdict, pattern), item_count in group_sizes.items():
            votes = list(filter(None, map(self.task.get_category, from_pattern(pattern))))
            for vote in votes:
                confusion[verdict, vote] += item_count / len(votes)
        return dict(confusion)

    def get_cell_rows(self, run: Run, verdict: str | None, predicted: str | None) -> RowArray:
        """Return the rows of `run` with this `verdict` and `predicted` label. None matches any label."""
        predictions = self._decode_predictions(run)
        mask = predictions >= 0 if predicted is None else predictions == self._outcomes.index(predicted)
        if verdict is not None:
            mask &= self._labels == self._outcomes.index(verdict)
        return np.flatnonzero(mask)

    def get_disputed_rows(self, runs: Sequence[Run], min_models: int) -> RowArray:
        """Return the rows where at least `min_models` of `runs` contradict the verdict."""
        return np.flatnonzero(self._count_disagreements(runs) >= min_models)

    def count_disputed_rows(self, runs: Sequence[Run]) -> dict[int, int]:
        """Return the length of `get_disputed_rows` for each `min_models` that some row has exactly, highest first."""
        row_counts = np.bincount(self._count_disagreements(runs)).tolist()
        return {count: sum(row_counts[count:]) for count in range(len(row_counts) - 1, 0, -1) if row_counts[count]}

    def _count_disagreements(self, runs: Sequence[Run]) -> NDArray[np.int32]:
        """Return, for each row, the number of `runs` that contradict its verdict.

        Gold, fixed and dropped items are excluded. OTHER is not a contradiction.
        """
        disagreement_counts = np.zeros(self.batch.size, np.int32)
        for run in runs:
            predicted = self._decode_predictions(run)
            disagreement_counts += (
                (predicted >= 0) & (predicted < len(self.task.categories)) & (predicted != self._labels)
            )
        # Any other condition in this query would stop SQLite from using the index on gold items.
        gold_items = self.batch.item_set.filter(gold=True).values_list("row", "version")
        disagreement_counts[[row for row, version in gold_items if not version and row < self.batch.size]] = 0
        disagreement_counts[~self._is_current] = 0
        return disagreement_counts

    def _decode_predictions(self, run: Run) -> NDArray[np.int8]:
        marks = run.marks.ljust(self.batch.size, NO_PREDICTION)[: self.batch.size]
        return self._outcome_index_by_byte.take(np.frombuffer(marks.encode(), np.uint8))
