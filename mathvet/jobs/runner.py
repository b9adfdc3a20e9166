"""Runs one job: claims it, sends heartbeats, and stores its final state."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from mathvet.db.request_priority import yield_to_requests
from mathvet.jobs.models import Job
from mathvet.jobs.registry import get_job_kind
from mathvet.system_errors import DatabaseUnavailableError, to_user_error

logger = logging.getLogger(__name__)

HEARTBEAT_INTERVAL = settings.JOB_HEARTBEAT_TIMEOUT / 8
REPORT_INTERVAL_SECONDS = 0.5
# A job has stalled, and shows no estimate, when a step takes STALL_FACTOR times the mean and MIN_STALL_SECONDS.
STALL_FACTOR, MIN_STALL_SECONDS = 3, 2

ProgressCallback = Callable[[int, int], None]


class JobStoppedError(Exception):
    """The job was cancelled, or another worker has taken it over."""


class Progress:
    """The handle through which a running job updates its Job row."""

    def __init__(self, job: Job, on_progress: ProgressCallback | None) -> None:
        self.job = job
        self._on_progress = on_progress
        self._build_partial_result: Callable[[], Any] | None = None
        self._first_report: tuple[float, int] | None = None
        self._reported_at, self._advanced_at = float("-inf"), time.monotonic()

    def report_progress(self, done: int, total: int = 0, status_message: str = "") -> None:
        """Store `done` and `total`, at most once per REPORT_INTERVAL_SECONDS, so it is cheap to call for every row.

        `status_message` says why the job is waiting. Raises JobStoppedError if the job should end.
        """
        yield_to_requests()
        now = time.monotonic()
        if done != self.job.done:
            self._advanced_at = now
        self.job.done, self.job.total, self.job.status_message = done, total, status_message
        if now - self._reported_at < REPORT_INTERVAL_SECONDS:
            return
        self._reported_at = now
        self._first_report = self._first_report or (now, done)
        self._update_job_or_stop(
            done=done, total=total, seconds_left=self.estimate_seconds_left(), status_message=status_message
        )
        if self._on_progress:
            self._on_progress(done, total)

    def estimate_seconds_left(self) -> int | None:
        """Extrapolate from the rate so far. Return None if there is no rate yet, or the job is waiting or stalled."""
        job, step_seconds = self.job, self._get_mean_step_seconds()
        if job.status_message or not step_seconds or job.done >= job.total or self.is_stalled():
            return None
        return round((job.total - job.done) * step_seconds)

    def is_stalled(self) -> bool:
        idle_seconds = time.monotonic() - self._advanced_at
        return idle_seconds > max(MIN_STALL_SECONDS, STALL_FACTOR * self._get_mean_step_seconds())

    def _get_mean_step_seconds(self) -> float:
        start_time, initial_done = self._first_report or (0, self.job.done)
        step_count = self.job.done - initial_done
        return (self._advanced_at - start_time) / step_count if step_count > 0 else 0

    def save_partial_result(self, result: Any) -> None:
        """Store the outcome so far, which the job keeps if it fails or is cancelled. It works after cancellation too.

        A later attempt finds it in `job.result`. The function's return value replaces it.
        """
        self.job.result = result
        Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt).update(result=result)

    def set_partial_result_builder(self, build_partial_result: Callable[[], Any]) -> None:
        """Have the runner call `build_partial_result` once, if the job fails or is cancelled, and store its value."""
        self._build_partial_result = build_partial_result

    def store_built_partial_result(self) -> None:
        if self._build_partial_result is None:
            return
        try:
            self.save_partial_result(self._build_partial_result())
        except Exception as error:  # it must not replace the error that stopped the job
            logger.warning("The partial result of job %s was not stored: %r", self.job.pk, error)

    def check_ownership(self) -> None:
        """Raise JobStoppedError unless this attempt still owns the job. In a transaction, lock the row until commit."""
        self._update_job_or_stop()

    def update_job(self, **fields: Any) -> bool:
        owned_job = Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)
        return bool(owned_job.update(alive_at=timezone.now(), **fields))

    def finish_job(self, **fields: Any) -> None:
        fields |= {"done": self.job.done, "total": self.job.total, "seconds_left": None, "status_message": ""}
        if not self.update_job(**fields, finished_at=timezone.now()) and fields.get("result") is not None:
            self.save_partial_result(fields["result"])  # the job was cancelled too late to stop its function

    def _update_job_or_stop(self, **fields: Any) -> None:
        if not self.update_job(**fields):
            raise JobStoppedError


def run_job(job_id: int, on_progress: ProgressCallback | None = None) -> None:
    """Claim and run the job. Do nothing unless it is queued, so that a duplicate message is harmless."""
    job = Job.objects.filter(pk=job_id, state=Job.State.QUEUED).first()
    if job is None:
        return
    unclaimed = Job.objects.filter(pk=job_id, state=Job.State.QUEUED, attempt=job.attempt)
    job.attempt += 1
    if not unclaimed.update(state=Job.State.RUNNING, attempt=job.attempt, alive_at=timezone.now()):
        return
    progress = Progress(job, on_progress)
    with translation.override(job.language), _run_heartbeat(progress):
        try:
            result_fields = _call_job_function(progress)
        except KeyboardInterrupt:
            progress.finish_job(state=Job.State.CANCELLED)
            progress.store_built_partial_result()
            raise
    if result_fields:
        progress.finish_job(**result_fields)


def _call_job_function(progress: Progress) -> dict[str, Any] | None:
    job = progress.job
    try:
        return {"state": Job.State.DONE, "result": get_job_kind(job.kind).function(progress, **job.arguments)}
    except JobStoppedError:
        progress.store_built_partial_result()
        return None
    except Exception as error:
        user_error = to_user_error(error)
        if isinstance(user_error, DatabaseUnavailableError):
            raise  # The state stays RUNNING, and requeue_stale_jobs retries the job.
        if user_error is None:
            logger.exception("Job %s failed", job.pk)
        progress.store_built_partial_result()
        return {"state": Job.State.FAILED, "error": str(user_error or _("The job failed. The log has the details."))}


@contextlib.contextmanager
def _run_heartbeat(progress: Progress) -> Iterator[None]:
    stop_event = threading.Event()

    def send_heartbeats() -> None:
        while not stop_event.wait(HEARTBEAT_INTERVAL.total_seconds()):
            with contextlib.suppress(DatabaseError), contextlib.closing(connection):
                progress.update_job(seconds_left=progress.estimate_seconds_left())

    threading.Thread(target=send_heartbeats, name=f"heartbeat-{progress.job.pk}", daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()
