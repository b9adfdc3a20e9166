"""Writes an export or a backup atomically, and never overwrites unrelated files."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from django.conf import settings
from django.core.files import File

from mathvet.errors import ConflictError
from mathvet.home import SITE_LOCK_FILENAME
from mathvet.translation import gettext as _

MANIFEST_FILENAME = ".mathvet-export.json"  # lists a directory's files, which a later export may replace


class MovableFile(File):
    """A file that storage on the same filesystem moves instead of copying."""

    def temporary_file_path(self) -> str:
        return str(self.name)


def list_files(directory: Path) -> list[str]:
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if not path.is_dir())


def write_manifest(directory: Path) -> None:
    (directory / MANIFEST_FILENAME).write_text(json.dumps(list_files(directory)), encoding="utf-8")


def flush_to_disk(path: Path) -> None:
    """Fsync the file at `path`, or all files under it. Some file systems report a full disk only at this point."""
    for file in [path / name for name in list_files(path)] if path.is_dir() else [path]:
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def check_not_site_file(path: Path) -> None:
    """Refuse the secret key, the lock, and the SQLite file with its log. Some of them are empty or absent at times."""
    path, database_path = path.resolve(), Path(str(settings.DATABASES["default"]["NAME"])).resolve()
    site_paths = {settings.MATHVET_HOME / name for name in ("secret_key", SITE_LOCK_FILENAME)}
    site_paths |= {Path(f"{database_path}{suffix}") for suffix in ("", "-wal", "-shm", "-journal", ".lock")}
    if path in site_paths:
        raise ConflictError(_("%(path)s is one of the site's own files. Name a new file.") % {"path": path})


@contextlib.contextmanager
def write_atomically(
    output_path: Path, *, is_directory: bool, is_replaceable: Callable[[Path], bool] | None = None
) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `output_path` if the block raises no exception.

    An existing file is replaced only if `is_replaceable` returns True for it.
    """
    check_output = _check_output_directory if is_directory else lambda path: _check_output_file(path, is_replaceable)
    check_output(output_path)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    staging_directory = Path(tempfile.mkdtemp(prefix=".mathvet-partial-", dir=output_path.parent))
    temporary_path, previous_path = staging_directory / "draft", staging_directory / "earlier"
    try:
        yield temporary_path
        flush_to_disk(temporary_path)
        check_output(output_path)
        if is_directory and output_path.exists():
            output_path.rename(previous_path)
        temporary_path.replace(output_path)
    finally:
        if previous_path.exists() and not output_path.exists():
            previous_path.rename(output_path)
        shutil.rmtree(staging_directory, ignore_errors=True)


def _check_output_file(output_path: Path, is_replaceable: Callable[[Path], bool] | None) -> None:
    if output_path.exists() and not output_path.is_file():
        raise ConflictError(
            _("This is written as one file, and %(path)s is not a file. Name a new file.") % {"path": output_path}
        )
    if output_path.exists() and not (is_replaceable and is_replaceable(output_path)):
        message = _(
            "%(path)s exists, and is not an unchanged export of this site. Name a new file, or delete that one."
        )
        raise ConflictError(message % {"path": output_path})


def _check_output_directory(output_path: Path) -> None:
    if not output_path.exists():
        return
    if not output_path.is_dir():
        raise ConflictError(
            _("This format is a folder, and %(path)s is not one. Name a new folder.") % {"path": output_path}
        )
    if output_path == Path.cwd() or os.path.ismount(output_path):
        raise ConflictError(
            _("%(path)s cannot be replaced in one step. Name a new folder inside it.") % {"path": output_path}
        )
    replaceable_names = {MANIFEST_FILENAME, ".DS_Store", *_read_manifest(output_path)}
    replaceable_names |= {parent.as_posix() for name in replaceable_names for parent in Path(name).parents}
    for path in output_path.rglob("*"):
        if (name := path.relative_to(output_path).as_posix()) not in replaceable_names:
            message = _("%(path)s holds %(name)s, which is not part of an earlier export. Name a new or empty folder.")
            raise ConflictError(message % {"path": output_path, "name": name})


def _read_manifest(directory: Path) -> list[str]:
    try:
        return [str(name) for name in json.loads((directory / MANIFEST_FILENAME).read_bytes())]
    except OSError, ValueError, TypeError:
        return []
