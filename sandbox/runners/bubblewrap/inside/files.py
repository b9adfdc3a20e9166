"""Writes a run's input files, and reads its output files without following symbolic links."""

import os
import stat
from contextlib import suppress

from .capture import MAX_FILE_BYTES, MAX_FILE_COUNT

REWARD_DIRECTORY = "/logs/verifier"
_REWARD_FILES = ("reward.json", "reward.txt")
_MAX_SCANNED_ENTRIES = 2000


def write_files(files: dict[str, bytes]) -> None:
    """Write `files` with mode 0755, because bundles often lack execute permissions."""
    for directory in {os.path.dirname(path) for path in files} - {""}:
        os.makedirs(directory, exist_ok=True)
    for path, content in files.items():
        with suppress(FileNotFoundError):
            os.unlink(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755), "wb") as file:
            file.write(content)


def delete_rewards() -> None:
    os.makedirs(REWARD_DIRECTORY, exist_ok=True)
    for name in _REWARD_FILES:
        with suppress(FileNotFoundError):
            os.unlink(f"{REWARD_DIRECTORY}/{name}")


def read_rewards() -> dict[str, bytes | None]:
    if os.path.islink("/logs") or os.path.islink(REWARD_DIRECTORY):
        return {}
    paths = {name: f"{REWARD_DIRECTORY}/{name}" for name in _REWARD_FILES}
    return {name: _read_small_file(path) for name, path in paths.items() if os.path.lexists(path)}


def read_changed_files(workdir: str, input_files: dict[str, bytes]) -> dict[str, bytes | None]:
    """Return the small files under `workdir` that differ from `input_files`, in breadth-first order."""
    changed_files: dict[str, bytes | None] = {}
    device, directories, entry_count = os.stat("/").st_dev, [workdir], 0
    for directory in directories:
        with suppress(OSError):
            for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
                entry_count += 1
                if entry_count > _MAX_SCANNED_ENTRIES or len(changed_files) == MAX_FILE_COUNT:
                    return changed_files
                if not entry.is_dir(follow_symlinks=False):
                    content = _read_small_file(entry.path)
                    if content is not None and content != input_files.get(entry.path) and entry.name.isprintable():
                        changed_files[entry.path.removeprefix(workdir).lstrip("/")] = content
                elif entry.stat().st_dev == device and entry.name != "__pycache__":
                    directories.append(entry.path)
    return changed_files


def _read_small_file(path: str) -> bytes | None:
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
        stat_result = os.fstat(file.fileno())
        if stat.S_ISREG(stat_result.st_mode) and stat_result.st_size <= MAX_FILE_BYTES:
            return file.read(stat_result.st_size)
    return None
