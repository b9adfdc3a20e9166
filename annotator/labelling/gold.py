"""Scoring against gold items: the qualification round and hidden checks."""

from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch, Member
from annotator.labelling.models import Vote
from annotator.labelling.visibility import (
    reveal_labels,
)
from annotator.taxonomy import SIDE_COLUMNS, Labels
from mathvet.accounts.models import User
from mathvet.errors import ForbiddenError
from mathvet.history.models import Topic, record_event

VOTES_PER_REPORT = 50


class Score(NamedTuple):
    right: int
    total: int

    def meets_threshold(self, pass_mark: int) -> bool:
        return 100 * self.right >= pass_mark * self.total


class GoldSupply(NamedTuple):
    available_count: int
    required_count: int  # qualification_size, plus checks_before_pause if hidden checks are enabled


def get_gold_supply(batch: Batch) -> GoldSupply | None:
    """Return the available and required numbers of gold items, or None if `batch` requires none."""
    required_count = batch.qualification_size + (batch.checks_before_pause if batch.check_percent else 0)
    gold_items = batch.items.filter(gold=True, fate="")
    return GoldSupply(gold_items.count(), required_count) if required_count else None


def matches_gold(vote: Labels, gold: Labels) -> bool:
    """Compare the label of each side; details are ignored."""
    return vote.find_differing_side(gold) is None


def count_label_pairs(votes: QuerySet[Vote]) -> list[tuple[int, Labels, Labels, int]]:
    """Group `votes` into (annotator id, the vote's labels, the item's verdict, vote count). Details are omitted."""
    verdict_columns = [f"item__{column}" for column in SIDE_COLUMNS]
    columns = ("annotator", *SIDE_COLUMNS, *verdict_columns)
    return [
        (
            row["annotator"],
            Labels.from_codes(row[column] for column in SIDE_COLUMNS),
            Labels.from_codes(row[column] for column in verdict_columns),
            row["vote_count"],
        )
        for row in votes.values(*columns).annotate(vote_count=Count("*")).order_by(*columns)
    ]


def reveal_qualification_labels(vote: Vote, user: User) -> Labels | None:
    """Return the gold labels of the item if `vote` is a qualification vote, and otherwise None."""
    if vote.kind != Vote.Kind.QUALIFICATION or not vote.item.gold:
        return None
    revealed = reveal_labels(user, [vote.item]).get(vote.item_id)
    return revealed.verdict if revealed else None


def needs_qualification(batch: Batch, member: Member, user: User) -> bool:
    # Reviewers can open gold labels, so testing them on gold would show nothing.
    return batch.qualification_size > 0 and member.qualification != Member.Qualification.PASSED and not user.is_reviewer


def check_can_vote(batch: Batch, member: Member, user: User) -> None:
    if member.paused or member.set_aside:
        raise ForbiddenError(_("Your labelling in this batch is paused. Ask an admin about it."))
    if needs_qualification(batch, member, user) and member.qualification == Member.Qualification.FAILED:
        raise ForbiddenError(_("You did not reach the pass mark for this batch. An admin can let you try again."))


def compute_gold_score(batch: Batch, user: User, kind: str) -> Score:
    """Score the votes of `kind` that `user` cast on gold items since the last reset of that score."""
    reset_column = "checks_reset_at" if kind == Vote.Kind.CHECK else "qualification_reset_at"
    later_reset = Member.objects.filter(batch=batch, user=user, **{f"{reset_column}__gt": OuterRef("cast_at")})
    votes = batch.votes.filter(~Exists(later_reset), annotator=user, kind=kind, item__gold=True)
    pairs = count_label_pairs(votes)
    return Score(
        sum(vote_count for _user_id, vote, gold, vote_count in pairs if matches_gold(vote, gold)),
        sum(vote_count for *_labels, vote_count in pairs),
    )


def conclude_qualification(batch: Batch, user: User) -> bool:
    """Return whether `user` has completed the qualification round, and if so store PASSED or FAILED."""
    score = compute_gold_score(batch, user, Vote.Kind.QUALIFICATION)
    if score.total < batch.qualification_size:
        return False
    if score.meets_threshold(batch.pass_mark):
        outcome, summary = Member.Qualification.PASSED, gettext_noop("Passed the qualification")
    else:
        outcome, summary = Member.Qualification.FAILED, gettext_noop("Failed the qualification")
    if _ensure_membership(batch, user).filter(qualification=Member.Qualification.PENDING).update(qualification=outcome):
        record_event(user, Topic.PEOPLE, summary, batch=batch, **score._asdict())
    return True


def is_failing_checks(batch: Batch, score: Score) -> bool:
    return score.total >= batch.checks_before_pause and not score.meets_threshold(batch.pass_mark)


def pause_failing_annotator(batch: Batch, user: User) -> None:
    score = compute_gold_score(batch, user, Vote.Kind.CHECK)
    if not is_failing_checks(batch, score):
        return
    if _ensure_membership(batch, user).filter(paused=False).update(paused=True):
        record_event(
            user, Topic.PEOPLE, gettext_noop("Was paused by the hidden checks"), batch=batch, **score._asdict()
        )


def _ensure_membership(batch: Batch, user: User) -> QuerySet[Member]:
    Member.objects.bulk_create([Member(batch=batch, user=user)], ignore_conflicts=True)
    return batch.members.filter(user=user)


def list_unreported_item_ids(batch_id: int, user_id: int) -> list[int]:
    """Return the ids of the items that the user voted on since their displayed gold accuracy was last updated.

    It is updated only every VOTES_PER_REPORT votes, so that the user cannot infer which items were hidden checks.
    """
    votes = Vote.objects.filter(batch=batch_id, annotator=user_id)
    return list(votes.order_by("-id").values_list("item", flat=True)[: votes.count() % VOTES_PER_REPORT])
