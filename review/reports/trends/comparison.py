"""Compares κ and the defect rate across batches, or across the values of a source column."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Count, Func, TextField

from annotator.batches.models import Batch
from annotator.items.counts import BatchCounts, ItemGroup, count_batch
from annotator.taxonomy import SIDE_COLUMNS, Labels
from review.reports.agreement.coefficients import Agreement
from review.reports.agreement.defects import DefectRate, estimate_defect_rate
from review.reports.agreement.sampling import detect_sampling_bias, estimate_batch_defect_rate
from review.reports.agreement.six_views import AgreementView, count_vote_patterns

MAX_COLUMN_VALUES = 50
_SAMPLE_SIZE = 200


class SliceStatistics(NamedTuple):
    name: str | None  # None for the items that lack the column
    items: int
    agreement: Agreement
    defects: DefectRate


class ColumnSplit(NamedTuple):
    slices: list[SliceStatistics]
    items_left_out: int  # items whose value is not among the MAX_COLUMN_VALUES most frequent


def compute_batch_statistics(batch: Batch, view: AgreementView) -> SliceStatistics:
    counts = count_batch(batch)
    return SliceStatistics(
        batch.name, batch.size, view.compute_agreement(count_vote_patterns(counts)), estimate_batch_defect_rate(counts)
    )


def list_split_columns(batch: Batch) -> list[str]:
    return list(sample_column_values(batch))


def sample_column_values(batch: Batch) -> dict[str, list[str]]:
    """Return the source columns in which a value repeats in an evenly spaced sample of rows, with their most frequent
    values. This excludes id columns.
    """
    rows = range(0, batch.size, max(1, batch.size // _SAMPLE_SIZE) | 1)
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for facets in batch.item_set.filter(row__in=rows, version=0).values_list("traits", flat=True):
        for column, value in facets.items():
            values[column][value] += 1
    return {
        column: sorted(dict(value_counts.most_common(MAX_COLUMN_VALUES)), key=get_natural_sort_key)
        for column, value_counts in sorted(values.items())
        if len(value_counts) < value_counts.total()
    }


def split_batch(batch: Batch, column: str, view: AgreementView) -> ColumnSplit:
    groups: defaultdict[str | None, list[ItemGroup]] = defaultdict(list)
    for pattern, value, status, basis, fate, *codes, item_count in _count_items_by_column(batch, column):
        groups[value].append(ItemGroup(0, status, basis, fate, Labels.from_codes(codes), pattern, item_count))
    item_counts = Counter({value: sum(group.items for group in value_groups) for value, value_groups in groups.items()})
    open_count = sum(
        group.items for value_groups in groups.values() for group in value_groups if group.status == "open"
    )
    bias_reason = detect_sampling_bias(batch, open_count)
    slices = [
        SliceStatistics(
            value,
            item_count,
            view.compute_agreement(count_vote_patterns(BatchCounts(batch, groups[value]))),
            estimate_defect_rate(groups[value], batch.raters, bias_reason=bias_reason),
        )
        for value, item_count in item_counts.most_common(MAX_COLUMN_VALUES)
    ]
    return ColumnSplit(
        sorted(slices, key=lambda data_slice: get_natural_sort_key(data_slice.name)),
        item_counts.total() - sum(data_slice.items for data_slice in slices),
    )


def get_natural_sort_key(value: str | None) -> tuple[bool, int, str]:
    """Return a sort key that orders decimal strings numerically ("2" before "10"), then other text, then None."""
    name = value or ""
    return value is None, len(name) if name.isdecimal() else 1000, name.casefold()


def _count_items_by_column(batch: Batch, column: str) -> Iterable[Any]:
    """Count the original items by `column` and labelling state. The highest-cardinality column is first, for a faster
    sort.
    """
    columns = ("pattern", "value", "status", "basis", "fate", *SIDE_COLUMNS)
    return batch.originals.annotate(value=FacetValue(column)).values_list(*columns).annotate(Count("pk"))


class FacetValue(Func):
    """The text value at key `column` of the JSON field `traits`.

    Django's key lookup would treat a key such as "2" as a list index, and convert the text "1.50" to a number.
    """

    output_field = TextField()

    def __init__(self, column: str) -> None:
        super().__init__("traits")
        self.column = column

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return f"({self._compile_facets_column(compiler)} ->> %s::text)", (self.column,)

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, tuple[Any, ...]]:
        # A JSON path is faster, but SQLite compares it with the key in its escaped form, so use it only for keys with
        # no escapes.
        if self.column.isascii() and self.column.isprintable() and not {'"', "\\"} & set(self.column):
            return f"json_extract({self._compile_facets_column(compiler)}, %s)", (f'$."{self.column}"',)
        return f"(SELECT value FROM json_each({self._compile_facets_column(compiler)}) WHERE key = %s)", (self.column,)

    def _compile_facets_column(self, compiler: Any) -> str:
        return compiler.compile(self.source_expressions[0])[0]
