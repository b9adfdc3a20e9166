"""Fleiss' κ, Gwet's AC1 and Krippendorff's α, with Gwet's generalisation to unequal numbers of votes.

Items with the same votes are processed once and weighted, so the cost does not grow with the batch size.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from math import fsum, sqrt
from typing import Any, NamedTuple

from mathvet.translation import gettext as _
from review.reports.agreement.intervals import Estimate, compute_t_quantile

Tallies = Mapping[tuple[str, ...], int]  # an item's labels -> the number of items with those labels


@dataclass(frozen=True)
class Agreement:
    """Agreement statistics. An undefined statistic is None. If `kappa` is None, `undefined` gives the reason."""

    items: int = 0  # with at least one vote
    paired_items: int = 0  # with at least two
    votes: int = 0
    kappa: float | None = None
    se: float | None = None
    ci95: tuple[float, float] | None = None
    observed: float | None = None
    ac1: float | None = None
    alpha: float | None = None
    per_label: dict[str, float | None] = field(default_factory=dict)
    undefined: str | None = None

    @property
    def estimate(self) -> Estimate | None:
        return None if self.kappa is None else Estimate(self.kappa, *(self.ci95 or (self.kappa, self.kappa)))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class _VoteGroup(NamedTuple):
    """A group of `items` items that each have `votes` votes with the same label `counts`."""

    items: int
    votes: int
    counts: Counter[str]

    @property
    def agreement(self) -> float:
        """The proportion of vote pairs that agree."""
        return sum(count * (count - 1) for count in self.counts.values()) / (self.votes * (self.votes - 1))


def compute_agreement(tallies: Tallies, categories: Sequence[str] = ()) -> Agreement:
    """Compute the agreement statistics for `tallies`.

    `categories` lists all available labels; AC1 depends on their number. It defaults to the labels in `tallies`.
    """
    groups = [
        _VoteGroup(item_count, len(labels), Counter(labels))
        for labels, item_count in tallies.items()
        if labels and item_count
    ]
    paired_groups = [group for group in groups if group.votes > 1]
    proportions = _compute_label_proportions(groups)
    categories = categories or sorted(proportions)
    result = Agreement(
        items=sum(group.items for group in groups),
        paired_items=sum(group.items for group in paired_groups),
        votes=sum(group.items * group.votes for group in groups),
        per_label=dict.fromkeys(categories),
    )
    if not paired_groups:
        return replace(result, undefined=_("No item has two such votes to compare."))

    observed = fsum(group.items * group.agreement for group in paired_groups) / result.paired_items
    chance_agreement = fsum(proportion**2 for proportion in proportions.values())
    ac1 = _correct_for_chance(observed, (1 - chance_agreement) / (len(categories) - 1)) if len(categories) > 1 else None
    result = replace(result, observed=observed, ac1=ac1)
    if len(proportions) == 1:
        return replace(result, undefined=_("Every vote gave the same label, so chance alone explains the agreement."))

    kappa = _correct_for_chance(observed, chance_agreement)
    per_label = result.per_label | _compute_per_label_kappa(paired_groups, proportions)
    result = replace(result, kappa=kappa, alpha=_compute_alpha(paired_groups), per_label=per_label)
    if result.items == 1:
        return result
    se = _compute_standard_error(groups, proportions, kappa, chance_agreement)
    margin = compute_t_quantile(result.items - 1) * se
    return replace(result, se=se, ci95=(max(min(-1.0, kappa), kappa - margin), min(1.0, kappa + margin)))


def _correct_for_chance(observed: float, chance_agreement: float) -> float:
    return (observed - chance_agreement) / (1 - chance_agreement)


def _compute_label_proportions(groups: list[_VoteGroup]) -> dict[str, float]:
    """Return each label's proportion of the votes, weighting all items equally regardless of their vote counts."""
    item_count = sum(group.items for group in groups)
    proportions: dict[str, float] = {}
    for group in groups:
        for label, count in group.counts.items():
            proportions[label] = proportions.get(label, 0) + group.items * count / group.votes
    return {label: proportion / item_count for label, proportion in proportions.items()}


def _compute_standard_error(
    groups: list[_VoteGroup], proportions: dict[str, float], kappa: float, chance_agreement: float
) -> float:
    """Return the standard error of `kappa` by Gwet's linearisation (2008). Fleiss' variance is valid only if κ is 0."""
    item_count = sum(group.items for group in groups)
    scale = item_count / sum(group.items for group in groups if group.votes > 1)
    sum_of_squares = 0.0
    for group in groups:
        item_kappa = scale * _correct_for_chance(group.agreement, chance_agreement) if group.votes > 1 else 0
        item_chance_agreement = sum(proportions[label] * count for label, count in group.counts.items()) / group.votes
        sum_of_squares += (
            group.items
            * (item_kappa - 2 * (1 - kappa) * _correct_for_chance(item_chance_agreement, chance_agreement) - kappa) ** 2
        )
    return sqrt(sum_of_squares / (item_count * (item_count - 1)))


def _compute_per_label_kappa(paired_groups: list[_VoteGroup], proportions: dict[str, float]) -> dict[str, float | None]:
    """Return the one-versus-rest κ of each label."""
    disagreements = dict.fromkeys(proportions, 0.0)
    for item_count, vote_count, counts in paired_groups:
        for label, count in counts.items():
            disagreements[label] += item_count * count * (vote_count - count) / (vote_count * (vote_count - 1))
    item_count = sum(group.items for group in paired_groups)
    return {
        label: 1 - disagreements[label] / (item_count * proportion * (1 - proportion))
        for label, proportion in proportions.items()
    }


def _compute_alpha(paired_groups: list[_VoteGroup]) -> float | None:
    """Return Krippendorff's α for nominal labels, or None if only one label occurs in `paired_groups`."""
    label_counts: Counter[str] = Counter()
    for group in paired_groups:
        label_counts.update({label: group.items * count for label, count in group.counts.items()})
    if len(label_counts) == 1:
        return None
    vote_count = label_counts.total()
    disagreement = fsum(group.items * group.votes * (1 - group.agreement) for group in paired_groups)
    return 1 - disagreement * (vote_count - 1) / (vote_count**2 - sum(count**2 for count in label_counts.values()))
