"""Selects and leases the next item.

All users iterate over the same shuffled order, each from their own cursor, so the cost does not depend on the batch
size or on the other users' progress. At the end the cursor wraps around, which finds expired leases and reopened items.
The queries are raw SQL because building them with the ORM costs more than running them.
"""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef
from django.db.models.lookups import LessThan
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.access import build_batch_not_found_error, check_not_archived
from annotator.batches.models import Batch, Member
from annotator.items.counts import BatchCounts
from annotator.items.models import Content, Item
from annotator.labelling.gold import check_can_vote, conclude_qualification, needs_qualification
from annotator.labelling.models import (
    DISCLOSED_SQL,
    SKIPPED_OR_SEEN,
    BatchDisclosure,
    Disclosure,
    Serving,
    Vote,
    build_disclosed_filter,
)
from mathvet.accounts.models import User
from mathvet.db.frozen import generate_position
from mathvet.errors import ConflictError

_MIN_POSITION = -(2**62)

# count(*), not EXISTS: PostgreSQL may rewrite EXISTS into a join that reads all of a user's votes.
# "1 >", not "0 =": the planner estimates that almost no row matches "0 =", and then scans and sorts the whole batch.
_UNSEEN_BY_USER_SQL = f"""1 > (SELECT count(*) FROM annotator_vote WHERE item_id = i.id AND annotator_id = %(user)s)
    AND 1 > (SELECT count(*) FROM annotator_serving WHERE item_id = i.id
        AND user_id = %(user)s AND state <> 'leased')
    AND NOT {DISCLOSED_SQL}"""

# SQLite uses a partial index only if the query repeats its condition, which Django writes as "gold = 1" there.
_IS_GOLD_SQL = "i.gold" if connection.features.has_native_boolean_field else "i.gold = 1"
UNSEEN_GOLD_SQL = f"""SELECT i.id FROM annotator_item i
    WHERE i.batch_id = b.id AND {_IS_GOLD_SQL} AND i.fate = '' AND i."row" + 0 < b.size
    AND {_UNSEEN_BY_USER_SQL}"""

# If a gold item is due, this also selects it from a random start, so each user gets gold in a different order.
_BATCH_AND_CURSOR_SQL = f"""
SELECT b.*, m.named, m.qualification, m.paused, m.set_aside, s.reached, bd.row_count AS disclosed_row_count,
    CASE WHEN s.state = 'leased' AND s.expires_at > %(now)s THEN s.item_id END AS item_in_hand, s.gold_kind,
    CASE WHEN %(tested)s AND (%(draw)s < b.check_percent
        OR b.qualification_size > 0 AND coalesce(m.qualification, '') <> 'passed')
    THEN coalesce(({UNSEEN_GOLD_SQL} AND i.position >= %(gold_start)s ORDER BY i.position LIMIT 1),
        ({UNSEEN_GOLD_SQL} ORDER BY i.position LIMIT 1)) END AS gold_item
FROM annotator_batch b
LEFT JOIN annotator_member m ON m.batch_id = b.id AND m.user_id = %(user)s
LEFT JOIN annotator_batchdisclosure bd ON bd.batch_id = b.id AND bd.user_id = %(user)s
LEFT JOIN annotator_serving s ON s.id = (
    SELECT id FROM annotator_serving WHERE batch_id = b.id AND user_id = %(user)s AND served_at IS NOT NULL
    ORDER BY served_at DESC LIMIT 1)
WHERE b.name = %(name)s"""

_HAS_CAPACITY_SQL = f"""i.status = 'open' AND i.fate = '' AND {_UNSEEN_BY_USER_SQL}
    AND i.votes_wanted > (SELECT count(*) FROM annotator_serving
        WHERE item_id = i.id AND state = 'leased' AND expires_at > %(now)s AND user_id <> %(user)s)"""

# "+ 0" keeps the planner on the index that is in serving order.
_NEXT_ITEM_SQL = f"""
SELECT c.item_id, c.question, c.answer, c.reference_answer, c.fixed_steps, found.position FROM annotator_content c
JOIN (SELECT i.id, i.position FROM annotator_item i
    WHERE i.batch_id = %(batch)s AND i.position >= %(start)s AND i."row" + 0 < %(size)s AND {_HAS_CAPACITY_SQL}
    ORDER BY i.position LIMIT 1) found ON found.id = c.item_id"""

# The search takes no lock, so the insert checks the item's capacity again.
_LEASE_SQL = f"""
INSERT INTO annotator_serving
    (item_id, batch_id, user_id, state, gold_kind, reached, served_at, expires_at, skip_reason)
SELECT i.id, i.batch_id, %(user)s, 'leased', %(gold_kind)s, %(reached)s, %(now)s, %(expiry)s, ''
FROM annotator_item i WHERE i.id = %(item)s AND (%(as_gold)s OR {_HAS_CAPACITY_SQL})
ON CONFLICT (item_id, user_id) DO UPDATE
SET gold_kind = excluded.gold_kind, reached = excluded.reached,
    served_at = excluded.served_at, expires_at = excluded.expires_at"""


class ServedItem(NamedTuple):
    """The data that an annotator may see: the item's text, without its labels."""

    batch: Batch
    content: Content | None  # None when nothing is left
    gold_kind: str | None = None


def serve_next_item(batch_name: str, user: User) -> ServedItem:
    """Lease an item to `user`. Repeated calls return the same item until the user votes on it or skips it."""
    now = timezone.now()
    params: dict[str, Any] = {"user": user.pk, "name": batch_name.replace("\0", "/"), "now": _adapt_datetime(now)}
    params |= {"tested": not user.is_reviewer, "draw": random.randrange(100), "gold_start": generate_position()}
    batch: Any = next(iter(list(Batch.objects.raw(_BATCH_AND_CURSOR_SQL, params))), None)
    if batch is None or (batch.members_only and not batch.named and not user.is_admin):
        raise build_batch_not_found_error(batch_name)
    check_not_archived(batch)
    if batch.state == Batch.State.PAUSED:
        raise ConflictError(_("This batch is paused. An admin can make it active again in its settings."))
    member = Member(
        qualification=batch.qualification or Member.Qualification.PENDING,
        paused=bool(batch.paused),
        set_aside=bool(batch.set_aside),
    )
    check_can_vote(batch, member, user)
    if batch.disclosed_row_count == batch.size and not _count_versions_after_export(batch, user, batch.size):
        return ServedItem(batch, None)  # the search would read the whole batch and find nothing
    if batch.item_in_hand:
        return ServedItem(batch, Content.objects.defer("source").get(pk=batch.item_in_hand), batch.gold_kind)

    expires_at = _adapt_datetime(now + timedelta(minutes=batch.lease_minutes))
    params |= {"batch": batch.pk, "size": batch.size, "expiry": expires_at, "reached": batch.reached}
    if needs_qualification(batch, member, user):
        if batch.gold_item:
            return _serve_gold_item(batch, Vote.Kind.QUALIFICATION, params)
        # qualification_size was lowered to the user's vote count or less
        if conclude_qualification(batch, user):
            return serve_next_item(batch_name, user)
        raise ConflictError(
            _("This batch has too few gold items left for your qualification. Ask an admin to add some.")
        )
    for content in _iter_candidates(params):
        # Serve a hidden check only in place of a regular item: if none remained, the user could identify it.
        if batch.gold_item:
            return _serve_gold_item(batch, Vote.Kind.CHECK, params)
        if _try_lease_item(params | {"item": content.pk, "reached": content.position}):
            return ServedItem(batch, content)
    return ServedItem(batch, None)


def _iter_candidates(params: dict[str, Any]) -> Iterator[Any]:
    """Yield the first item that the user can lease. Query again each time, as another user may have leased it."""
    for start in dict.fromkeys([params["reached"] or _MIN_POSITION, _MIN_POSITION]):
        while rows := list(Content.objects.raw(_NEXT_ITEM_SQL, params | {"start": start})):
            yield rows[0]


@transaction.atomic
def _try_lease_item(params: dict[str, Any]) -> bool:
    with connection.cursor() as cursor:
        if connection.features.has_select_for_update:
            cursor.execute("SELECT 1 FROM annotator_item WHERE id = %(item)s FOR NO KEY UPDATE", params)
        cursor.execute(_LEASE_SQL, params | {"gold_kind": None, "as_gold": False})
        return cursor.rowcount > 0


def _serve_gold_item(batch: Any, kind: str, params: dict[str, Any]) -> ServedItem:
    with connection.cursor() as cursor:
        cursor.execute(_LEASE_SQL, params | {"item": batch.gold_item, "gold_kind": kind, "as_gold": True})
    return ServedItem(batch, Content.objects.defer("source").get(pk=batch.gold_item), kind)


def _adapt_datetime(timestamp: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(timestamp)


def get_previous_serving(batch: Batch, user: User, before_item_id: int | None) -> Serving | None:
    """Return the last non-leased serving of `user` before that of `before_item_id`, or the latest if it has none."""
    user_servings = Serving.objects.filter(batch=batch, user=user, served_at__isnull=False)
    if reference_serving := user_servings.filter(item=before_item_id).first():
        user_servings = user_servings.filter(served_at__lt=reference_serving.served_at)
    return user_servings.exclude(state=Serving.State.LEASED).order_by("-served_at").first()


def get_exported_row_count(batch: Batch, user: User) -> int:
    """Return the number of leading rows of `batch` whose labels `user` received in an export of the whole batch."""
    return BatchDisclosure.objects.filter(batch=batch, user=user).values_list("row_count", flat=True).first() or 0


def _count_versions_after_export(batch: Batch, user: User, exported_row_count: int) -> int:
    """Count the open versions of exported rows that `user` can be served, because a fix added them after the export."""
    if not (batch.self_review and exported_row_count):
        return 0
    versions = batch.items.filter(version__gt=0, status=Item.Status.OPEN, fate="")
    servings = Serving.objects.filter(item=OuterRef("pk"), user=user).exclude(state=Serving.State.LEASED)
    is_exported = LessThan(F("row") + 0, exported_row_count)  # "+ 0" as in `Batch.items`
    return versions.filter(is_exported, ~build_disclosed_filter(user), ~Exists(servings)).count()


def count_servable_items(user: User, counts: BatchCounts) -> int:
    """Count the open items that `user` has not voted on, skipped or seen the labels of. Leases are ignored."""
    batch, first_row = counts.batch, get_exported_row_count(counts.batch, user)
    open_items = {"status": Item.Status.OPEN, "fate": "", "row__gte": first_row}
    open_count = batch.items.filter(**open_items).count() if first_row else counts.open
    lookups = {"batch": batch} | {f"item__{name}": value for name, value in open_items.items() if value != 0}
    passed_servings = Serving.objects.filter(SKIPPED_OR_SEEN, user=user, **lookups)
    disclosed_rows = Disclosure.objects.filter(batch=batch, user=user).values("row")
    # A subquery, so that SQLite starts from the user's disclosures and not from all open items.
    disclosed_ids = Item.objects.filter(batch=batch, row__in=disclosed_rows).order_by("row").values("pk")
    disclosed_items = Item.objects.filter(build_disclosed_filter(user), pk__in=disclosed_ids, **open_items)
    voted_ids = user.votes.filter(**lookups).values("item")
    open_count += _count_versions_after_export(batch, user, first_row)
    return open_count - voted_ids.union(passed_servings.values("item"), disclosed_items.values("pk")).count()
