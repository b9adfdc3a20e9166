"""Tar archives for copying files into and out of a container."""

import io
import posixpath
import tarfile
from collections.abc import Mapping
from contextlib import suppress

from sandbox.runners.bubblewrap.inside.capture import MAX_FILE_BYTES


def add_files(archive: tarfile.TarFile, files: Mapping[str, bytes]) -> None:
    """Add `files` to `archive` with mode 0755, because bundles often lack execute permissions."""
    for name, content in files.items():
        member = tarfile.TarInfo(name.lstrip("/"))
        member.size, member.mode = len(content), 0o755
        archive.addfile(member, io.BytesIO(content))


def pack_tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        add_files(archive, files)
    return buffer.getvalue()


def unpack_tar(data: bytes) -> dict[str, bytes | None]:
    """Read the tar `data` in memory, up to the first error. A member that is not a small regular file maps to None."""
    files: dict[str, bytes | None] = {}
    with suppress(tarfile.TarError, ValueError, RecursionError), tarfile.open(None, "r:", io.BytesIO(data)) as archive:
        for member in archive:
            name = posixpath.normpath(member.name)
            if name.isprintable():
                files[name] = None
                if member.isreg() and member.size <= MAX_FILE_BYTES and (content := archive.extractfile(member)):
                    files[name] = content.read()
    return files
