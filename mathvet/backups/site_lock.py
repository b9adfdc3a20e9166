"""Keeps a restore apart from the server, the workers and other commands."""

import contextlib
import time
from collections.abc import Iterator

from django.conf import settings
from django.db import OperationalError, connection
from filelock import ReadWriteLock, Timeout

from mathvet.errors import ConflictError
from mathvet.home import SITE_LOCK_FILENAME

_TIMEOUT_SECONDS = 2
_IN_USE_MESSAGE = "This site is in use. Stop its server, workers and other commands first. Nothing was changed."


@contextlib.contextmanager
def lock_site(*, exclusive: bool) -> Iterator[None]:
    """Hold the lock on MATHVET_HOME. Every command shares it, except `restore`."""
    lock = ReadWriteLock(settings.MATHVET_HOME / SITE_LOCK_FILENAME)
    try:
        (lock.acquire_write if exclusive else lock.acquire_read)(timeout=_TIMEOUT_SECONDS)
    except Timeout:
        message = _IN_USE_MESSAGE if exclusive else "A backup is being restored into this site. Wait until that ends."
        raise ConflictError(message) from None
    try:
        yield
    finally:
        lock.release()


def check_no_other_connections() -> None:
    """Refuse if another process has the database open, such as a worker with another MATHVET_HOME.

    On SQLite this also merges the write-ahead log into the database file, and removes it.
    """
    deadline = time.monotonic() + _TIMEOUT_SECONDS  # PostgreSQL lists a closed connection for a moment
    while _has_other_connections():
        if time.monotonic() > deadline:
            raise ConflictError(_IN_USE_MESSAGE)
        time.sleep(0.1)


def _has_other_connections() -> bool:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_stat_clear_snapshot()")
            cursor.execute(
                "SELECT 1 FROM pg_stat_activity "
                "WHERE datname = current_database() AND application_name = 'mathvet' AND pid != pg_backend_pid()"
            )
            return cursor.fetchone() is not None
        try:
            return cursor.execute("PRAGMA journal_mode=DELETE").fetchone()[0] != "delete"
        except OperationalError:
            return True
