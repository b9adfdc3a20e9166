"""The overview's statistics for each label of a side."""

from collections import Counter
from typing import NamedTuple

from annotator.items.counts import BatchCounts
from annotator.taxonomy import Side
from review.reports.agreement.confusion import count_items_by_label_pair
from review.reports.agreement.six_views import VIEWS, count_vote_patterns

MAX_SHADE = 4


class ConfusionCell(NamedTuple):
    other: str
    items: int
    shade: int  # from 0 to MAX_SHADE, relative to the most frequent confusion


class LabelStatistics(NamedTuple):
    code: str
    verdicts: int
    verdict_share: float | None
    votes: int
    vote_share: float | None
    kappa: float | None
    cells: list[ConfusionCell]  # its row of the confusion matrix


class SideStatistics(NamedTuple):
    side: Side
    labels: list[LabelStatistics]
    has_pairs: bool
    verdict_count: int
    vote_count: int


def compute_side_statistics(
    batch_counts: BatchCounts, side: Side, kappas: dict[str, float | None]
) -> SideStatistics | None:
    """Return the statistics for each label of `side`, or None if `side` has no votes and no verdicts."""
    tallies = VIEWS[side.name].build_tallies(count_vote_patterns(batch_counts))
    vote_counts: Counter[str] = Counter()
    for vote_labels, item_count in tallies.items():
        for code in vote_labels:
            vote_counts[code] += item_count
    verdict_counts: Counter[str] = Counter()
    for group in batch_counts.originals:
        if verdict := group.labels.get_code(side):
            verdict_counts[verdict] += group.items
    if not vote_counts and not verdict_counts:
        return None

    pair_counts = count_items_by_label_pair(tallies)
    max_confusion_count = max((item_count for pair, item_count in pair_counts.items() if len(pair) == 2), default=1)
    labels = []
    for code in side.codes:
        cooccurrences = {other_code: pair_counts[frozenset((code, other_code))] for other_code in side.codes}
        cells = [
            ConfusionCell(other_code, item_count, min(MAX_SHADE, -(-MAX_SHADE * item_count // max_confusion_count)))
            for other_code, item_count in cooccurrences.items()
        ]
        labels.append(
            LabelStatistics(
                code,
                *_get_count_and_proportion(verdict_counts, code),
                *_get_count_and_proportion(vote_counts, code),
                kappas[code],
                cells,
            )
        )
    return SideStatistics(side, labels, bool(pair_counts), verdict_counts.total(), vote_counts.total())


def _get_count_and_proportion(counts: Counter[str], code: str) -> tuple[int, float | None]:
    return counts[code], counts[code] / counts.total() if counts else None
