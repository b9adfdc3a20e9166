"""The views of a batch's first-round votes for which agreement is computed. The table of sides lists them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from annotator.items.patterns import from_pattern
from annotator.taxonomy import CORRECT, ERROR, PRIMARY_SIDE, SIDES, Granularity, Labels, Scoring, Side
from review.reports.agreement.coefficients import Agreement, Tallies, compute_agreement

if TYPE_CHECKING:
    from annotator.items.counts import BatchCounts


class AgreementView(NamedTuple):
    name: str
    title: str  # untranslated; translate it when rendering
    side: Side
    granularity: Granularity
    scoring: Scoring | None

    @property
    def categories(self) -> list[str]:
        if self.granularity == "detection":
            return [CORRECT, ERROR]
        return self.side.codes if self.granularity == "label" else self.side.error_codes

    def get_category(self, labels: Labels) -> str | None:
        """Return the category of `labels` in this view, or None if the view excludes them."""
        code = labels.get_code(self.side)
        if code is None or (self.granularity == "type" and code == CORRECT):
            return None
        return ERROR if self.granularity == "detection" and code != CORRECT else code

    def build_tallies(self, patterns: Mapping[str, int]) -> Tallies:
        tallies: Counter[tuple[str, ...]] = Counter()
        for pattern, item_count in patterns.items():
            tallies[tuple(sorted(filter(None, map(self.get_category, from_pattern(pattern)))))] += item_count
        return tallies

    def compute_agreement(self, patterns: Mapping[str, int]) -> Agreement:
        return compute_agreement(self.build_tallies(patterns), self.categories)


def _iter_views() -> Iterator[AgreementView]:
    for side in SIDES.values():
        for view in side.views:
            name = side.name if view.granularity == "label" else f"{side.name}_{view.granularity}"
            yield AgreementView(name, view.title, side, view.granularity, view.scoring)


VIEWS = {view.name: view for view in _iter_views()}
DEFAULT_VIEW = VIEWS[PRIMARY_SIDE.name]


def count_vote_patterns(counts: BatchCounts) -> Counter[str]:
    """Count the original items (version 0) by their pattern of first-round votes."""
    patterns: Counter[str] = Counter()
    for group in counts.originals:
        patterns[group.pattern] += group.items
    return patterns


def compute_agreement_by_view(patterns: Mapping[str, int]) -> dict[str, Agreement]:
    """Return the agreement for each view name. `patterns` may be the sum of several batches' pattern counts."""
    return {name: view.compute_agreement(patterns) for name, view in VIEWS.items()}


def compute_batch_agreement(counts: BatchCounts) -> dict[str, Agreement]:
    return compute_agreement_by_view(count_vote_patterns(counts))
