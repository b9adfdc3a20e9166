"""The visibility check. `reveal_labels` decides which labels a user may see, records that, and returns them.

"Labels" are an item's verdict, other users' votes, reviewers' notes, source and gold labels, and predictions. A user
who receives any of them can no longer vote on any version of that row. In a batch with `self_review` they can still
vote on a version that is created afterwards, because a very small team has no other voters.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import batched
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotator.batches.models import Batch
from annotator.items.models import CLOSED, LABEL_COLUMNS, Item
from annotator.labelling.models import BatchDisclosure, Serving, Vote, build_disclosed_filter
from annotator.taxonomy import Labels
from mathvet.accounts.models import User
from mathvet.roles import Role, check_role

_ROWS_PER_TRANSACTION = 2000

_RECORD_ROWS_SQL = """
INSERT INTO annotator_disclosure (batch_id, user_id, "row", version)
SELECT batch_id, %s, "row", max(version) FROM annotator_item WHERE batch_id = %s AND "row" IN ({rows})
GROUP BY batch_id, "row" ORDER BY "row"
ON CONFLICT (batch_id, user_id, "row") DO UPDATE SET version = excluded.version"""


class Access(Enum):
    """Why a user is shown items. It determines which of them `reveal_labels` returns."""

    # The user is browsing. Returns the items whose row the user can no longer vote on.
    BROWSE = auto()
    # The user asked for the labels. Returns every item to a reviewer; for an annotator, the same as BROWSE.
    REQUEST = auto()
    # The server chose the items, so the user cannot probe for a verdict. Returns all but gold items to an annotator.
    ASSIGN = auto()
    # Only flags are shown. They are hints that cost no vote: an annotator gets them if `Batch.show_evidence` is set.
    FLAGS = auto()


class BatchRows(NamedTuple):
    """The rows of `batch` that a file contains. `range(n)` needs one record, and one more for each fixed row."""

    batch: Batch
    rows: Sequence[int]


@dataclass
class RevealedItem:
    """An item that `reveal_labels` returned. With Access.FLAGS, reading its labels raises PermissionError."""

    _item: Item
    _user: User
    _access: Access

    @property
    def item(self) -> Item:
        """The item, through which higher layers read their own labels, such as decisions and predictions."""
        if self._access == Access.FLAGS:
            raise PermissionError(f"Access.FLAGS does not reveal the labels of item {self._item.pk}.")
        return self._item

    @property
    def verdict(self) -> Labels:
        return self.item.labels

    @cached_property
    def anonymous_votes(self) -> list[Vote]:
        return list_anonymous_votes(self.item)

    @cached_property
    def votes(self) -> list[Vote]:
        """For an admin, all votes in order, with their annotators. For other users, `anonymous_votes`."""
        if self._user.is_admin:
            return list(self.item.votes.select_related("annotator").order_by("pk"))
        return self.anonymous_votes


def reveal_labels(
    user: User, items: Iterable[Item] | BatchRows, access: Access = Access.REQUEST
) -> dict[int, RevealedItem]:
    """Return, by id, those of `items` whose labels `user` may see, and record that `user` has seen their rows.

    Show the labels of no other item. BatchRows requires a reviewer, who may see all of them; the result is then empty,
    because the labels are already in the file.
    """
    if isinstance(items, BatchRows):
        check_role(user, Role.REVIEWER)
        _record_rows(user, items.batch.pk, items.rows)
        return {}
    items_by_id = {item.pk: item for item in items}
    allowed_items = Item.objects.filter(_build_access_filter(user, access), pk__in=items_by_id)
    results = list(allowed_items.annotate(disclosed=build_disclosed_filter(user)).values_list("pk", "disclosed"))
    new_rows_by_batch = defaultdict(set)
    for pk, is_disclosed in results:
        if not is_disclosed and access != Access.FLAGS:
            new_rows_by_batch[items_by_id[pk].batch_id].add(items_by_id[pk].row)
    for batch_id, rows in new_rows_by_batch.items():
        _record_rows(user, batch_id, sorted(rows))
    return {pk: RevealedItem(items_by_id[pk], user, access) for pk, _is_disclosed in results}


def exclude_votable_items(user: User, items: QuerySet[Item]) -> QuerySet[Item]:
    """Return `items` without those whose row `user` can still vote on.

    Apply it before counting or paginating a list that is filtered by labels, and pass the page to `reveal_labels`.
    """
    return items.filter(_build_forfeited_filter(user))


def can_request_labels(user: User, item: Item) -> bool:
    """Return whether `reveal_labels` with Access.REQUEST would return `item`. This records nothing."""
    return user.is_reviewer or exclude_votable_items(user, Item.objects.filter(pk=item.pk)).exists()


def list_anonymous_votes(item: Item) -> list[Vote]:
    """Return the votes on `item` that count, sorted by label: chronological order could identify the annotators.

    This checks nothing: call it only in a job, or for an item that `reveal_labels` has returned.
    """
    return list(item.votes.filter(kind__in=[*Vote.SEATED, Vote.Kind.EXTRA]).order_by(*LABEL_COLUMNS, "note"))


def lock_existing_votes(item_ids: Collection[int]) -> None:
    """Call when closed items reopen. Users who voted on or skipped them may have seen their labels since."""
    Serving.objects.filter(item__in=item_ids).exclude(state=Serving.State.LEASED).update(state=Serving.State.SEEN)


def _build_access_filter(user: User, access: Access) -> Q:
    if user.is_reviewer:
        # Browsing also forfeits a vote that is not expected: the item is not open, and was never served to `user`.
        return _build_forfeited_filter(user, include_unserved=True) if access == Access.BROWSE else Q()
    if access == Access.FLAGS:
        is_served = Exists(Serving.objects.filter(item=OuterRef("pk"), user=user, served_at__isnull=False))
        return Q(batch__show_evidence=True) & (Q(is_served) | _build_forfeited_filter(user))
    return Q(gold=False) if access == Access.ASSIGN else _build_forfeited_filter(user)


def _build_forfeited_filter(user: User, *, include_unserved: bool = False) -> Q:
    """Return a filter for the items that are disclosed to `user`, or whose row `user` can no longer vote on."""
    servings = Serving.objects.filter(item=OuterRef("pk"), user=user)
    # A lease on a closed item can still end in a blind vote.
    is_final = CLOSED & ~Q(Exists(servings.filter(state=Serving.State.LEASED)))
    if not user.is_reviewer:  # reviewers are never served gold
        votes = Vote.objects.filter(item=OuterRef("pk"), annotator=user).exclude(kind=Vote.Kind.CHECK)
        is_final &= Q(gold=False) | Q(Exists(votes))
    is_final |= Q(Exists(servings.filter(state=Serving.State.SEEN)))
    if include_unserved:
        is_final |= ~Q(status=Item.Status.OPEN) & ~Q(Exists(servings))
    # A subquery, as in `Item.versions`: with `is_final` in the same query, SQLite scans the whole batch for each item.
    same_row = Item.objects.filter(batch=OuterRef(OuterRef("batch")), row=OuterRef(OuterRef("row")))
    votable_versions = Item.objects.filter(~is_final, pk__in=same_row.values("pk"))
    return build_disclosed_filter(user) | ~Q(Exists(votable_versions))


def _record_rows(user: User, batch_id: int, rows: Sequence[int]) -> None:
    """Record that `user` has seen the labels of `rows`, and end the user's servings of them, which frees any lease."""
    servings = Serving.objects.filter(user=user).exclude(state=Serving.State.SEEN)
    if rows == range(len(rows)):
        with transaction.atomic():
            BatchDisclosure.objects.bulk_create([BatchDisclosure(batch_id=batch_id, user=user)], ignore_conflicts=True)
            BatchDisclosure.objects.filter(batch=batch_id, user=user, row_count__lt=len(rows)).update(
                row_count=len(rows)
            )
            is_covered = Exists(Item.objects.filter(pk=OuterRef("item"), row__lt=len(rows)))
            servings.filter(is_covered, batch=batch_id).update(state=Serving.State.SEEN)
        fixed_rows = Item.objects.filter(batch=batch_id, version__gt=0).values_list("row", flat=True)
        rows = sorted({row for row in fixed_rows if row < len(rows)})
    for chunk in batched(rows, _ROWS_PER_TRANSACTION):
        # Ordering by row makes SQLite use the row index. Otherwise it scans the whole batch, even for a few rows.
        item_ids = list(Item.objects.filter(batch=batch_id, row__in=chunk).order_by("row").values_list("pk", flat=True))
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(_RECORD_ROWS_SQL.format(rows=", ".join(["%s"] * len(chunk))), [user.pk, batch_id, *chunk])
            servings.filter(item__in=item_ids).update(state=Serving.State.SEEN)
