"""Gathers evidence for a draft, an item or a batch, and checks permission to view it."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from mathvet.accounts.models import User
from mathvet.errors import ForbiddenError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import create_job, get_latest_job, start_job
from mathvet.jobs.models import Job
from mathvet.math import math_process
from sandbox.evidence.blocks import find_programs
from sandbox.evidence.checks import compute_evidence
from sandbox.evidence.jobs import gather_batch_evidence, gather_item_evidence
from sandbox.evidence.models import DraftEvidence, ItemEvidence, compute_answer_digest
from sandbox.evidence.results import Evidence

DRAFT_RETENTION = timedelta(days=30)


def gather_evidence(answer: str | None, reference_answer: str | None) -> Evidence:
    """Return the evidence for `answer` and `reference_answer`, computing it unless an up-to-date one is stored. This
    may run the sandbox: call it in a job, outside a transaction.
    """
    if (cached_evidence := get_stored_evidence(answer, reference_answer)) and not cached_evidence.out_of_date:
        return cached_evidence
    draft = DraftEvidence(digest=compute_answer_digest(answer, reference_answer))
    draft.evidence = compute_evidence(answer or "", reference_answer or "")
    DraftEvidence.objects.filter(gathered_at__lt=timezone.now() - DRAFT_RETENTION).delete()
    update_fields = ["result", "version", "gathered_at"]
    DraftEvidence.objects.bulk_create(
        [draft], update_conflicts=True, unique_fields=["digest"], update_fields=update_fields
    )
    return draft.evidence


def warm_up_checker() -> None:
    """Start math-verify in the background if jobs run in this process. Call it when a page offers a check."""
    if settings.JOBS_IN_PROCESS:
        math_process.warm_up_worker()


def get_stored_evidence(answer: str | None, reference_answer: str | None) -> Evidence | None:
    """Return the newest stored evidence for `answer` and `reference_answer`, or None. This runs no check."""
    digest = compute_answer_digest(answer, reference_answer)
    item_rows = ItemEvidence.objects.filter(digest=digest).order_by("-version")[:1]
    rows = [*item_rows, *DraftEvidence.objects.filter(digest=digest)]
    return max(rows, key=lambda row: row.version).evidence if rows else None


def get_item_evidence(item: Item) -> Evidence | None:
    stored = ItemEvidence.objects.filter(item=item).first()
    return stored.evidence if stored else None


def has_checkable_content(answer: str | None, reference_answer: str | None) -> bool:
    return bool(answer and ((reference_answer or "").strip() or find_programs(answer)))


def can_view_evidence(user: User, item: Item) -> bool:
    return item.pk in reveal_labels(user, [item], Access.FLAGS)


def check_can_view_evidence(user: User, item: Item) -> None:
    if not can_view_evidence(user, item):
        raise ForbiddenError(_("Annotators see evidence only if the batch allows it, and only for their own items."))


def request_item_evidence(item: Item, user: User) -> Job:
    """Start a job for `item`, or return the user's active one. Only a reviewer's job recomputes up-to-date evidence."""
    check_can_view_evidence(user, item)
    check_not_archived(item.batch)
    return start_job(gather_item_evidence, by=user, batch=item.batch, item_id=item.pk, force=user.is_reviewer)


def get_latest_item_job(item: Item, user: User) -> Job | None:
    return get_latest_job(gather_item_evidence, by=user, batch=item.batch, item_id=item.pk)


@transaction.atomic
def request_batch_evidence(batch: Batch, user: User | None, again: bool = False) -> Job:
    """Create a job for the answers with no up-to-date evidence, or all answers if `again`. If `user` is None,
    the caller runs it.
    """
    check_not_archived(batch)
    record_event(user, Topic.SANDBOX, gettext_noop("Started gathering evidence"), batch=batch, again=again)
    since = timezone.now().isoformat() if again else None
    return (start_job if user else create_job)(
        gather_batch_evidence, by=user, batch=batch, batch_id=batch.pk, since=since
    )
