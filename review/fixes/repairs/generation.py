"""Generates and audits a batch's repairs. Existing offers are kept, so an interrupted job resumes where it stopped."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import batched
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from mathvet.errors import UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.models import Queue
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress
from review.fixes.repairs.blockers import get_audit_blocker, get_blockers
from review.fixes.repairs.models import Repair
from review.fixes.repairs.summary import summarise_repairs
from sandbox.bundles import Files, repack_bundle
from sandbox.verifiers.audit.actions import stream_audits
from sandbox.verifiers.repair import get_repair_method, repair_task
from sandbox.verifiers.tasks.actions import store_bundles
from sandbox.verifiers.tasks.models import AUDIT, Audit, Bundle, Task, TaskQuerySet

CHUNK_SIZE = 50


@register_job(
    "generate_repairs",
    gettext_noop("Repairing the verifiers"),
    Queue.SANDBOX,
    subject="repairs:{batch_id}",
    conflict_message=gettext_noop("A repair of this batch is under way. Let it end, or cancel it."),
)
def generate_repairs(progress: Progress, accept_equivalent: bool = False) -> dict[str, Any]:
    batch = Batch.objects.get(pk=progress.job.batch_id or 0)
    progress.set_partial_result_builder(lambda: _build_result(batch, accept_equivalent))
    audited_count = _audit_new_tasks(progress, batch)
    with transaction.atomic():
        progress.check_ownership()
        _delete_outdated_repairs(batch, accept_equivalent)
    task_ids = list(
        _get_repair_candidates(batch, accept_equivalent)
        .filter(repair=None)
        .order_by("row")
        .values_list("pk", flat=True)
    )
    processed_count = 0

    def report_progress() -> None:
        unaudited_count = batch.repairs.filter(state=Repair.State.UNAUDITED).count()
        progress.report_progress(audited_count + processed_count - unaudited_count, audited_count + len(task_ids))

    def iter_digests() -> Iterator[str]:
        nonlocal processed_count
        for chunk in batched(task_ids, CHUNK_SIZE):
            repairs = _create_repairs(progress, batch, chunk, accept_equivalent)
            processed_count += len(chunk)
            report_progress()
            yield from (repair.bundle_id for repair in repairs if repair.bundle_id)

    def handle_audits(audits: list[Audit]) -> None:
        _apply_audit_results(batch, audits)
        report_progress()

    _run_audits(iter_digests(), handle_audits)
    result = _build_result(batch, accept_equivalent)
    counts = {name: value for name, value in result.items() if name != "through"}
    record_event(progress.job.created_by, Topic.SANDBOX, gettext_noop("Made repairs in bulk"), batch=batch, **counts)
    return result


def _build_result(batch: Batch, equivalent: bool) -> dict[str, Any]:
    summary = summarise_repairs(batch)
    return {"repaired": summary.offered, "left": summary.left, "equivalent": equivalent, "through": summary.through}


def _run_audits(digests: Iterator[str], callback: Callable[[list[Audit]], None]) -> None:
    with closing(stream_audits(digests, lookup_size=CHUNK_SIZE)) as stream:
        for audits in stream:
            callback(audits)


def _audit_new_tasks(progress: Progress, batch: Batch) -> int:
    """Audit the unaudited and out-of-date tasks to learn which need a repair, and return the number of audits.

    The progress total assumes that every one of them will need a repair.
    """
    tasks = Task.objects.filter_by_batch(batch)
    unaudited_digests = dict.fromkeys(
        (tasks.filter(state=Task.State.UNAUDITED) | tasks.filter_out_of_date())
        .order_by("row")
        .values_list("current", flat=True)
    )
    total, audited_count = 2 * len(unaudited_digests) + tasks.filter(state=Task.State.FAULTY, repair=None).count(), 0

    def count_audits(audits: list[Audit]) -> None:
        nonlocal audited_count
        audited_count += len(audits)
        progress.report_progress(audited_count, total)

    if unaudited_digests:
        _run_audits(iter(unaudited_digests), count_audits)
    return audited_count


def _get_repair_candidates(batch: Batch, equivalent: bool) -> TaskQuerySet:
    """Return the tasks to repair. `equivalent` applies to the whole batch, so it includes sound tasks too."""
    excluded_states = [Task.State.UNAUDITED] if equivalent else [Task.State.UNAUDITED, Task.State.SOUND]
    return Task.objects.filter_by_batch(batch).exclude(state__in=excluded_states)


def _delete_outdated_repairs(batch: Batch, equivalent: bool) -> None:
    """Delete all repairs except valid offers. Skipped tasks are retried, because the blocker may be gone."""
    is_audited = Exists(Audit.objects.filter(bundle=OuterRef("bundle"), version__gte=AUDIT.version))
    batch.repairs.exclude(
        is_audited, state=Repair.State.OFFERED, equivalent=equivalent, base=F("task__current")
    ).delete()


def _create_repairs(progress: Progress, batch: Batch, task_ids: Sequence[int], equivalent: bool) -> list[Repair]:
    tasks = list(Task.objects.filter(pk__in=task_ids).select_audit().order_by("row"))
    base_bundles, blockers = Bundle.objects.in_bulk({task.current_id for task in tasks}), get_blockers(batch, tasks)
    repairs, archives = [], []
    for task in tasks:
        repair = Repair(task=task, batch=batch, row=task.row, equivalent=equivalent, base_id=task.current_id)
        base_bundle = base_bundles[task.current_id]
        try:
            files = _build_repaired_files(task, base_bundle.files, equivalent)
            if files is None:
                continue
            archive = repack_bundle(bytes(base_bundle.data), files)
        except UserError as error:
            repair.mark_skipped(str(error))
        else:
            repair.method = get_repair_method(base_bundle.files, files)
            if task.row in blockers:
                repair.mark_skipped(blockers[task.row])
            else:
                repair.state, repair.bundle = Repair.State.UNAUDITED, Bundle.from_bytes(archive)
                archives.append(archive)
        repairs.append(repair)
    with transaction.atomic():
        progress.check_ownership()
        store_bundles(archives)
        return Repair.objects.bulk_create(repairs, ignore_conflicts=True)


def _build_repaired_files(task: Task, base_files: Files, equivalent: bool) -> Files | None:
    """Return the repaired files, or None if `task` is sound and the repair would not change it."""
    if task.audit and task.audit.unsupported:
        raise UserError(_("The sandbox cannot run this task. %(reason)s") % {"reason": task.audit.unsupported})
    files = repair_task(base_files, equivalent)
    if files != base_files:
        return files
    if task.state == Task.State.SOUND:
        return None
    raise UserError(_("The task already has the verifier that a repair would give it, so its fault is elsewhere."))


@transaction.atomic
def _apply_audit_results(batch: Batch, audits: list[Audit]) -> None:
    digests_by_reason = defaultdict(list)
    for audit in audits:
        digests_by_reason[get_audit_blocker(audit)].append(audit.bundle_id)
    for reason, digests in digests_by_reason.items():
        unaudited_repairs = batch.repairs.filter(state=Repair.State.UNAUDITED, bundle__in=digests)
        unaudited_repairs.update(state=Repair.State.LEFT if reason else Repair.State.OFFERED, reason=reason)
