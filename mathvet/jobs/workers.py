"""The Celery worker, and the periodic requeueing of jobs whose worker died or whose message was lost."""

import contextlib
import logging
import threading
import time
from collections.abc import Sequence

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from mathvet.jobs.broker import app, publish_job
from mathvet.jobs.models import Job

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 10


def requeue_stale_jobs() -> None:
    now = timezone.now()
    stale_jobs = Job.objects.filter(state__in=Job.ACTIVE, alive_at__lt=now - settings.JOB_HEARTBEAT_TIMEOUT)
    for job in stale_jobs.order_by("id"):
        stale_job_query = stale_jobs.filter(pk=job.pk)
        if job.attempt >= MAX_ATTEMPTS:
            with translation.override(job.language):
                error = _("The job was interrupted %d times. The worker may be out of memory.") % job.attempt
            stale_job_query.update(state=Job.State.FAILED, error=error, finished_at=now, seconds_left=None)
        elif stale_job_query.update(state=Job.State.QUEUED, alive_at=now, seconds_left=None, status_message=""):
            publish_job(job)


def _run_requeue_loop() -> None:
    with contextlib.suppress(DatabaseError), contextlib.closing(connection):
        for job in Job.objects.filter(state=Job.State.QUEUED).order_by("id"):
            publish_job(job)  # its message may have been lost when the previous process exited
    while True:
        try:
            with contextlib.closing(connection):
                requeue_stale_jobs()
        except DatabaseError as error:
            logger.warning("The requeue loop could not reach the database: %s", error)
        time.sleep(settings.JOB_HEARTBEAT_TIMEOUT.total_seconds() / 5)


def run_worker(queues: Sequence[str]) -> None:
    """Consume jobs from `queues` until the process exits."""
    threading.Thread(target=_run_requeue_loop, name="requeue", daemon=True).start()
    app.WorkController(
        queues=list(queues),
        pool_cls="solo",
        concurrency=16,
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    ).start()
