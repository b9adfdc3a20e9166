"""Converts offered repairs into accepted fixes, CHUNK_SIZE per transaction."""

from collections.abc import Sequence
from itertools import batched

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items import lifecycle
from mathvet.accounts.models import User
from mathvet.history.models import Event, Topic
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress
from review.fixes.models import Comment, Fix
from review.fixes.repairs.blockers import get_audit_blocker, get_blockers
from review.fixes.repairs.models import Repair
from review.fixes.repairs.summary import summarise_repairs
from sandbox.verifiers.tasks.actions import get_latest_audits, set_current_bundles
from sandbox.verifiers.tasks.models import Task

CHUNK_SIZE = 200


def get_selected_offers(
    batch: Batch, max_repair_id: int, rows: list[int] | None, excluded_rows: Sequence[int]
) -> QuerySet[Repair]:
    """Return the offers up to `max_repair_id`, the last that the reviewer saw, in `rows` (None for all rows)."""
    offers = batch.repairs.filter(state=Repair.State.OFFERED, pk__lte=max_repair_id).exclude(row__in=excluded_rows)
    return offers if rows is None else offers.filter(row__in=rows)


@register_job(
    "accept_repairs",
    gettext_noop("Accepting the repairs"),
    subject="repairs:{batch_id}",
    conflict_message=gettext_noop("A repair of this batch is under way. Let it end, or cancel it."),
)
def accept_repairs(
    progress: Progress, max_repair_id: int, rows: list[int] | None = None, excluded_rows: Sequence[int] = ()
) -> dict[str, int]:
    """Accept the offers that `get_selected_offers` returns."""
    batch = Batch.objects.get(pk=progress.job.batch_id or 0)
    offered = get_selected_offers(batch, max_repair_id, rows, excluded_rows).order_by("row")
    repair_task_ids, accepted_count = (
        list(offered.values_list("pk", "task")),
        (progress.job.result or {}).get("accepted", 0),
    )
    for index, chunk in enumerate(batched(repair_task_ids, CHUNK_SIZE)):
        progress.report_progress(index * CHUNK_SIZE, len(repair_task_ids))
        with transaction.atomic():
            progress.check_ownership()
            batch.refresh_from_db(fields=["state"])
            check_not_archived(batch)
            accepted_count += _accept_chunk(batch, dict(chunk), progress.job.created_by)
            progress.save_partial_result({"accepted": accepted_count})
    progress.report_progress(len(repair_task_ids), len(repair_task_ids))
    return {"accepted": accepted_count, "left": summarise_repairs(batch).left}


def _accept_chunk(batch: Batch, task_ids: dict[int, int], reviewer: User | None) -> int:
    """Accept the repairs in `task_ids`, which maps repair id to task id. Return how many were accepted."""
    # Lock in the same order as a single fix does: the row's version 0, whose id equals the task's, and then the task.
    lifecycle.lock_item_ids(task_ids.values())
    tasks = {task.pk: task for task in Task.objects.select_for_update().filter(pk__in=task_ids.values()).order_by("pk")}
    repairs = [
        repair
        for repair in Repair.objects.filter(pk__in=task_ids).order_by("row")
        if repair.state == Repair.State.OFFERED and repair.base_id == tasks[repair.task_id].current_id
    ]
    blockers = get_blockers(batch, list(tasks.values()))
    audits = get_latest_audits([str(repair.bundle_id) for repair in repairs])
    for repair in repairs:
        if reason := blockers.get(repair.row) or get_audit_blocker(audits[str(repair.bundle_id)]):
            repair.mark_skipped(reason)
    skipped_repairs = [repair for repair in repairs if repair.reason]
    accepted_repairs = [repair for repair in repairs if not repair.reason]
    Repair.objects.bulk_update(skipped_repairs, ["state", "reason"])
    set_current_bundles([(tasks[repair.task_id], str(repair.bundle_id)) for repair in accepted_repairs])
    _create_accepted_fixes(batch, accepted_repairs, reviewer)
    Repair.objects.filter(pk__in=[repair.pk for repair in accepted_repairs]).delete()
    return len(accepted_repairs)


def _create_accepted_fixes(batch: Batch, repairs: Sequence[Repair], reviewer: User | None) -> None:
    versions = batch.get_items_by_rows(repair.row for repair in repairs).values_list("row", "pk", "fate")
    current_item_ids = {row: pk for row, pk, fate in versions if not fate}
    notes = {False: _("Repaired in bulk."), True: _("Repaired in bulk, to accept equivalent math.")}
    fixes = Fix.objects.bulk_create(
        Fix(
            item_id=current_item_ids[repair.row],
            batch=batch,
            state=Fix.State.ACCEPTED,
            note=notes[repair.equivalent],
            base_bundle_id=repair.base_id,
            bundle_id=repair.bundle_id,
            reviewer=reviewer,
        )
        for repair in repairs
    )
    Comment.objects.bulk_create(Comment(fix=fix, author=reviewer, state=fix.state, text=fix.note) for fix in fixes)
    summary = gettext_noop("Accepted a repair")
    event_fields = {"actor": reviewer, "topic": Topic.SANDBOX, "summary": summary, "batch_id": batch.pk}
    Event.objects.bulk_create(Event(**event_fields, item_id=fix.item_id, details={"fix": fix.pk}) for fix in fixes)
