"""Pauses in-process jobs while requests are being handled. Otherwise contention for the GIL slows requests."""

import contextlib
import threading
import time
from collections.abc import Iterator

from django.db import connection

# These bounds prevent starvation of a job under continuous requests.
MAX_PAUSE_SECONDS, MIN_TIME_SLICE_SECONDS = 0.1, 0.01

_job_state = threading.local()
_idle_condition = threading.Condition()
_request_thread_ids: set[int] = set()  # threads that are handling a request


@contextlib.contextmanager
def mark_request_thread(is_active: bool = True) -> Iterator[None]:
    """Mark this thread as handling a request. Pass False while it waits for a job, so that the job does not pause."""
    was_active = threading.get_ident() in _request_thread_ids
    _set_request_active(is_active)
    try:
        yield
    finally:
        _set_request_active(was_active)


def _set_request_active(is_active: bool) -> None:
    with _idle_condition:
        (_request_thread_ids.add if is_active else _request_thread_ids.discard)(threading.get_ident())
        if not _request_thread_ids:
            _idle_condition.notify_all()


def yield_to_requests() -> None:
    """Block while other threads handle requests, for at most MAX_PAUSE_SECONDS. Cheap enough to call for every row.

    Does nothing in a transaction, because a request may be waiting for its locks.
    """
    if _request_thread_ids and threading.get_ident() not in _request_thread_ids and not connection.in_atomic_block:
        if time.monotonic() < getattr(_job_state, "undisturbed_until", 0):
            return
        with _idle_condition:
            if not _idle_condition.wait_for(lambda: not _request_thread_ids, MAX_PAUSE_SECONDS):
                _job_state.undisturbed_until = time.monotonic() + MIN_TIME_SLICE_SECONDS
