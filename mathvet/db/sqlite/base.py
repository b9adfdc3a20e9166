"""Django's SQLite backend, with a lock that serializes this process's writers.

Without it, SQLite's busy handler sleeps for up to 100 ms between retries, and a writer often misses the lock again.
"""

import threading
from typing import Any

from django.db.backends.sqlite3 import base

_write_lock = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    _holds_write_lock = False

    def _start_transaction_under_autocommit(self) -> None:
        # After a timeout, continue without `_write_lock`: SQLite's own lock still serializes writers.
        self._holds_write_lock = _write_lock.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"])
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._release_write_lock()
            raise

    def _set_autocommit(self, autocommit: Any) -> None:
        """Django calls this as every transaction ends, by a commit or a rollback."""
        self._release_write_lock()
        super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._release_write_lock()

    def _release_write_lock(self) -> None:
        if self._holds_write_lock:
            self._holds_write_lock = False
            _write_lock.release()
