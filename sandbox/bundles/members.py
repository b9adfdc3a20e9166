"""Validation of a task's members. Every input (tar, zip, directory, editor) passes through `read_members`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from mathvet.errors import UserError
from mathvet.translation import gettext as _

Files = dict[str, bytes]
"""Maps each path relative to the task's root, such as `tests/test.sh`, to the file's content."""

MAX_BYTES = 64 * 2**20
MAX_FILES = 2_000
MAX_NAME_BYTES = 255
MAX_DEPTH = 16

_INVALID_CHARACTERS = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")


class InvalidBundleError(UserError):
    """One task is invalid. The other tasks of the same source file are not affected."""


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    kind: Literal["file", "folder", "link", "special"]
    size: int
    read: Callable[[], bytes]


def sanitize_name(name: str) -> str:
    """Truncate `name` and replace its invalid characters, so that it can be stored in an error message."""
    return _INVALID_CHARACTERS.sub("?", name[:MAX_NAME_BYTES])


def split_path(name: str) -> list[str]:
    return [part for part in name.split("/") if part not in ("", ".")]


def validate_path(name: str) -> str:
    """Return `name` normalized ("" for the task's root). Raise InvalidBundleError if it is unsafe or too long."""
    parts = split_path(name)
    if name.startswith("/") or ".." in parts or re.match(r"[A-Za-z]:", name):
        raise InvalidBundleError(_("“%(name)s” leads out of the task's folder.") % {"name": sanitize_name(name)})
    if _INVALID_CHARACTERS.search(name):
        raise InvalidBundleError(
            _("The name “%(name)s” holds a backslash, a control character or bytes that are not UTF-8.")
            % {"name": sanitize_name(name)}
        )
    normalized_path = "/".join(parts)
    if len(normalized_path.encode()) > MAX_NAME_BYTES or len(parts) > MAX_DEPTH:
        raise InvalidBundleError(
            _("The path “%(name)s” is longer than %(length)d bytes or deeper than %(depth)d folders.")
            % {"name": sanitize_name(name), "length": MAX_NAME_BYTES, "depth": MAX_DEPTH}
        )
    return normalized_path


def build_size_error() -> InvalidBundleError:
    return InvalidBundleError(_("The task's files are larger than %(limit)d MiB.") % {"limit": MAX_BYTES // 2**20})


def read_members(members: Iterable[Member]) -> Files:
    """Return the files in `members`, validating each member before its content is read."""
    files: Files = {}
    total_bytes = 0
    for member_count, member in enumerate(members, start=1):
        if member_count > MAX_FILES:
            raise InvalidBundleError(_("The task has more than %(limit)d files and folders.") % {"limit": MAX_FILES})
        name = validate_path(member.name)
        if member.kind == "folder":
            continue
        if member.kind == "link":
            raise InvalidBundleError(_("“%(name)s” is a link. Put the file itself in the task.") % {"name": name})
        if member.kind == "special" or not name:
            raise InvalidBundleError(_("“%(name)s” is not an ordinary file.") % {"name": name})
        if name in files:
            raise InvalidBundleError(_("The task holds “%(name)s” twice.") % {"name": name})
        total_bytes += member.size
        if total_bytes > MAX_BYTES:
            raise build_size_error()
        files[name] = member.read()
    if conflicts := list_parent_directories(files) & files.keys():
        raise InvalidBundleError(_("“%(name)s” is both a file and a folder.") % {"name": min(conflicts)})
    return files


def list_parent_directories(names: Iterable[str]) -> set[str]:
    return {name[: slash.start()] for name in names for slash in re.finditer("/", name)}


def list_empty_directories(members: Iterable[Member]) -> set[str]:
    kind_by_path = {validate_path(member.name): member.kind for member in members}
    directories = {path for path, kind in kind_by_path.items() if path and kind == "folder"}
    return directories - list_parent_directories(kind_by_path)
