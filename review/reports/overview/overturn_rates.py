"""How often the first-round majority was overturned by a review or by additional votes."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Count
from django.utils.translation import gettext as _

from annotator.items.counts import BatchCounts
from annotator.items.models import Item
from annotator.items.patterns import from_pattern, has_disagreement
from annotator.taxonomy import SIDE_COLUMNS, Labels
from review.decisions.models import Decision
from review.reports.agreement.intervals import Estimate, compute_wilson_interval

Outcome = tuple[str, Labels, int]  # the first-round pattern, the verdict without details, and the item count


class OverturnRate(NamedTuple):
    code: str
    title: str
    overturned: int
    total: int

    @property
    def rate(self) -> Estimate | None:
        return compute_wilson_interval(self.overturned, self.total)


def compute_overturn_rates(counts: BatchCounts) -> list[OverturnRate]:
    """Return the overturn rate for each kind of re-examination that has occurred in the batch."""
    disputes: dict[str, list[Outcome]] = {Item.Basis.CONSENSUS: [], Item.Basis.DECISION: []}
    for group in counts.originals:
        if group.basis in disputes and group.labels.is_judged and has_disagreement(group.pattern):
            disputes[group.basis].append((group.pattern, group.labels, group.items))
    rates = [
        OverturnRate(
            "spot_check", _("Spot checks"), *_count_overturned(_get_review_outcomes(Item.Reason.SPOT_CHECK, counts))
        ),
        OverturnRate(
            "evidence", _("Against evidence"), *_count_overturned(_get_review_outcomes(Item.Reason.EVIDENCE, counts))
        ),
        OverturnRate("escalated", _("Disputes, by more votes"), *_count_overturned(disputes[Item.Basis.CONSENSUS])),
        OverturnRate("reviewed", _("Disputes, by a reviewer"), *_count_overturned(disputes[Item.Basis.DECISION])),
    ]
    return [rate for rate in rates if rate.total]


def _get_review_outcomes(reason: str, counts: BatchCounts) -> Iterable[Outcome]:
    # Include reopened decisions: they record why the item was selected for review, and the item has the current
    # verdict.
    reviewed_item_ids = Decision.objects.filter(reason=reason).values("item")
    # Not `originals`: its upper bound on `row` makes SQLite choose the wrong index. The bound is unnecessary here,
    # because items of an incomplete import have no decision.
    decided_items = counts.batch.item_set.filter(
        version=0, status=Item.Status.SETTLED, basis=Item.Basis.DECISION, pk__in=reviewed_item_ids
    )
    groups = decided_items.values_list("pattern", *SIDE_COLUMNS).annotate(items=Count("*")).order_by()
    return [(pattern, Labels.from_codes(codes), item_count) for pattern, *codes, item_count in groups]


def _count_overturned(outcomes: Iterable[Outcome]) -> tuple[int, int]:
    """Return the overturned and total item counts. Items with no first-round majority are excluded from both."""
    overturned = total = 0
    for pattern, verdict, item_count in outcomes:
        votes = Counter(from_pattern(pattern))
        for labels, vote_count in votes.items():
            if 2 * vote_count > votes.total():
                total += item_count
                overturned += item_count * (labels != verdict)
    return overturned, total
