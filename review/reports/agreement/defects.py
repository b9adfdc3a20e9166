"""Estimates the proportion of faulty items, with a confidence interval, while a batch is still being labelled."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from annotator.items.patterns import count_pattern_votes, from_pattern
from mathvet.translation import gettext as _
from review.reports.agreement.intervals import Estimate, compute_wilson_interval

if TYPE_CHECKING:
    from annotator.items.counts import ItemGroup

MIN_SAMPLE_SIZE = 10


@dataclass(frozen=True)
class DefectRate:
    judged: int  # items with a verdict or a complete first round
    in_doubt: int  # judged items with no verdict whose votes do not determine whether they are faulty
    unseen: int
    rate: Estimate | None = None
    withheld: str | None = None  # the reason why `rate` is None


def estimate_defect_rate(
    originals: Iterable[ItemGroup], rater_count: int, *, bias_reason: str | None = None
) -> DefectRate:
    """Estimate the defect rate of `originals`. `bias_reason` says why the labelled items are not a random sample, or is
    None.

    Disputed items get their verdicts late and are more often faulty, so counting only verdicts would underestimate the
    rate. Every item with a complete first round counts. An item in doubt counts by its majority in the point estimate,
    as sound in the lower bound and as faulty in the upper bound.
    """
    sample, non_random, unseen_count = _Stratum(), _Stratum(), 0
    for group in originals:
        if count_pattern_votes(group.pattern) >= rater_count:
            sample.add_group(group)
        elif group.is_withdrawn and group.fate == "dropped":
            # such as a duplicate: it gives no information on faults, and is no longer in the dataset
            continue
        elif group.status != "open":  # imported with labels, skipped or sent to review: not a random sample
            non_random.add_group(group)
        else:
            unseen_count += group.items
    counts = (sample.items + non_random.items, sample.in_doubt + non_random.in_doubt, unseen_count)
    if unseen_count and bias_reason:
        return DefectRate(*counts, withheld=bias_reason)
    if (unseen_count and sample.items < MIN_SAMPLE_SIZE) or not counts[0]:
        message = _("There is an estimate once %(items)d items have all their votes.")
        return DefectRate(*counts, withheld=message % {"items": MIN_SAMPLE_SIZE})

    weight = (sample.items + unseen_count) / sample.items if sample.items else 0
    total = non_random.items + weight * sample.items
    effective_size = total**2 / (non_random.items + weight**2 * sample.items)  # Kish's effective sample size

    def compute_interval(sample_count: float, non_random_count: float) -> Estimate:
        proportion = min(1, (weight * sample_count + non_random_count) / total)
        return compute_wilson_interval(proportion * effective_size, effective_size) or Estimate(proportion, 0, 1)

    rate = Estimate(
        compute_interval(sample.estimated_faulty, non_random.estimated_faulty).value,
        compute_interval(sample.faulty, non_random.faulty).low,
        compute_interval(sample.faulty + sample.in_doubt, non_random.faulty + non_random.in_doubt).high,
    )
    return DefectRate(*counts, rate=rate)


@dataclass
class _Stratum:
    items: int = 0
    faulty: int = 0
    in_doubt: int = 0
    estimated_faulty: float = 0  # point estimate of the number of faulty items

    def add_group(self, group: ItemGroup) -> None:
        self.items += group.items
        if group.status == "settled":
            faulty_counts = Counter([group.is_faulty])
        else:
            faulty_counts = Counter(vote.error is not None for vote in from_pattern(group.pattern))
        # An item with unanimous "correct" votes but no verdict was held for a reason, such as evidence, so it is in
        # doubt.
        if faulty_counts[False] and group.status == "settled":
            return
        if faulty_counts[True] and not faulty_counts[False] and group.status != "unresolved":
            self.faulty += group.items
        else:
            self.in_doubt += group.items
        self.estimated_faulty += group.items * (
            0.5 if faulty_counts[True] == faulty_counts[False] else faulty_counts[True] > faulty_counts[False]
        )
