"""Groups an item's votes by their labels, so that a page can show where they differ."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from annotator.batches.models import Batch
from annotator.labelling.models import Vote
from annotator.labelling.settling import find_majority, get_agreement_key, merge_labels
from annotator.taxonomy import CORRECT, SIDES, Fault, Labels, Side


class SideLabel(NamedTuple):
    side: Side
    code: str
    is_disputed: bool

    @property
    def fault(self) -> Fault | None:
        return None if self.code == CORRECT else Fault(self.side, self.code)


class VoteGroup(NamedTuple):
    votes: list[Vote]
    labels: Labels  # with the details on which the votes agree
    side_labels: list[SideLabel]
    is_majority: bool


class VoteComparison(NamedTuple):
    groups: list[VoteGroup]  # the largest is first
    vote_count: int
    disputed_sides: list[Side]
    other_votes: list[Vote]


def list_disputed_sides(judgements: Sequence[Labels]) -> list[Side]:
    """Return the sides for which `judgements` hold several labels. A side that was not judged has no label."""
    return [side for side in SIDES.values() if len({labels.get_code(side) for labels in judgements} - {None}) > 1]


def compare_votes(batch: Batch, votes: Sequence[Vote]) -> VoteComparison:
    """Compare the votes that count or are extra. An admin's `votes` also hold set-aside votes and those on gold."""
    other_votes = [vote for vote in votes if not vote.seat and vote.kind != Vote.Kind.EXTRA]
    votes = [vote for vote in votes if vote not in other_votes]
    votes_by_key = defaultdict(list)
    for vote in votes:
        votes_by_key[get_agreement_key(batch, vote.labels)].append(vote)
    disputed_sides = list_disputed_sides([vote.labels for vote in votes])
    majority = find_majority(batch, [vote.labels for vote in votes if vote.seat]) if len(votes_by_key) > 1 else None
    groups = []
    for key, group_votes in sorted(votes_by_key.items(), key=lambda entry: -len(entry[1])):
        labels = merge_labels([vote.labels for vote in group_votes])
        side_labels = [
            SideLabel(side, code, side in disputed_sides) for side in SIDES.values() if (code := labels.get_code(side))
        ]
        is_majority = majority is not None and key == get_agreement_key(batch, majority)
        groups.append(VoteGroup(group_votes, labels, side_labels, is_majority))
    return VoteComparison(groups, len(votes), disputed_sides, other_votes)
