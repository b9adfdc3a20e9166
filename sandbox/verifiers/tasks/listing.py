"""Lists a task's files for display, and serves its bundle for download."""

from dataclasses import dataclass
from io import BytesIO

from django.http import FileResponse
from django.utils.text import slugify

from sandbox.bundles import Files
from sandbox.verifiers.tasks.models import Task

MAX_PREVIEW_BYTES = 2**18  # of one file
MAX_PAGE_BYTES = 2**21

_DIRECTORY_ORDER = ("tests/", "solution/", "environment/")


@dataclass(frozen=True)
class ListedFile:
    name: str
    size: int
    text: str | None  # None when it is not text, or too long to show


def list_files(files: Files) -> list[ListedFile]:
    """Return `files` in display order, with the verifier first because users look for it most."""
    remaining_bytes, entries = MAX_PAGE_BYTES, []
    for name in sorted(
        files, key=lambda name: ([not name.startswith(directory) for directory in _DIRECTORY_ORDER], name)
    ):
        data = files[name]
        text = _decode_text(data) if len(data) <= min(MAX_PREVIEW_BYTES, remaining_bytes) else None
        remaining_bytes -= len(text or "")
        entries.append(ListedFile(name, len(data), text))
    return entries


def build_download_response(task: Task) -> FileResponse:
    name = f"{slugify(task.path)[:100] or 'task'}.tar.gz"
    return FileResponse(BytesIO(task.current.data), as_attachment=True, filename=name)


def _decode_text(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
