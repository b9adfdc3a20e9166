"""Actions on many items at once. Each runs in one transaction, and can be undone."""

from collections.abc import Sequence
from itertools import batched

from django.db import transaction
from django.db.models import Max
from django.utils.translation import gettext as _

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.settling import resettle_items
from annotator.labelling.visibility import BatchRows, lock_existing_votes, reveal_labels
from mathvet.accounts.models import User
from mathvet.errors import NotFoundError
from mathvet.history.models import Event, Topic
from mathvet.revisions import Revision, check_revision
from review.adjudication.bulk.models import BulkAction, BulkActionEntry
from review.adjudication.bulk.plans import CHUNK_SIZE, Plan, iter_item_chunks, plan_accept_majority, plan_send_to_review
from review.decisions.actions import send_to_review
from review.decisions.models import Claim, Decision

_BLOCKING_TOPICS = (Topic.VOTE, Topic.DECISION, Topic.FIX)


@transaction.atomic
def send_selection_to_review(
    batch: Batch, item_ids: Sequence[int], *, by: User, revision: Revision | None = None
) -> tuple[Plan, BulkAction | None]:
    """Withdraw the verdicts of `item_ids`. `revision` is that of the previewed plan. An empty plan has no action."""
    _lock_selection(batch, item_ids)
    plan = plan_send_to_review(item_ids)
    if action := _start_action(batch, BulkAction.Kind.SEND_TO_REVIEW, plan, by, revision):
        for items in iter_item_chunks(plan.item_ids):
            send_to_review(batch, items, by=by, bulk_action=action.pk)
        _finish_action(action)
    return plan, action


@transaction.atomic
def accept_majority(
    batch: Batch, item_ids: Sequence[int], *, by: User, revision: Revision | None = None
) -> tuple[Plan, BulkAction | None]:
    """Settle the disputed items among `item_ids` by their majority. Otherwise like `send_selection_to_review`."""
    _lock_selection(batch, item_ids)
    plan = preview_majority(batch, item_ids, by)
    if action := _start_action(batch, BulkAction.Kind.ACCEPT_MAJORITY, plan, by, revision):
        for chunk in batched(plan.verdicts.items(), CHUNK_SIZE):
            lifecycle.apply_majorities(batch, dict(chunk), by=by, bulk_action=action.pk)
            Claim.objects.filter(item__in=dict(chunk)).delete()
        _finish_action(action)
    return plan, action


def preview_majority(batch: Batch, item_ids: Sequence[int], reviewer: User) -> Plan:
    """Return the plan for accepting the majority, and record that `reviewer` has seen the labels in it."""
    plan = plan_accept_majority(batch, item_ids, reviewer)
    rows = [row for items in iter_item_chunks(plan.item_ids) for row in items.values_list("row", flat=True)]
    reveal_labels(reviewer, BatchRows(batch, sorted(rows)))
    return plan


def _lock_selection(batch: Batch, item_ids: Sequence[int]) -> None:
    check_not_archived(batch)
    for chunk in batched(sorted(item_ids), CHUNK_SIZE):
        lifecycle.lock_item_ids(chunk)


def _start_action(batch: Batch, kind: str, plan: Plan, by: User, revision: Revision | None) -> BulkAction | None:
    item_count = len(plan.item_ids)
    message = _("The selection has changed since the preview. Items that would change now: %(count)d.")
    check_revision(revision, plan.revision, message % {"count": item_count}, {"item_count": item_count})
    if not item_count:
        return None
    action = BulkAction.objects.create(batch=batch, kind=kind, actor=by, item_count=item_count)
    for items in iter_item_chunks(plan.item_ids):
        BulkActionEntry.objects.bulk_create(
            BulkActionEntry(action=action, item_id=item_id, snapshot=snapshot)
            for item_id, snapshot in lifecycle.take_snapshots(items).items()
        )
    return action


def _finish_action(action: BulkAction) -> None:
    action.last_event_id = Event.objects.aggregate(last_id=Max("pk"))["last_id"]
    action.save(update_fields=["last_event_id"])


@transaction.atomic
def undo_bulk_action(batch: Batch, action_id: int, *, by: User) -> BulkAction:
    """Restore the items of the action that nobody has voted on, decided, reopened or fixed since. Idempotent."""
    check_not_archived(batch)
    action = batch.bulk_actions.select_for_update(no_key=True).filter(pk=action_id).first()
    if action is None:
        raise NotFoundError(_("There is no such bulk action."))
    if action.restored_count is not None:
        return action
    action.restored_count = 0
    for entries in batched(action.entries.order_by("item").values_list("item", "snapshot"), CHUNK_SIZE):
        snapshots = dict(entries)
        lifecycle.lock_item_ids(snapshots)
        for item_id in _find_changed_item_ids(action, list(snapshots)):
            del snapshots[item_id]
        action.restored_count += _restore_items(action, batch, snapshots, by)
    action.save(update_fields=["restored_count"])
    action.entries.all().delete()
    return action


def _find_changed_item_ids(action: BulkAction, item_ids: list[int]) -> set[int]:
    """Return those of the locked `item_ids` that changed after `action`. A later, undone action is not a change."""
    undone_ids = set(action.batch.bulk_actions.exclude(restored_count=None).values_list("pk", flat=True))
    events = Event.objects.filter(item_id__in=item_ids, pk__gt=action.last_event_id)
    changed_ids = {
        item_id
        for item_id, topic, details in events.values_list("item_id", "topic", "details")
        if item_id and topic in _BLOCKING_TOPICS and details.get("bulk_action") not in undone_ids
    }
    # Evidence, and votes that are set aside, change an item without a history entry.
    is_majority = action.kind == BulkAction.Kind.ACCEPT_MAJORITY
    expected_state = {"basis": Item.Basis.MAJORITY} if is_majority else {"reason": Item.Reason.SENT_BACK}
    other_items = Item.objects.filter(pk__in=item_ids).exclude(fate="", **expected_state)
    return changed_ids | set(other_items.values_list("pk", flat=True))


def _restore_items(action: BulkAction, batch: Batch, snapshots: dict[int, lifecycle.Snapshot], by: User) -> int:
    restored_ids = lifecycle.restore_snapshots(batch, snapshots, by=by, bulk_action=action.pk)
    if action.kind == BulkAction.Kind.ACCEPT_MAJORITY:
        lock_existing_votes(restored_ids)
    else:
        Claim.objects.filter(item__in=restored_ids).delete()
    decided_ids = [item_id for item_id in restored_ids if snapshots[item_id]["basis"] == Item.Basis.DECISION]
    latest_decisions = Decision.objects.filter(item__in=decided_ids).values("item").annotate(latest_id=Max("pk"))
    Decision.objects.filter(pk__in=latest_decisions.values("latest_id")).update(standing=True)
    resettle_items(batch, restored_ids)  # the batch's settings, or the votes that count, may have changed
    return len(restored_ids)
