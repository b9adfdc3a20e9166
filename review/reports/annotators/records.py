"""Each annotator's accuracy in a batch, measured against gold items and reviewers' decisions."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Q, QuerySet

from annotator.batches.models import Batch, Member
from annotator.items.models import Item
from annotator.labelling.gold import count_label_pairs, list_unreported_item_ids
from annotator.labelling.gold_shortage import list_unchecked_annotators
from annotator.labelling.models import Vote
from annotator.taxonomy import Labels, Side
from mathvet.accounts.models import User
from review.reports.agreement.intervals import Estimate, compute_wilson_interval
from review.reports.annotators.vote_stats import VoteStats, compute_vote_stats_by_user

MAX_CONFUSIONS = 5

LabelComparison = tuple[Labels, Labels, int]  # the vote's labels, the verdict's labels, and the number of such votes
# must match the condition of the index `votes_on_gold`
_GOLD_VOTE_FILTER = Q(kind=Vote.Kind.CHECK) | Q(kind=Vote.Kind.QUALIFICATION)


@dataclass
class Accuracy:
    right: int = 0
    total: int = 0

    @property
    def rate(self) -> Estimate | None:
        return compute_wilson_interval(self.right, self.total)


class Confusion(NamedTuple):
    side: Side
    said: str | None
    was: str | None
    times: int


@dataclass
class AnnotatorRecord:
    user: User
    member: Member
    vote_stats: VoteStats
    lacks_gold: bool = False  # hidden checks can no longer pause the user
    gold: Accuracy = field(default_factory=Accuracy)
    decisions: Accuracy = field(default_factory=Accuracy)
    confusion_counts: Counter[tuple[Side, str | None, str | None]] = field(default_factory=Counter)

    @property
    def confusions(self) -> list[Confusion]:
        """Up to MAX_CONFUSIONS confusions, most frequent first."""
        return [Confusion(*key, count) for key, count in self.confusion_counts.most_common(MAX_CONFUSIONS)]

    def add_comparison(self, accuracy: Accuracy, comparison: LabelComparison, *, skip_confusions: bool = False) -> None:
        vote, verdict, count = comparison
        accuracy.total += count
        side = vote.find_differing_side(verdict)
        if side is None:
            accuracy.right += count
        elif not skip_confusions:
            self.confusion_counts[side, vote.get_code(side), verdict.get_code(side)] += count


def list_annotator_records(batch: Batch) -> list[AnnotatorRecord]:
    """Return a record for every user who has votes or a Member row in `batch`, ordered by username."""
    stats_by_user = compute_vote_stats_by_user(batch, batch.votes.all())
    members = {member.user_id: member for member in batch.members.all()}
    users = User.objects.filter(pk__in=[*stats_by_user, *members]).order_by("username")
    records = {
        user.pk: AnnotatorRecord(user, members.get(user.pk) or Member(), stats_by_user.get(user.pk, VoteStats()))
        for user in users
    }
    for user_id, comparison in _compare_with_verdicts(batch.votes.filter(_GOLD_VOTE_FILTER, item__gold=True)):
        if record := records.get(user_id):
            record.add_comparison(record.gold, comparison)
    for user_id, comparison in _compare_with_verdicts(get_votes_on_decided_items(batch)):
        if record := records.get(user_id):
            record.add_comparison(record.decisions, comparison)
    for user in list_unchecked_annotators(batch):
        if record := records.get(user.pk):
            record.lacks_gold = True
    return list(records.values())


def build_annotator_record(batch: Batch, user: User, *, redact_checks: bool) -> AnnotatorRecord:
    """Return the record of `user` in `batch`.

    Set `redact_checks` when `user` is the viewer, who must not learn which items were hidden checks. Checks then count
    only after a delay, and the labels of failed checks are omitted from the confusions.
    """
    votes = batch.votes.filter(annotator=user)
    vote_stats = compute_vote_stats_by_user(batch, votes).get(user.pk, VoteStats())
    record = AnnotatorRecord(user, batch.members.filter(user=user).first() or Member(), vote_stats)
    checks = votes.filter(kind=Vote.Kind.CHECK, item__gold=True)
    if redact_checks:
        checks = checks.exclude(item__in=list_unreported_item_ids(batch.pk, user.pk))
    for _, comparison in _compare_with_verdicts(checks):
        record.add_comparison(record.gold, comparison, skip_confusions=redact_checks)
    for _, comparison in _compare_with_verdicts(votes.filter(kind=Vote.Kind.QUALIFICATION, item__gold=True)):
        record.add_comparison(record.gold, comparison)
    for _, comparison in _compare_with_verdicts(get_votes_on_decided_items(batch).filter(annotator=user)):
        record.add_comparison(record.decisions, comparison)
    return record


def get_votes_on_decided_items(batch: Batch) -> QuerySet[Vote]:
    """Return the votes on items whose verdict is a reviewer's decision, excluding check and qualification votes."""
    decided = Q(item__batch=batch, item__status=Item.Status.SETTLED, item__basis=Item.Basis.DECISION)
    return Vote.objects.filter(decided).exclude(kind__in=Vote.ON_GOLD)


def _compare_with_verdicts(votes: QuerySet[Vote]) -> list[tuple[int, LabelComparison]]:
    return [(user_id, (vote, verdict, count)) for user_id, vote, verdict, count in count_label_pairs(votes)]
