"""The Celery app, which notifies workers of queued jobs."""

import contextlib
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from celery import Celery
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from kombu.exceptions import OperationalError

from mathvet.jobs.models import Job, Queue
from mathvet.jobs.runner import run_job

logger = logging.getLogger(__name__)


# Do not block on an unreachable or frozen broker: requeue_stale_jobs publishes the job again.
_FAIL_FAST_TRANSPORT_OPTIONS = {
    "max_retries": 0,
    "socket_connect_timeout": 2,
    "socket_timeout": 2,
    "socket_keepalive": True,
}
# After a broker error, skip publishing for this long, so that a request that starts many jobs times out only once.
PUBLISH_PAUSE_SECONDS = 2
_next_publish_time = 0.0

app = Celery("mathvet", broker=settings.CELERY_BROKER_URL, fixups=[])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={"polling_interval": 0.03} if settings.JOBS_IN_PROCESS else _FAIL_FAST_TRANSPORT_OPTIONS,
)


# Each queue has its own thread pool, so that audits cannot starve imports.
# Threads suffice: the CPU-bound work runs in the database, the sandbox or a model server.
CONCURRENCY_BY_QUEUE = {Queue.FILES: 4, Queue.SANDBOX: 4, Queue.PROBES: 8, Queue.MODELS: 8}
_executors = {
    queue.value: ThreadPoolExecutor(max_workers, queue.value) for queue, max_workers in CONCURRENCY_BY_QUEUE.items()
}
CANCELLATION_POLL_SECONDS = 0.5
# Threads of cancelled jobs that are still in a blocking call. Past this count, a cancelled job keeps its worker.
MAX_DETACHED_THREADS = 32
_detached_threads: set[threading.Thread] = set()


@app.task(name="mathvet.run_job")
def dispatch_job(job_id: int, queue: str) -> None:
    _executors[queue].submit(supervise_job, job_id)


def supervise_job(job_id: int) -> None:
    """Run the job in a new thread. Return when it ends, or when it is cancelled even if that thread is blocked."""
    thread = threading.Thread(target=_run_job_in_thread, args=[job_id], name=f"job-{job_id}", daemon=True)
    thread.start()
    thread.join(CANCELLATION_POLL_SECONDS)
    while thread.is_alive():
        _detached_threads.difference_update([other for other in list(_detached_threads) if not other.is_alive()])
        if len(_detached_threads) < MAX_DETACHED_THREADS and _is_cancelled(job_id):
            _detached_threads.add(thread)
            return
        thread.join(CANCELLATION_POLL_SECONDS)


def _is_cancelled(job_id: int) -> bool:
    with contextlib.suppress(DatabaseError), contextlib.closing(connection):
        return Job.objects.filter(pk=job_id, state=Job.State.CANCELLED).exists()
    return False


def _run_job_in_thread(job_id: int) -> None:
    try:
        with contextlib.closing(connection):
            run_job(job_id)
    except Exception as error:
        logger.warning("Job %s was interrupted, and will be requeued: %s", job_id, error)


def publish_job(job: Job) -> None:
    global _next_publish_time
    if time.monotonic() < _next_publish_time:
        return
    try:
        dispatch_job.apply_async((job.pk, str(job.queue)), queue=job.queue)
    except OperationalError as error:
        _next_publish_time = time.monotonic() + PUBLISH_PAUSE_SECONDS
        logger.warning("The broker is not answering, so job %s will be requeued: %s", job.pk, error)
