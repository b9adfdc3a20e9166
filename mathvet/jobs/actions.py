import time
from typing import Any

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from mathvet.accounts.models import User
from mathvet.db.request_priority import mark_request_thread
from mathvet.errors import ConflictError, NotFoundError
from mathvet.jobs.models import Job
from mathvet.jobs.registry import JobKind, OnConflict
lazy from mathvet.jobs.broker import publish_job


class JobConflictError(ConflictError):
    """`job` is active and has the subject of the requested job."""

    def __init__(self, message: str, job: Job) -> None:
        super().__init__(message)
        self.job = job


def create_job(function: Any, *, by: User | None, batch: Any = None, **arguments: Any) -> Job:
    """Create a job for the caller to run. If its subject is taken, replace the active job or raise JobConflictError."""
    kind: JobKind = function.job_kind
    subject = _build_subject(kind, by, batch, arguments)
    fields = {"kind": kind.name, "title": kind.title, "queue": kind.queue, "language": get_language() or ""}
    active_jobs = Job.objects.filter(subject=subject, state__in=Job.ACTIVE)
    while True:  # the conflicting job may end before it is read
        try:
            with transaction.atomic():
                return Job.objects.create(
                    **fields, subject=subject, arguments=arguments, created_by=by, batch_id=batch and batch.pk
                )
        except IntegrityError as error:
            if "subject" not in str(error):  # SQLite names the column, and PostgreSQL the constraint
                raise
        if kind.on_conflict == OnConflict.REPLACE:
            cancel_jobs(active_jobs)
        elif active_job := active_jobs.first():
            raise JobConflictError(_(kind.conflict_message), active_job)


def _build_subject(kind: JobKind, user: User | None, batch: Any, arguments: dict[str, Any]) -> str | None:
    values = {"batch_id": batch and batch.pk, "user_id": user and user.pk} | arguments
    return kind.subject_template and kind.subject_template.format_map(values)


def start_job(function: Any, *, by: User | None, batch: Any = None, **arguments: Any) -> Job:
    """Create a job and enqueue it on commit, following its kind's `on_conflict`. `arguments` must be JSON values."""
    try:
        job = create_job(function, by=by, batch=batch, **arguments)
    except JobConflictError as conflict:
        is_visible = by is None or list_visible_jobs(by).filter(pk=conflict.job.pk).exists()
        if function.job_kind.on_conflict == OnConflict.REUSE and is_visible and conflict.job.arguments == arguments:
            return conflict.job
        raise
    transaction.on_commit(lambda: publish_job(job))
    return job


def list_jobs(function: Any, batch: Any) -> QuerySet[Job]:
    """Return the jobs of `batch` that run `function`, newest first."""
    return Job.objects.filter(kind=function.job_kind.name, batch_id=batch.pk).order_by("-id")


def get_latest_job(function: Any, *, by: User | None, batch: Any, **arguments: Any) -> Job | None:
    """Return the newest job of `batch` with the subject that `start_job` would give these arguments."""
    subject = _build_subject(function.job_kind, by, batch, arguments)
    return Job.objects.filter(batch_id=batch.pk, subject=subject).order_by("-id").first()


def wait_for_job(job: Job, timeout_seconds: float) -> Job:
    """Poll `job` until it ends or `timeout_seconds` pass, so that a view can return a short job's result directly."""
    deadline = time.monotonic() + timeout_seconds
    while job.is_active and time.monotonic() < deadline:
        with mark_request_thread(False):
            time.sleep(0.02)
        job.refresh_from_db()
    return job


def wait_for_subject(job: Job) -> None:
    """Block until `job` no longer holds its subject. For commands, which may run with no worker to requeue stale jobs.

    Cancel the job if its heartbeat has expired, or if it is queued and no user is waiting for it.
    """
    active_job = Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE)
    while True:
        now, timeout = timezone.now(), settings.JOB_HEARTBEAT_TIMEOUT
        # A live worker refreshes `alive_at` of a queued job only after `timeout`.
        is_abandoned = Q(state=Job.State.QUEUED) & (Q(created_by=None) | Q(alive_at__lt=now - 2 * timeout))
        cancel_jobs(active_job.filter(is_abandoned | Q(state=Job.State.RUNNING, alive_at__lt=now - timeout)))
        if not active_job.exists():
            return
        time.sleep(0.5)


def list_visible_jobs(user: User) -> QuerySet[Job]:
    return Job.objects.all() if user.is_admin else Job.objects.filter(created_by=user)


def get_job(user: User, job_id: int) -> Job:
    if job := list_visible_jobs(user).filter(pk=job_id).first():
        return job
    raise NotFoundError(_("There is no such job."))


def cancel_jobs(jobs: QuerySet[Job]) -> None:
    """Cancel the active jobs in `jobs`. Their workers are freed, and their functions stop at the next report."""
    jobs.filter(state__in=Job.ACTIVE).update(
        state=Job.State.CANCELLED, finished_at=timezone.now(), seconds_left=None, status_message=""
    )
