"""Jobs that gather evidence. Results are saved incrementally, so a rerun processes only the remaining items."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import batched
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import translation
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from annotator.items.models import Content, Item
from annotator.labelling.flagging import NewFlag, replace_flags
from mathvet.jobs.models import Queue
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import Progress
from sandbox.evidence.checks import compute_evidence
from sandbox.evidence.models import EVIDENCE, ItemEvidence, compute_answer_digest
from sandbox.evidence.summary import summarize_evidence

CHUNK_SIZE = 500
WRITE_INTERVAL_SECONDS = 2


@register_job(
    "batch_evidence",
    gettext_noop("Gathering evidence"),
    Queue.SANDBOX,
    subject="batch_evidence:{batch_id}",
    conflict_message=gettext_noop("Evidence is already being gathered for this batch."),
)
def gather_batch_evidence(progress: Progress, batch_id: int, since: str | None = None) -> dict[str, Any]:
    """Gather evidence for the answers that have none, or whose evidence is out of date or older than `since`."""
    batch = Batch.objects.get(pk=batch_id)
    progress.set_partial_result_builder(lambda: summarize_evidence(batch))
    answered_items = batch.items.filter(has_answer=True)
    is_up_to_date = Q(evidence__version__gte=EVIDENCE.version) & (Q(evidence__gathered_at__gte=since) if since else Q())
    pending_ids = list(answered_items.exclude(is_up_to_date).order_by("pk").values_list("pk", flat=True))
    total = answered_items.count()
    done_count, written_at = total - len(pending_ids), time.monotonic()
    progress.report_progress(done_count, total)
    unsaved_rows: list[ItemEvidence] = []
    pool = ThreadPoolExecutor(os.cpu_count(), initializer=translation.activate, initargs=(progress.job.language,))
    try:
        for item_ids in batched(pending_ids, CHUNK_SIZE, strict=False):
            for row in _compute_chunk_evidence(batch, item_ids, pool):
                unsaved_rows.append(row)
                done_count += 1
                progress.report_progress(done_count, total)
                if len(unsaved_rows) >= CHUNK_SIZE or time.monotonic() - written_at > WRITE_INTERVAL_SECONDS:
                    _save_evidence(progress, unsaved_rows)
                    unsaved_rows, written_at = [], time.monotonic()
    finally:
        pool.shutdown(cancel_futures=True)
    _save_evidence(progress, unsaved_rows)
    return summarize_evidence(batch)


@register_job(
    "item_evidence",
    gettext_noop("Checking the answer"),
    Queue.PROBES,
    subject="item_evidence:{item_id}:{user_id}",
    on_conflict=OnConflict.REUSE,
)
def gather_item_evidence(progress: Progress, item_id: int, force: bool = False) -> None:
    item = Item.objects.select_related("batch", "content").get(pk=item_id)
    if item.has_answer and (
        force or not ItemEvidence.objects.filter(item=item, version__gte=EVIDENCE.version).exists()
    ):
        _save_evidence(
            progress, [_build_item_evidence(item.batch, item.pk, item.content.answer, item.content.reference_answer)]
        )


def _compute_chunk_evidence(batch: Batch, item_ids: Sequence[int], pool: Executor) -> Iterator[ItemEvidence]:
    texts = Content.objects.filter(pk__in=item_ids).order_by("pk").values_list("pk", "answer", "reference_answer")
    return pool.map(lambda row: _build_item_evidence(batch, *row), list(texts))


def _build_item_evidence(batch: Batch, item_id: int, answer: str | None, reference_answer: str | None) -> ItemEvidence:
    digest = compute_answer_digest(answer, reference_answer)
    item_evidence = ItemEvidence(item_id=item_id, batch_id=batch.pk, digest=digest)
    item_evidence.evidence = compute_evidence(answer or "", reference_answer or "")
    return item_evidence


@transaction.atomic
def _save_evidence(progress: Progress, rows: list[ItemEvidence]) -> None:
    progress.check_ownership()
    # Replace the flags first: that locks the items, which serializes concurrent writers of the same evidence.
    replace_flags(EVIDENCE, {row.item_id: [NewFlag(flag) for flag in row.evidence.flags] for row in rows})
    update_fields = ["digest", "result", "version", "gathered_at"]
    ItemEvidence.objects.bulk_create(rows, update_conflicts=True, unique_fields=["item"], update_fields=update_fields)
