"""Moves a backup's files into storage if, and only if, its database was committed.

A restore unpacks the files into a staging directory, and commits a marker table with the rows. If it is killed, the
next command finds the directory, and moves the files if the marker exists or discards them if it does not.
"""

import shutil
import zipfile
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection

from mathvet.atomic_write import MovableFile, flush_to_disk, list_files
from mathvet.backups.archive import FILES_PREFIX
from mathvet.db.migration import lock_migrations

_MARKER_TABLE = "mathvet_committed_restore"


def _get_staging_directory() -> Path:
    return settings.MATHVET_HOME / "restoring"


def stage_files(archive: zipfile.ZipFile) -> None:
    _drop_marker()
    (directory := _get_staging_directory()).mkdir()
    archive.extractall(directory, [name for name in archive.namelist() if name.startswith(FILES_PREFIX)])
    flush_to_disk(directory)


def create_marker() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {_MARKER_TABLE} (id integer)")


def _drop_marker() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS {_MARKER_TABLE}")


def resolve_staged_files() -> None:
    """Move or discard the staged files. This is idempotent, so it can be interrupted too."""
    if not (directory := _get_staging_directory()).exists():
        return
    with lock_migrations():
        if _MARKER_TABLE in connection.introspection.table_names():
            for name in list_files(directory / FILES_PREFIX):
                default_storage.delete(name)
                with (directory / FILES_PREFIX / name).open("rb") as file:
                    default_storage.save(name, MovableFile(file))
        shutil.rmtree(directory, ignore_errors=True)
        _drop_marker()
