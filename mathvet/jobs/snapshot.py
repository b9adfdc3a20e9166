"""A read-only transaction that sees a consistent snapshot of the database and does not block writers."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from django.db import Error as DatabaseError
from django.db import connection, connections

from mathvet.db.request_priority import yield_to_requests
from mathvet.jobs.runner import REPORT_INTERVAL_SECONDS, ProgressCallback

# Not transaction.atomic: on SQLite that takes the write lock, which would block votes until the read ended.
_BEGIN_SQL_BY_VENDOR = {"sqlite": "BEGIN DEFERRED", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"}


@contextlib.contextmanager
def open_snapshot(on_progress: ProgressCallback) -> Iterator[ProgressCallback]:
    """Run the block in a read-only snapshot. Yield a wrapper that calls `on_progress` on a separate connection."""
    if connection.in_atomic_block:
        yield on_progress
        return
    reported_at = time.monotonic()

    def report_progress(done: int, total: int) -> None:
        nonlocal reported_at
        yield_to_requests()
        if time.monotonic() - reported_at >= REPORT_INTERVAL_SECONDS:
            executor.submit(on_progress, done, total).result()
            reported_at = time.monotonic()

    with ThreadPoolExecutor(1, "snapshot-progress") as executor:
        _execute_sql(_BEGIN_SQL_BY_VENDOR[connection.vendor])
        try:
            yield report_progress
        finally:
            with contextlib.suppress(DatabaseError):  # a lost connection has already ended the transaction
                _execute_sql("ROLLBACK")
            executor.submit(connections.close_all)


def _execute_sql(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)
