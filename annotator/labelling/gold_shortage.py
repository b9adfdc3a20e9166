"""Finds the annotators whom hidden checks can no longer pause, because too few gold items are new to them."""

from typing import Any

from annotator.batches.models import Batch
from annotator.labelling.serving import UNSEEN_GOLD_SQL
from mathvet.accounts.models import User
from mathvet.roles import Role

# The ordering keeps SQLite on the index of gold items, and the limit bounds the cost for a large gold set.
_GOLD_SUPPLY_SQL = f"""
SELECT u.*,
    (SELECT count(*) FROM ({UNSEEN_GOLD_SQL.replace("%(user)s", "u.id")}
        ORDER BY i.position LIMIT %(limit)s) unseen) AS unseen_count,
    (SELECT count(*) FROM annotator_vote v JOIN annotator_item g ON g.id = v.item_id
        WHERE v.batch_id = b.id AND v.annotator_id = u.id AND v.kind = 'check' AND g.gold
        AND (m.checks_reset_at IS NULL OR v.cast_at >= m.checks_reset_at)) AS scored_count
FROM annotator_batch b CROSS JOIN mathvet_user u
LEFT JOIN annotator_member m ON m.batch_id = b.id AND m.user_id = u.id
WHERE b.id = %(batch)s AND u.is_active AND u.role = %(role)s
    AND (m.id IS NULL OR NOT (m.paused OR m.set_aside)) AND (m.named OR NOT b.members_only)
    AND EXISTS (SELECT 1 FROM annotator_item WHERE batch_id = b.id AND status = 'open')
    AND EXISTS (SELECT 1 FROM annotator_vote WHERE batch_id = b.id AND annotator_id = u.id)
ORDER BY u.username"""


def list_unchecked_annotators(batch: Batch) -> list[User]:
    """Return the annotators who are labelling `batch` and have no unseen gold item left, or too few to reach
    `batch.checks_before_pause`.
    """
    if not batch.check_percent or batch.state != Batch.State.ACTIVE:
        return []
    params = {"batch": batch.pk, "role": Role.ANNOTATOR.value, "limit": batch.checks_before_pause}
    users: list[Any] = list(User.objects.raw(_GOLD_SUPPLY_SQL, params))
    return [
        user
        for user in users
        if not user.unseen_count or user.unseen_count + user.scored_count < batch.checks_before_pause
    ]
