from datetime import datetime, timedelta
from itertools import batched
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.models import Vote
from annotator.labelling.submission import validate_judgement
from annotator.labelling.visibility import lock_existing_votes, reveal_labels
from annotator.taxonomy import Labels
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, ForbiddenError, NotFoundError
from mathvet.revisions import Revision, RevisionConflictError, compute_revision, is_stale_revision
from review.decisions.models import Claim, Decision

UNRESOLVED = lifecycle.NO_VERDICT


class QueueScope(NamedTuple):
    """A selection that is reviewed as a queue, in the order of rows.

    Its open items, and those that a reviewer has decided, are served only with `since`, and only until they get a
    decision after that time.
    """

    items: QuerySet[Item]
    since: datetime | None = None


def get_reviewable_items(batch: Batch, reviewer: User, scope: QueueScope | None = None) -> QuerySet[Item]:
    """Return the queue of `reviewer`: the items of `scope`, or else those in review, that they may decide."""
    if scope is None:
        # Not `batch.items`: its upper bound on `row` makes SQLite choose the wrong index. The bound is unnecessary
        # here, because items of an incomplete import are never in review.
        queue = batch.item_set.filter(status=Item.Status.REVIEW)
    elif scope.since is None:
        queue = scope.items.exclude(status=Item.Status.OPEN).exclude(basis=Item.Basis.DECISION)
    else:
        new_decisions = Decision.objects.filter(item=OuterRef("pk"), standing=True, decided_at__gte=scope.since)
        queue = scope.items.exclude(Exists(new_decisions))
    return filter_decidable_items(batch, reviewer, queue)


def filter_decidable_items(batch: Batch, reviewer: User, items: QuerySet[Item]) -> QuerySet[Item]:
    """Return the current versions among `items` that `reviewer` did not vote on, or all of them with `self_review`."""
    items = items.filter(fate="")
    if batch.self_review:
        return items
    # Use a count, not EXISTS: PostgreSQL would rewrite EXISTS into a join that scans the whole queue.
    own_votes = Vote.objects.filter(item=OuterRef("pk"), annotator=reviewer).values("item").annotate(votes=Count("*"))
    return items.alias(own_votes=Subquery(own_votes.values("votes"))).filter(own_votes__isnull=True)


@transaction.atomic
def claim_next_item(
    batch: Batch, reviewer: User, *, after: Item | None = None, scope: QueueScope | None = None
) -> Item | None:
    """Lease the next item to `reviewer`, or return None. With `after`, release their claims and continue after that
    item.
    """
    check_not_archived(batch)
    order_column = "row" if scope else "position"
    queue = get_reviewable_items(batch, reviewer, scope).order_by(order_column)
    own_claims = Claim.objects.filter(reviewer=reviewer, item__batch=batch)
    if after is None:
        querysets = [queue.filter(pk__in=list(own_claims.values_list("item", flat=True))), queue]
    else:
        querysets = [queue.filter(**{f"{order_column}__gt": getattr(after, order_column)}), queue]
    for queryset in querysets:
        unclaimed = queryset.exclude(pk__in=get_active_claims().exclude(reviewer=reviewer).values("item"))
        while item := unclaimed.select_for_update(no_key=True, skip_locked=True, of=["self"]).first():
            item.batch = batch
            # Check again now that the row is locked: another claim may have been committed during the query.
            if not _is_claimed_by_other_reviewer(item, reviewer):
                _claim_item(item, reviewer)
                reveal_labels(reviewer, [item])
                return item
    if after is not None:
        _release_claims(own_claims)
    return None


def _claim_item(item: Item, reviewer: User) -> None:
    """Lease the locked `item` to `reviewer`, then release their other claims in its batch."""
    expires_at = timezone.now() + timedelta(minutes=item.batch.lease_minutes)
    Claim(item=item, reviewer=reviewer, expires_at=expires_at).save()
    _release_claims(Claim.objects.filter(reviewer=reviewer, item__batch=item.batch).exclude(item=item))


def _release_claims(claims: QuerySet[Claim]) -> None:
    """Delete `claims`, whose items are not locked. Skip a locked claim, which another transaction is replacing or
    deleting: two reviewers who take each other's expired claims would otherwise deadlock.
    """
    unlocked_claims = claims.select_for_update(skip_locked=True, of=["self"])
    Claim.objects.filter(pk__in=unlocked_claims.values("pk")).delete()


def get_active_claims() -> QuerySet[Claim]:
    return Claim.objects.filter(expires_at__gt=timezone.now())


def _is_claimed_by_other_reviewer(item: Item, reviewer: User) -> bool:
    return get_active_claims().filter(item=item).exclude(reviewer=reviewer).exists()


@transaction.atomic
def decide_item(
    item: Item,
    reviewer: User,
    labels: Labels,
    note: str = "",
    *,
    revision: Revision | None = None,
    reopen: bool = False,
) -> Decision:
    """Store `labels` as the verdict of `item`, or mark the item unresolved if `labels` is UNRESOLVED.

    The item must be in review, unless `reopen` is set: then the decision replaces its verdict or ends its labelling.
    """
    content, item = item.content, lifecycle.lock_item(item)
    if current_decision := item.decisions.filter(standing=True).first():
        if _is_same_decision(current_decision, reviewer, labels, note):
            return current_decision
        if not reopen:
            message = _("This item is already decided, by %(name)s. Reopen the decision to change it.")
            raise ConflictError(message % {"name": current_decision.reviewer.username})
    if reopen:
        _check_not_retired(item)
    else:
        lifecycle.check_in_review(item)
    if not item.batch.self_review and item.votes.filter(annotator=reviewer).exists():
        raise ForbiddenError(_("You voted on this item, so someone else must review it."))
    if _is_claimed_by_other_reviewer(item, reviewer):
        raise ConflictError(_("Another reviewer is deciding this item."))
    lifecycle.check_item_revision(item, revision)
    validate_judgement(item, content, None if labels == UNRESOLVED else labels, note)
    if item.status != Item.Status.REVIEW:
        send_to_review(item.batch, Item.objects.filter(pk=item.pk), by=reviewer)
        item = lifecycle.lock_item(item)

    decision = Decision(item=item, reviewer=reviewer, note=note, reason=item.reason)
    decision.labels = labels
    decision.save()
    lifecycle.apply_decision(item, labels, note, by=reviewer)
    Claim.objects.filter(item=item).delete()
    reveal_labels(reviewer, [item])
    return decision


def _is_same_decision(decision: Decision, reviewer: User, labels: Labels, note: str) -> bool:
    return (decision.reviewer_id, decision.labels, decision.note) == (reviewer.pk, labels, note)


def _check_not_retired(item: Item) -> None:
    if item.fate:
        raise ConflictError(_("This item was fixed or dropped. Revert that first."))


def get_page_revision(item: Item) -> str:
    """Return the revision of a page's decision form: the item's revision and, out of review, a digest of its state,
    which votes change without a new revision.
    """
    revision = str(lifecycle.get_revision(item))
    return (
        revision if item.status == Item.Status.REVIEW else f"{revision}-{compute_revision([item.status, item.labels])}"
    )


@transaction.atomic
def decide_shown_item(item: Item, reviewer: User, labels: Labels, note: str, *, revision: str | None) -> Decision:
    """Decide `item` in any state. Raise RevisionConflictError if that would replace a verdict that the page with
    `revision`, from `get_page_revision`, did not show.
    """
    if revision is None:
        return decide_item(item, reviewer, labels, note)
    locked_item = lifecycle.lock_item(item)
    current_revision, current_verdict = get_page_revision(locked_item), locked_item.labels
    try:
        decision = decide_item(item, reviewer, labels, note, revision=revision.partition("-")[0], reopen=True)
    except RevisionConflictError as error:
        raise RevisionConflictError(str(error), revision=current_revision, values=error.values) from None
    if revision != current_revision and current_verdict.is_judged and current_verdict.codes != labels.codes:
        # The transaction is rolled back. This check is last, so that resending cannot end in another refusal.
        message = _("A vote has changed since you opened this item. The votes now agree on: %(labels)s.")
        label_names = ", ".join(fault.title for fault in current_verdict.faults) or _("Correct")
        raise RevisionConflictError(message % {"labels": label_names}, revision=current_revision)
    return decision


@transaction.atomic
def send_to_review(batch: Batch, items: QuerySet[Item], *, by: User | None, **details: Any) -> int:
    """Clear the verdicts of `items`, reopen their decisions, and return the number of items moved to review."""
    verdicts = lifecycle.send_to_review(batch, items, by=by, **details)
    closed_item_ids = (verdict.item_id for verdict in verdicts if verdict.basis not in ("", Item.Basis.CONSENSUS))
    for item_ids in batched(closed_item_ids, 2000):
        lock_existing_votes(item_ids)
        Decision.objects.filter(item__in=item_ids).update(standing=False)
    return len(verdicts)


@transaction.atomic
def reopen_item(item: Item, reviewer: User, *, revision: Revision | None = None) -> None:
    """Return `item` to the review queue, and lease it to `reviewer` if they may decide it. Idempotent."""
    item = lifecycle.lock_item(item)
    _check_not_retired(item)
    if item.status != Item.Status.REVIEW:
        lifecycle.check_item_revision(item, revision)
    reveal_labels(reviewer, [item])
    moved_count = send_to_review(item.batch, Item.objects.filter(pk=item.pk), by=reviewer)
    if moved_count and get_reviewable_items(item.batch, reviewer).filter(pk=item.pk).exists():
        _claim_item(item, reviewer)


def get_last_decision_id(batch: Batch, reviewer: User) -> int:
    """Return the id of the latest standing decision of `reviewer` in `batch`, or 0."""
    decisions = reviewer.decisions.filter(item__batch=batch, standing=True)
    return decisions.order_by("id").values_list("pk", flat=True).last() or 0


@transaction.atomic
def reopen_last_decision(batch: Batch, reviewer: User, *, revision: int | None = None) -> None:
    """Reopen the latest decision of `reviewer`. `revision` is the `get_last_decision_id` that they saw.

    If that decision is already reopened and its item is still in review, this is a retry and changes nothing.
    """
    decision_id = get_last_decision_id(batch, reviewer) if revision is None else revision
    decision = reviewer.decisions.filter(item__batch=batch, pk=decision_id).select_related("item__batch").first()
    item = lifecycle.lock_item(decision.item) if decision else None
    if item and item.status == Item.Status.REVIEW:
        return
    last_decision = Decision.objects.filter(pk=get_last_decision_id(batch, reviewer)).first()
    if last_decision is None:
        raise NotFoundError(_("You have no decision to reopen in this batch."))
    if item is None or is_stale_revision(decision_id, last_decision.pk):
        message = _("Your last decision is no longer the one that this page knew. It is now the one on %(item)s.")
        raise RevisionConflictError(
            message % {"item": last_decision.item}, revision=last_decision.pk, values={"item": last_decision.item_id}
        )
    reopen_item(item, reviewer)
