"""Readers for task sets: a parquet file, a directory of task directories, or an archive of them."""

import bz2
import gzip
import lzma
import os
import stat
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any

lazy import pyarrow.parquet

from mathvet.errors import TooLargeError, UserError
from mathvet.translation import gettext as _
from sandbox.bundles.members import (
    MAX_DEPTH,
    Files,
    InvalidBundleError,
    Member,
    list_empty_directories,
    read_members,
    sanitize_name,
    split_path,
)
from sandbox.bundles.packing import CORRUPT_ARCHIVE_ERRORS, iter_tar_members, pack_bundle, unpack_bundle

MAX_SET_BYTES = 16 * 2**30
MAX_SET_MEMBERS = 5_000_000

_TASK_MARKER_FILES = {"task.toml", "instruction.md"}
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# zipfile raises RuntimeError for a member with a password or an unknown compression.
_CORRUPT_SOURCE_ERRORS = (*CORRUPT_ARCHIVE_ERRORS, zipfile.BadZipFile, lzma.LZMAError, RuntimeError)


@dataclass(frozen=True, slots=True)
class TaskEntry:
    """One task of a set. `error` is why it is invalid, if it is; `columns` are the other columns of its parquet row."""

    path: str
    bundle: bytes = b""
    files: Files = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    error: str = ""


@dataclass(frozen=True, slots=True)
class TaskSet:
    count: int
    tasks: Iterator[TaskEntry]


def is_task_set(path: Path) -> bool:
    """Detect a task set by the content at `path`, because an upload may have any file name."""
    if path.is_dir():
        return any(_TASK_MARKER_FILES.intersection(names) for _directory, _subdirectories, names in os.walk(path))
    try:
        if _has_magic_bytes(path, b"PAR1"):
            return "task_binary" in pyarrow.parquet.read_schema(path).names
        if _has_magic_bytes(path, b"PK"):
            with zipfile.ZipFile(path) as archive:
                return any(name.rpartition("/")[2] in _TASK_MARKER_FILES for name in archive.namelist())
        with _open_decompressed(path) as stream:
            return stream.read(265)[257:] in (b"ustar\x0000", b"ustar  \x00")
    except _CORRUPT_SOURCE_ERRORS:
        return False


@contextmanager
def open_task_set(path: Path, name: str) -> Iterator[TaskSet]:
    """Open the task set at `path`. `name` is the user-facing file name, and the task's path if
    there is only one task.
    """
    if path.is_dir():
        yield _group_members(_iter_directory_members(path), name)
    elif _has_magic_bytes(path, b"PAR1"):
        yield _read_parquet(path, name)
    elif _has_magic_bytes(path, b"PK"):
        with _convert_read_errors(name):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _group_members(_iter_zip_members(archive), name)
    else:
        # Decompress first: a task's members may be anywhere in the tar, and a backward seek restarts decompression.
        with tempfile.TemporaryFile() as tar_file:
            with _convert_read_errors(name), _open_decompressed(path) as stream:
                while chunk := stream.read(2**20):
                    tar_file.write(chunk)
                    if tar_file.tell() > MAX_SET_BYTES:
                        raise _build_set_size_error()
            tar_file.seek(0)
            yield _group_members(iter_tar_members(tar_file), name)


def _has_magic_bytes(path: Path, magic: bytes) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(magic)) == magic


def _open_decompressed(path: Path) -> IO[bytes]:
    opener = next((opener for magic, opener in _OPENERS.items() if _has_magic_bytes(path, magic)), open)
    return opener(path, "rb")


@contextmanager
def _convert_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except _CORRUPT_SOURCE_ERRORS as error:
        raise UserError(
            _("%(name)s cannot be read to its end (%(error)s).") % {"name": name, "error": error}
        ) from error


def _build_set_size_error() -> TooLargeError:
    return TooLargeError(
        _("The task set has more than %(files)d files or unpacks to more than %(size)d GiB. Split it.")
        % {"files": MAX_SET_MEMBERS, "size": MAX_SET_BYTES // 2**30}
    )


def _read_parquet(path: Path, name: str) -> TaskSet:
    with _convert_read_errors(name):
        table = pyarrow.parquet.ParquetFile(path)

    def iter_tasks() -> Iterator[TaskEntry]:
        with table, _convert_read_errors(name):
            rows = (row for chunk in table.iter_batches(batch_size=64) for row in chunk.to_pylist())
            for index, row in enumerate(rows):
                bundle, task_path = row.pop("task_binary"), row.pop("path", None)
                entry = TaskEntry(f"task-{index}" if task_path in (None, "") else str(task_path), columns=row)
                try:
                    if not isinstance(bundle, bytes):
                        raise InvalidBundleError(_("The row's task_binary holds no bytes."))
                    yield replace(entry, bundle=bundle, files=unpack_bundle(bundle))
                except InvalidBundleError as error:
                    yield replace(entry, error=str(error))

    return TaskSet(table.metadata.num_rows, iter_tasks())


def _iter_directory_members(root: Path) -> Iterator[Member]:
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(name for name in subdirectories if name not in (".git", ".cache"))
        for name in [*subdirectories, *sorted(names)]:
            path = Path(directory, name)
            stat_result = path.lstat()
            yield _build_member(
                path.relative_to(root).as_posix(), stat_result.st_mode, stat_result.st_size, path.read_bytes
            )


def _iter_zip_members(archive: zipfile.ZipFile) -> Iterator[Member]:
    def read_entry(entry: zipfile.ZipInfo) -> bytes:
        with archive.open(entry) as stream:
            return stream.read(entry.file_size)

    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")  # Windows PowerShell writes backslashes
        mode = stat.S_IFDIR if name.endswith("/") else stat.S_IFMT(entry.external_attr >> 16) or stat.S_IFREG
        yield _build_member(name, mode, entry.file_size, partial(read_entry, entry))


def _build_member(name: str, mode: int, size: int, read: Callable[[], bytes]) -> Member:
    if stat.S_ISREG(mode):
        return Member(name, "file", size, read)
    return Member(name, "folder" if stat.S_ISDIR(mode) else "link" if stat.S_ISLNK(mode) else "special", 0, bytes)


def _is_macos_metadata(member: Member) -> bool:
    basename = member.name.rpartition("/")[2]
    return member.kind == "file" and (basename == ".DS_Store" or basename.startswith("._"))


def _group_members(source: Iterable[Member], name: str) -> TaskSet:
    """Group `source` into tasks. A task is the outermost directory that contains task.toml or instruction.md."""
    with _convert_read_errors(name):
        members = list(islice(source, MAX_SET_MEMBERS + 1))
    if len(members) > MAX_SET_MEMBERS:
        raise _build_set_size_error()
    members = [member for member in members if not _is_macos_metadata(member)]
    paths = (split_path(member.name) for member in members)
    roots = {tuple(parts[:-1]) for parts in paths if parts and parts[-1] in _TASK_MARKER_FILES and ".." not in parts}
    groups: dict[tuple[str, ...], list[Member]] = {}
    for member in members:
        parts = tuple(split_path(member.name))
        root = next((parts[:end] for end in range(min(len(parts), MAX_DEPTH) + 1) if parts[:end] in roots), None)
        is_outside_root = member.name.startswith("/") or ".." in parts
        if root is not None:
            relative_name = member.name if member.name.startswith("/") else "/".join(parts[len(root) :]) or "."
            groups.setdefault(root, []).append(replace(member, name=relative_name))
        elif is_outside_root or member.kind == "link":
            # belongs to no task; report it as an error instead of skipping it
            groups.setdefault(parts, []).append(member)
        elif parts[-2:] == ("tests", "test.sh"):
            groups.setdefault(parts[:-2], [])  # a task with neither marker file
    if not roots:
        raise UserError(_("%(name)s holds no task: no folder in it has an instruction.md.") % {"name": name})
    # Strip the directory prefix that all tasks share from each task's path.
    levels = zip(*(root[:-1] for root in roots), strict=False)
    prefix_length = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    tasks = (
        _read_task_entry(sanitize_name("/".join(root[prefix_length:] if root in roots else root) or name), group)
        for root, group in sorted(groups.items())
    )
    return TaskSet(len(groups), tasks)


def _read_task_entry(path: str, members: list[Member]) -> TaskEntry:
    try:
        files = read_members(members)
        return TaskEntry(path, pack_bundle(files, list_empty_directories(members)), files)
    except InvalidBundleError as bundle_error:
        return TaskEntry(path, error=str(bundle_error))
    except _CORRUPT_SOURCE_ERRORS as error:
        return TaskEntry(path, error=_("A file of the task cannot be read (%(error)s).") % {"error": error})
