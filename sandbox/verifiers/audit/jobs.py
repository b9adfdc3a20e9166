"""The jobs that audit a batch. Progress is stored on the tasks, so an interrupted audit resumes where it stopped.

With a broker, other workers join. Each claims a chunk of tasks at a time, and the main job finally audits all that are
still pending, so a dead or slow worker causes only a few repeated runs.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from mathvet.accounts.models import User
from mathvet.errors import UnavailableError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import start_job
from mathvet.jobs.models import Job, Queue
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import JobStoppedError, Progress
from sandbox.runners import get_runner, list_task_runner_names
from sandbox.verifiers.audit.actions import get_cpu_count, stream_audits
from sandbox.verifiers.audit.report import count_audit_results
from sandbox.verifiers.tasks.actions import delete_unused_bundles
from sandbox.verifiers.tasks.models import AUDIT, Task, TaskQuerySet

MAX_JOIN_JOBS = 64
MIN_TASKS_TO_DISTRIBUTE = 100
TASKS_PER_CORE = 16  # in one claim
UNUSED_BUNDLE_RETENTION = timedelta(days=1)  # an edited draft often reverts to a bundle that was already audited

_active_audit_ids: set[int] = set()  # audit jobs running in this process; one job uses all its cores


def check_auditable(batch: Batch) -> None:
    check_not_archived(batch)
    if not Task.objects.filter_by_batch(batch).exists():
        raise UserError(_("The batch “%(name)s” has no tasks to audit.") % {"name": batch.name})


@transaction.atomic
def start_audit(batch: Batch, user: User, *, again: bool = False) -> Job:
    """Start an audit of `batch`, or return the user's identical active one. `again` re-runs unchanged tasks too."""
    check_auditable(Batch.objects.select_for_update(no_key=True).get(pk=batch.pk))
    return start_job(audit_batch, by=user, batch=batch, force=again)


@register_job(
    "audit",
    gettext_noop("Auditing the verifiers"),
    Queue.SANDBOX,
    subject="audit:{batch_id}",
    on_conflict=OnConflict.REUSE,
)
def audit_batch(progress: Progress, force: bool = False) -> dict[str, Any]:
    audit_job, runner = progress.job, get_runner().name
    batch = Batch.objects.get(pk=audit_job.batch_id or 0)
    pending = _get_pending_tasks(audit_job, batch)
    total = Task.objects.filter_by_batch(batch).count()
    pending_count, next_count_time = pending.count(), 0.0
    if pending_count >= MIN_TASKS_TO_DISTRIBUTE and not settings.JOBS_IN_PROCESS:
        start_job(
            join_audit,
            by=None,
            batch=batch,
            audit_job_id=audit_job.pk,
            runner_name=runner,
            remaining_count=MAX_JOIN_JOBS,
        )

    def report_progress() -> None:
        nonlocal pending_count, next_count_time
        if (start_time := time.monotonic()) >= next_count_time:
            pending_count = pending.count()  # includes other workers' tasks; a slow count is repeated less often
            next_count_time = start_time + 20 * (time.monotonic() - start_time)
        progress.report_progress(total - pending_count, total)

    def build_result() -> dict[str, Any]:
        return {"runner": runner, "counts": count_audit_results(batch).counts}

    progress.set_partial_result_builder(build_result)
    with _mark_audit_active(audit_job):
        report_progress()
        _audit_digests(audit_job, _iter_claimed_digests(audit_job, pending), report_progress)
        _audit_digests(audit_job, iter(pending.order_by("row").values_list("current", flat=True)), report_progress)
    progress.report_progress(total, total)
    delete_unused_bundles(UNUSED_BUNDLE_RETENTION)
    record_event(audit_job.created_by, Topic.SANDBOX, gettext_noop("Audited the tasks"), batch=batch, runner=runner)
    return build_result()


@register_job(
    "join_audit",
    gettext_noop("Sharing an audit"),
    Queue.SANDBOX,
    subject="audit_join:{audit_job_id}:{remaining_count}",
    on_conflict=OnConflict.REUSE,
)
def join_audit(progress: Progress, audit_job_id: int, runner_name: str, remaining_count: int) -> None:
    """Work on the audit `audit_job_id`, and enqueue `remaining_count` - 1 more such jobs to reach other workers."""
    active_jobs = Job.objects.filter(pk=audit_job_id, state__in=Job.ACTIVE)

    def check_still_active() -> None:
        progress.check_ownership()
        if not active_jobs.exists():
            raise JobStoppedError

    try:
        if audit_job := active_jobs.first():
            batch = Batch.objects.get(pk=audit_job.batch_id or 0)
            if remaining_count > 1 and progress.job.attempt == 1:
                start_job(
                    join_audit,
                    by=None,
                    batch=batch,
                    **progress.job.arguments | {"remaining_count": remaining_count - 1},
                )
            if audit_job.pk not in _active_audit_ids and get_runner().name == runner_name:
                with _mark_audit_active(audit_job):
                    _audit_digests(
                        audit_job,
                        _iter_claimed_digests(audit_job, _get_pending_tasks(audit_job, batch)),
                        check_still_active,
                    )
    except JobStoppedError, UnavailableError:
        pass  # The main audit job processes the remaining tasks, or reports the error.
    Job.objects.filter(pk=progress.job.pk).delete()  # users see only the main audit job


@contextmanager
def _mark_audit_active(audit_job: Job) -> Iterator[None]:
    _active_audit_ids.add(audit_job.pk)
    try:
        yield
    finally:
        _active_audit_ids.discard(audit_job.pk)


def _get_pending_tasks(audit_job: Job, batch: Batch) -> TaskQuerySet:
    predates_job = Q(audit__at__lt=audit_job.created_at)
    stale = predates_job if audit_job.arguments.get("force") else predates_job & Q(state=Task.State.UNSUPPORTED)
    has_no_current_audit = (
        Q(audit=None) | Q(audit_version__lt=AUDIT.version) | ~Q(audit__runner__in=list_task_runner_names())
    )
    return Task.objects.filter_by_batch(batch).filter(has_no_current_audit | stale)


def _iter_claimed_digests(audit_job: Job, pending: TaskQuerySet) -> Iterator[str]:
    last_row = -1
    while True:
        with transaction.atomic():
            unclaimed = pending.filter(row__gt=last_row).exclude(claimed_for=audit_job.pk).order_by("row")
            locked = unclaimed.select_for_update(skip_locked=True, of=["self"])
            claimed = list(locked.values_list("pk", "row", "current")[: _get_claim_size()])
            Task.objects.filter(pk__in=[pk for pk, _row, _digest in claimed]).update(claimed_for=audit_job.pk)
        if not claimed:
            return
        last_row = claimed[-1][1]
        yield from (digest for _pk, _row, digest in claimed)


def _get_claim_size() -> int:
    return TASKS_PER_CORE * get_cpu_count()


def _audit_digests(audit_job: Job, digests: Iterator[str], report_progress: Callable[[], None]) -> None:
    since = audit_job.created_at if audit_job.arguments.get("force") else None
    with closing(stream_audits(digests, since, lookup_size=_get_claim_size())) as stream:
        for _finished in stream:
            report_progress()
