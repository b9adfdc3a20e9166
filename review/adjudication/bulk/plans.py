"""What a bulk action would do to a selection. The preview shows a plan, and the action applies it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from django.db.models import QuerySet, TextChoices
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.labelling.models import Vote
from annotator.labelling.settling import find_majority
from annotator.taxonomy import LABEL_COLUMNS, Labels
from mathvet.accounts.models import User
from mathvet.revisions import compute_revision
from review.decisions.actions import get_active_claims
from review.decisions.models import Decision

CHUNK_SIZE = 2000


class SkipReason(TextChoices):
    RETIRED = "retired", _("Fixed or dropped")
    IN_REVIEW = "in_review", _("Already in review")
    OWN_VOTE = "own_vote", _("You voted on them")
    NOT_IN_REVIEW = "not_in_review", _("Not in review")
    OTHER_REASON = "other_reason", _("In review for a reason other than disagreement")
    CLAIMED = "claimed", _("Another reviewer is deciding them")
    TIE = "tie", _("No label has more than half of the votes")
    EVIDENCE = "evidence", _("The majority says correct, against the evidence")


class Loss(TextChoices):
    """What an item loses when it is sent to review."""

    VERDICT = "verdicts", _("Verdicts that are withdrawn")
    DECISION = "decisions", _("Reviewers' decisions that are reopened")
    GOLD = "gold", _("Items that leave the gold set")
    PRECEDENT = "precedents", _("Precedents that are unpinned")
    OPEN = "open", _("Items that get no more votes")


@dataclass
class Plan:
    item_ids: list[int] = field(default_factory=list)  # the items that change, in ascending order
    skipped: Counter[SkipReason] = field(default_factory=Counter)
    losses: Counter[Loss] = field(default_factory=Counter)
    verdicts: dict[int, Labels] = field(default_factory=dict)  # the new verdicts, by item id
    decision_ids: list[int] = field(default_factory=list)  # the decisions that are reopened

    @property
    def revision(self) -> str:
        verdicts, losses = list(self.verdicts.values()), sorted(self.losses.items())
        return compute_revision([self.item_ids, verdicts, losses, self.decision_ids])

    def count_verdicts(self) -> list[tuple[Labels, int]]:
        """Return each new verdict, without details, and its item count. The most frequent is first."""
        counts = Counter(labels.codes for labels in self.verdicts.values())
        return [(Labels.from_codes(codes), item_count) for codes, item_count in counts.most_common()]


def iter_item_chunks(item_ids: Sequence[int]) -> Iterator[QuerySet[Item]]:
    """Yield the items of `item_ids` in lock order."""
    for chunk in batched(sorted(item_ids), CHUNK_SIZE):
        yield Item.objects.filter(pk__in=chunk).order_by("pk")


def plan_send_to_review(item_ids: Sequence[int]) -> Plan:
    plan = Plan()
    for items in iter_item_chunks(item_ids):
        for item in items.values_list("pk", "status", "basis", "fate", "gold", "precedent", named=True):
            if item.fate or item.status == Item.Status.REVIEW:
                plan.skipped[SkipReason.RETIRED if item.fate else SkipReason.IN_REVIEW] += 1
                continue
            plan.item_ids.append(item.pk)
            losses = {
                Loss.VERDICT: item.status == Item.Status.SETTLED,
                Loss.DECISION: item.basis == Item.Basis.DECISION,
                Loss.GOLD: item.gold,
                Loss.PRECEDENT: item.precedent,
                Loss.OPEN: item.status == Item.Status.OPEN,
            }
            plan.losses.update(loss for loss, applies in losses.items() if applies)
    for chunk in batched(plan.item_ids, CHUNK_SIZE):
        plan.decision_ids += sorted(Decision.objects.filter(item__in=chunk, standing=True).values_list("pk", flat=True))
    return plan


def plan_accept_majority(batch: Batch, item_ids: Sequence[int], reviewer: User) -> Plan:
    plan = Plan()
    claimed_ids = set(get_active_claims().exclude(reviewer=reviewer).values_list("item", flat=True))
    for items in iter_item_chunks(item_ids):
        states: list[Any] = list(items.values_list("pk", "status", "reason", "fate", "contradicted", named=True))
        own_votes = Vote.objects.filter(item__in=[item.pk for item in states], annotator=reviewer)
        voted_ids = set() if batch.self_review else set(own_votes.values_list("item", flat=True))
        labels_by_item = _load_counted_labels([item.pk for item in states if item.reason == Item.Reason.DISAGREEMENT])
        for item in states:
            majority = find_majority(batch, labels_by_item[item.pk])
            # The first that applies is reported. OWN_VOTE precedes those that would reveal the other votes.
            skip_reasons = {
                SkipReason.RETIRED: item.fate,
                SkipReason.OWN_VOTE: item.pk in voted_ids,
                SkipReason.NOT_IN_REVIEW: item.status != Item.Status.REVIEW,
                SkipReason.OTHER_REASON: item.reason != Item.Reason.DISAGREEMENT,
                SkipReason.CLAIMED: item.pk in claimed_ids,
                SkipReason.TIE: majority is None,
                SkipReason.EVIDENCE: majority and item.contradicted and not majority.error,
            }
            if skip_reason := next((reason for reason, applies in skip_reasons.items() if applies), None):
                plan.skipped[skip_reason] += 1
            elif majority:
                plan.item_ids.append(item.pk)
                plan.verdicts[item.pk] = majority
    return plan


def _load_counted_labels(item_ids: Sequence[int]) -> defaultdict[int, list[Labels]]:
    labels_by_item = defaultdict(list)
    votes = Vote.objects.filter(item__in=item_ids, kind__in=Vote.SEATED)
    for item_id, *values in votes.values_list("item", *LABEL_COLUMNS):
        labels_by_item[item_id].append(Labels._make(values))
    return labels_by_item
