"""A batch's item counts, computed in one index scan. Nothing is cached."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Q

from annotator.batches.access import gets_hidden_checks
from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.items.patterns import count_pattern_votes
from annotator.items.queries import ItemQuery, build_status_query
from annotator.taxonomy import SIDE_COLUMNS, Labels
from mathvet.accounts.models import User

# Each filter is one range of the item_census index. An open item has no basis, fate or verdict.
_NON_INITIAL_STATE_FILTERS = (
    Q(version=0, status__in=[status for status in Item.Status.values if status != Item.Status.OPEN]),
    Q(version=0, status=Item.Status.OPEN, basis="", fate="", pattern__gt="", **dict.fromkeys(SIDE_COLUMNS)),
    Q(version__gt=0),
)
_GROUP_COLUMNS = ("version", "status", "basis", "fate", *SIDE_COLUMNS, "pattern")


class ItemGroup(NamedTuple):
    """The number of items (`items`) that have the same values in the other fields."""

    version: int
    status: str
    basis: str
    fate: str
    labels: Labels  # the verdict, without details
    pattern: str
    items: int

    @property
    def is_faulty(self) -> bool:
        return self.labels.error is not None

    @property
    def is_withdrawn(self) -> bool:
        """Whether the items were fixed or dropped while still open for votes."""
        return bool(self.fate) and self.status == Item.Status.UNRESOLVED and not self.basis


@dataclass(frozen=True)
class BatchCounts:
    batch: Batch
    groups: list[ItemGroup]

    @property
    def originals(self) -> list[ItemGroup]:
        return [group for group in self.groups if group.version == 0]

    def redact_for_user(self, user: User) -> BatchCounts | None:
        """Return the counts that `user` may see, or None if they would identify hidden checks.

        For an annotator, every item with a complete first round counts as settled. Otherwise they could change a vote
        until the counts showed agreement.
        """
        if user.is_reviewer:
            return self
        if gets_hidden_checks(user, self.batch):
            return None
        groups = [
            group._replace(status=Item.Status.SETTLED)
            if count_pattern_votes(group.pattern) >= self.batch.raters
            else group
            for group in self.groups
        ]
        return BatchCounts(self.batch, groups)

    def count(self, query: ItemQuery) -> int:
        """Return `query.get_items(batch).count()` without a database query."""
        return sum(group.items for group in self.groups if query.matches_group(group))

    def count_by_status(self, status: str) -> int:
        return self.count(build_status_query(status))

    @property
    def open(self) -> int:
        return self.count_by_status(Item.Status.OPEN)

    @property
    def in_review(self) -> int:
        return self.count_by_status(Item.Status.REVIEW)

    @property
    def votes(self) -> int:
        return sum(group.items * count_pattern_votes(group.pattern) for group in self.groups)

    @property
    def votes_wanted(self) -> int:
        open_groups = (group for group in self.groups if group.status == Item.Status.OPEN)
        return sum(
            group.items * max(1, self.batch.raters - count_pattern_votes(group.pattern)) for group in open_groups
        )

    @property
    def progress(self) -> float:
        """The completed fraction of the labelling, from 0 to 1."""
        total = sum(group.items for group in self.groups) * self.batch.raters
        return 1 - self.votes_wanted / total if total else 0.0


def count_batch(batch: Batch) -> BatchCounts:
    """Count the items of `batch` by state.

    Items in their initial state are counted by subtraction, so the cost depends only on the number of other items.
    """
    first_query, *other_queries = (
        batch.items.filter(condition).values_list(*_GROUP_COLUMNS).annotate(items=Count("*")).order_by()
        for condition in _NON_INITIAL_STATE_FILTERS
    )
    groups = [
        ItemGroup(version, status, basis, fate, Labels.from_codes(codes), pattern, item_count)
        for version, status, basis, fate, *codes, pattern, item_count in first_query.union(*other_queries, all=True)
    ]
    counts = BatchCounts(batch, groups)
    if initial_state_count := batch.size - sum(group.items for group in counts.originals):
        counts.groups.append(ItemGroup(0, Item.Status.OPEN, "", "", Labels(), "", initial_state_count))
    return counts
