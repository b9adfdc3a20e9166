"""The `task_binary` format: a gzip tar whose members are relative to the task's root."""

import gzip
import hashlib
import io
import tarfile
import zlib
from collections.abc import Iterator, Set
from functools import partial
from typing import IO

from mathvet.translation import gettext as _
from sandbox.bundles.members import (
    MAX_BYTES,
    MAX_FILES,
    Files,
    InvalidBundleError,
    Member,
    build_size_error,
    list_empty_directories,
    list_parent_directories,
    read_members,
)

# Besides its content, a member may need an extended header, a regular header and padding.
MAX_TAR_BYTES = MAX_BYTES + MAX_FILES * 4096
MAX_HEADER_BYTES = 4096
# tarfile can raise any of these for a corrupt archive; it follows chained headers recursively.
CORRUPT_ARCHIVE_ERRORS = (
    tarfile.TarError,
    OSError,
    EOFError,
    zlib.error,
    ValueError,
    IndexError,
    OverflowError,
    RecursionError,
)

_EXTENDED_HEADERS = (b"x", b"X", b"g", b"L", b"K")


def compute_digest(bundle: bytes) -> str:
    return hashlib.sha256(bundle).hexdigest()


def unpack_bundle(bundle: bytes) -> Files:
    try:
        return read_members(_iter_bundle_members(bundle))
    except CORRUPT_ARCHIVE_ERRORS as error:
        raise InvalidBundleError(
            _("The task is not a whole gzip tar archive (%(error)s).") % {"error": error}
        ) from error


def _iter_bundle_members(bundle: bytes) -> Iterator[Member]:
    if bundle.startswith(b"\x1f\x8b"):
        bundle = _decompress_gzip(bundle)
    if len(bundle) > MAX_TAR_BYTES:
        raise build_size_error()
    return iter_tar_members(io.BytesIO(bundle))


def repack_bundle(base: bytes, files: Files) -> bytes:
    """Return a bundle of `files` that keeps the empty directories of the valid bundle `base`."""
    directories = list_empty_directories(_iter_bundle_members(base))
    return pack_bundle(
        files, {path for path in directories if not files.keys() & list_parent_directories([f"{path}/"])}
    )


def pack_bundle(files: Files, empty_directories: Set[str] = frozenset()) -> bytes:
    """Return a deterministic bundle of `files`. Reject the same inputs as `unpack_bundle`."""
    members = [Member(name, "file", len(data), partial(bytes, data)) for name, data in files.items()]
    directory_paths = [f"{path}/" for path in empty_directories]
    directories = list_parent_directories([*files, *directory_paths])
    files = read_members([*members, *(Member(name, "folder", 0, bytes) for name in directories)])
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in sorted(list_parent_directories([*files, *directory_paths]) | files.keys()):
            entry, data = tarfile.TarInfo(name), files.get(name)
            if data is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            else:
                entry.size = len(data)
                entry.mode = 0o755 if name.endswith(".sh") or data.startswith(b"#!") else 0o644
            tar.addfile(entry, io.BytesIO(data or b""))
    return gzip.compress(buffer.getvalue(), compresslevel=6, mtime=0)


def iter_tar_members(stream: IO[bytes]) -> Iterator[Member]:
    """Yield the members of the uncompressed tar in `stream`. They are readable while `stream` is open."""
    tar = tarfile.TarFile(fileobj=stream, tarinfo=_BoundedTarInfo, encoding="utf-8")
    for entry in tar:
        if entry.isdir():
            yield Member(entry.name, "folder", 0, bytes)
        elif entry.issym() or entry.islnk():
            yield Member(entry.name, "link", 0, bytes)
        elif entry.isreg() and not entry.issparse():
            yield Member(entry.name, "file", entry.size, partial(_read_range, stream, entry.offset_data, entry.size))
        else:
            yield Member(entry.name, "special", 0, bytes)
    # tarfile treats a corrupt header as the end of the archive, which would silently drop the later files.
    stream.seek(tar.offset)
    if stream.read(tarfile.BLOCKSIZE).strip(b"\0"):
        raise tarfile.ReadError("damaged header")


def _read_range(stream: IO[bytes], offset: int, size: int) -> bytes:
    stream.seek(offset)
    data = stream.read(size)
    if len(data) != size:
        raise tarfile.ReadError("unexpected end of data")
    return data


def _decompress_gzip(bundle: bytes) -> bytes:
    """Decompress `bundle`, stopping once MAX_TAR_BYTES is exceeded so that a gzip bomb cannot exhaust memory."""
    decompressed = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(bundle)) as stream:
        while len(decompressed) <= MAX_TAR_BYTES and (chunk := stream.read(2**16)):
            decompressed += chunk
    return bytes(decompressed)


class _BoundedTarInfo(tarfile.TarInfo):
    """Validates header sizes: older tarfile versions hang on a negative size and are quadratic in extended header
    length.
    """

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size < 0 or (self.type in _EXTENDED_HEADERS and self.size > MAX_HEADER_BYTES):
            raise tarfile.ReadError("header of an impossible size")
        entry: tarfile.TarInfo = super()._proc_member(tar)  # type: ignore[misc]
        if entry.size < 0:
            raise tarfile.ReadError("header of an impossible size")
        return entry
