from typing import NamedTuple

from annotator.batches.models import Batch
from annotator.items.counts import BatchCounts, count_batch
from annotator.labelling.serving import count_servable_items
from mathvet.accounts.models import User
from review.decisions.actions import get_reviewable_items
from review.fixes.queue import count_pending_fixes, count_queued_items


class PendingWork(NamedTuple):
    counts: BatchCounts | None
    to_label: int
    to_review: int
    to_fix: int
    proposals: int
    sent_back: int


def count_pending_work(user: User, batch: Batch) -> PendingWork:
    counts = count_batch(batch)
    review_count = get_reviewable_items(batch, user).count() if user.is_reviewer and counts.in_review else 0
    label_count = count_servable_items(user, counts) if batch.state == Batch.State.ACTIVE else 0
    # Hidden from annotators: in a small batch, the number of faulty items would reveal a verdict.
    fix_count = count_queued_items(counts) if user.is_reviewer else 0
    return PendingWork(
        counts.redact_for_user(user), label_count, review_count, fix_count, *count_pending_fixes(user, batch)
    )
