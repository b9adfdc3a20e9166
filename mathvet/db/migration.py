"""Applies pending database migrations."""

import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
lazy from filelock import FileLock

from mathvet.errors import ConflictError

# Other apps' tables hold only sessions, lockouts and rows that Django recreates.
PROJECT_APPS = ("mathvet", "annotator", "sandbox", "review")
_MIGRATION_LOCK_ID = 0x4D617468


def migrate_if_needed() -> None:
    if not _has_pending_migrations():
        return
    with lock_migrations():
        if _has_pending_migrations():
            if connection.vendor == "sqlite" and connection.introspection.table_names():
                _back_up_sqlite()
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def wait_until_migrated() -> None:
    """Wait for another process to migrate. Migrations use the secret key and MATHVET_HOME, which a worker may lack."""
    if _has_pending_migrations():
        print("Waiting for `mathvet serve` to migrate the database.", file=sys.stderr)
    while _has_pending_migrations():
        time.sleep(1)


def _has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    if any(node[0] in PROJECT_APPS and node not in graph.nodes for node in executor.loader.applied_migrations):
        raise ConflictError(
            "This database was used by a newer MathVet. Upgrade this one, or restore an earlier backup into a new "
            "MATHVET_HOME or database. On SQLite, the copy from before the migration is in MATHVET_HOME/backups."
        )
    return bool(executor.migration_plan(graph.leaf_nodes()))


@contextlib.contextmanager
def lock_migrations() -> Iterator[None]:
    """Hold a cross-process lock so that only one process migrates."""
    if connection.vendor == "sqlite":
        with FileLock(f"{connection.settings_dict['NAME']}.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK_ID])
    with contextlib.closing(connection):  # closing releases the advisory lock
        yield


def _back_up_sqlite() -> None:
    backup_path = build_backup_path("before-migration", ".sqlite3")
    print(f"Saving the database as {backup_path} before it is migrated.", file=sys.stderr)
    try:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(backup_path)])
    except BaseException:
        backup_path.unlink(missing_ok=True)
        raise


def build_backup_path(prefix: str, suffix: str) -> Path:
    directory = settings.MATHVET_HOME / "backups"
    directory.mkdir(exist_ok=True)
    return directory / f"{prefix}-{timezone.now():%Y%m%d-%H%M%S-%f}{suffix}"
