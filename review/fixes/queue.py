"""Work queues: faulty items that need a fix, proposals that need review, and fixes sent back to their authors."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.counts import BatchCounts, count_batch
from annotator.items.models import Item
from annotator.items.pagination import Page, get_page
from annotator.items.queries import ItemQuery, build_fault_query
from annotator.labelling.visibility import (
    Access,
    exclude_votable_items,
    reveal_labels,
)
from annotator.taxonomy import FAULTS
from mathvet.accounts.models import User
from mathvet.errors import UserError
from review.fixes.access import get_readable_fixes
from review.fixes.drafts import start_fix
from review.fixes.models import UNEDITED_DRAFT, Fix
from sandbox.verifiers.tasks.models import Task

SHOW_MINE = "mine"  # the user's active fixes
SHOW_RETURNED = "returned"  # the fixes that were sent back to the user
SHOW_REVIEWABLE = "reviewable"  # the proposals that the user may accept
PERSONAL_LISTS = (SHOW_MINE, SHOW_RETURNED, SHOW_REVIEWABLE)
FAULTY_TASK = "task"  # a pseudo error type: the audit found a fault in the verifier


class PendingFixCounts(NamedTuple):
    proposals: int  # proposals that the user may accept
    sent_back: int  # fixes sent back to the user


def get_error_type_name(error_type: str) -> str:
    if error_type not in FAULTS:
        return _("Faulty verifier") if error_type else _("All")
    return FAULTS[error_type].title


def get_faulty_items(batch: Batch, error_type: str = "") -> QuerySet[Item]:
    """Return the current versions that have an error verdict. To show them to a user, use `get_visible_queue`."""
    return _build_error_query(error_type).get_items(batch)


def _build_error_query(error_type: str) -> ItemQuery:
    if error_type and error_type not in FAULTS:
        raise UserError(_("The error type must be one of: %(types)s.") % {"types": ", ".join([*FAULTS, FAULTY_TASK])})
    return build_fault_query(FAULTS.get(error_type))


def get_queued_items(batch: Batch, error_type: str = "") -> QuerySet[Item]:
    """Return the items with an error verdict or a faulty verifier, filtered by `error_type` if it is given."""
    rows = Task.objects.filter(batch=batch, state=Task.State.FAULTY).values("row")
    if error_type == FAULTY_TASK:
        return batch.item_set.filter(row__in=rows, fate="")  # rows of an unfinished import are never audited
    if error_type or not rows.exists():
        return get_faulty_items(batch, error_type)
    return batch.items.filter(build_fault_query().to_filter() | Q(row__in=rows), fate="")


def get_visible_queue(user: User, batch: Batch, error_type: str = "") -> QuerySet[Item]:
    """Return the queued items that `user` may see.

    Being listed reveals an item's verdict, so annotators see only items that they cannot vote on.
    """
    items = get_queued_items(batch, error_type).order_by("row")
    return items if user.is_reviewer else exclude_votable_items(user, items.filter(gold=False))


def count_by_error_type(batch: Batch) -> Counter[str]:
    """Count the queued items per error type; the key "" holds the total.

    For reviewers only: in a small batch, a count reveals a verdict.
    """
    batch_counts = count_batch(batch)
    counts = Counter({name: batch_counts.count(build_fault_query(fault)) for name, fault in FAULTS.items()})
    counts[FAULTY_TASK], counts[""] = get_queued_items(batch, FAULTY_TASK).count(), count_queued_items(batch_counts)
    return counts


def count_queued_items(counts: BatchCounts) -> int:
    """Return `get_queued_items(counts.batch).count()`, reading only the items that have a faulty verifier."""
    fault_query = build_fault_query()
    task_items = get_queued_items(counts.batch, FAULTY_TASK)
    return counts.count(fault_query) + task_items.exclude(fault_query.to_filter()).count()


@transaction.atomic
def claim_next_item(batch: Batch, user: User, error_type: str = "", *, after_row: int = -1) -> Fix | None:
    """Return a draft on the next queued item that no other user has reserved, or None. `user` forfeits their vote on
    it.

    The user cannot choose the item, so they never learn a verdict and keep the right to vote.
    """
    check_not_archived(batch)
    lease_cutoff = timezone.now() - timedelta(minutes=batch.lease_minutes)
    leased_by_others = Q(state__in=Fix.ACTIVE_STATES, updated_at__gt=lease_cutoff, author__isnull=False) & ~Q(
        author=user
    )
    blocking_fixes = Fix.objects.filter(
        Q(state=Fix.State.PROPOSED) | leased_by_others, state__in=Fix.ACTIVE_STATES, batch=batch
    )
    available_items = get_queued_items(batch, error_type).exclude(pk__in=blocking_fixes.values("item")).order_by("row")
    if not user.is_reviewer:
        available_items = available_items.filter(gold=False)
    tried_ids: list[int] = []
    for candidates in (available_items.filter(row__gt=after_row), available_items):
        while item := candidates.exclude(pk__in=tried_ids).first():
            tried_ids.append(item.pk)
            # Recheck under the row lock: a draft or a transition may have been committed since the query.
            if lifecycle.try_lock_row(item) and available_items.filter(pk=item.pk).exists():
                item.batch = batch
                reveal_labels(user, [item], Access.ASSIGN)
                # End the user's other leases. The drafts stay, because the Back button or another tab may show them.
                leases = user.fixes.filter(UNEDITED_DRAFT, batch=batch, updated_at__gt=lease_cutoff)
                leases.update(updated_at=lease_cutoff)
                fix = start_fix(item, user)
                Fix.objects.filter(pk=fix.pk).update(updated_at=timezone.now())
                return fix
    return None


def get_queue_page(user: User, batch: Batch, error_type: str, start: int, size: int) -> Page[Item]:
    base_queryset = Item.objects.select_related("content").defer("content__source", "traits")
    page = get_page(get_visible_queue(user, batch, error_type), start, size, load_queryset=base_queryset)
    hidden_ids = _reveal_verdicts(user, page.entries)
    return page._replace(entries=[item for item in page.entries if item.pk not in hidden_ids])


def _reveal_verdicts(user: User, items: list[Item]) -> set[int]:
    """Reveal the verdicts of the settled `items`, and return the ids of those that stay hidden.

    A faulty verifier reveals no label, so `user` can still vote on an unsettled item.
    """
    settled_items = [item for item in items if item.status == Item.Status.SETTLED]
    return {item.pk for item in settled_items} - reveal_labels(user, settled_items).keys()


def get_listed_fixes(user: User, batch: Batch, show: str) -> QuerySet[Fix]:
    """Return the fixes in the list `show`, which is a Fix.State or one of PERSONAL_LISTS."""
    if show == SHOW_REVIEWABLE:
        return get_reviewable_proposals(user, batch) if user.is_reviewer else Fix.objects.none()
    fixes = get_readable_fixes(user).filter(batch=batch).exclude(UNEDITED_DRAFT)
    if show == SHOW_RETURNED:
        return fixes.filter(author=user, state=Fix.State.SENT_BACK)
    return fixes.filter(author=user, state__in=Fix.ACTIVE_STATES) if show == SHOW_MINE else fixes.filter(state=show)


def get_fixes_page(user: User, batch: Batch, show: str, start: int, size: int) -> tuple[list[Fix], int | None]:
    """Return up to `size` fixes of the list `show` from id `start` on, and the first id of the next page."""
    fixes = get_listed_fixes(user, batch, show).filter(pk__gte=start)
    ids = list(fixes.order_by("pk").values_list("pk", flat=True)[: size + 1])
    base_queryset = Fix.objects.select_related("item__content", "author").defer("item__content__source", "file_changes")
    page_fixes = list(base_queryset.filter(pk__in=ids[:size]).order_by("pk"))
    _reveal_verdicts(user, [fix.item for fix in page_fixes])
    return page_fixes, ids[size] if len(ids) > size else None


def get_reviewable_proposals(user: User, batch: Batch) -> QuerySet[Fix]:
    """Return the proposals that the reviewer `user` may accept, oldest first."""
    proposals = batch.fixes.filter(state=Fix.State.PROPOSED).order_by("updated_at", "pk")
    return proposals if batch.self_review else proposals.exclude(author=user, drops=False)


def count_pending_fixes(user: User, batch: Batch) -> PendingFixCounts:
    return PendingFixCounts(*(get_listed_fixes(user, batch, show).count() for show in (SHOW_REVIEWABLE, SHOW_RETURNED)))
