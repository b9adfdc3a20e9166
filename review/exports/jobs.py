"""The job that writes an export to the site's storage."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from django.urls import reverse
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from mathvet.atomic_write import MovableFile, flush_to_disk, list_files
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import JobStoppedError, Progress
from review.exports.export_request import ExportRequest
from review.exports.formats import FORMATS
from review.exports.models import Export
from review.exports.writer import build_export_summary, write_export


@register_job("export", gettext_noop("Exporting"), subject="export:{export_id}")
def generate_export(progress: Progress, export_id: int, batch_ids: list[int]) -> dict[str, Any]:
    export = Export.objects.filter(pk=export_id).first()
    if export is None:
        raise JobStoppedError
    if not export.file:  # if it is set, an earlier attempt was killed just after it finished
        delete_export_files(export, attempt_count=progress.job.attempt - 1)
        # ExportReader reloads each batch, and uses the name only in the error for a deleted batch.
        batches = [Batch(pk=pk, name=name) for pk, name in zip(batch_ids, export.batch_names, strict=True)]
        _run_export_attempt(progress, export, ExportRequest(batches, export.format, export.licence, export.selection))
    return {"export": export.pk, "download": reverse("api-export-download", args=[export.pk]), **export.summary}


def _run_export_attempt(progress: Progress, export: Export, export_request: ExportRequest) -> None:
    temporary_directory, storage_path = (
        get_temporary_directory(export, progress.job.attempt),
        _get_storage_path(export, progress.job.attempt),
    )
    try:
        temporary_directory.mkdir(parents=True, exist_ok=True)
        path = temporary_directory / "export"
        reader = write_export(export_request, path, progress.report_progress)
        progress.report_progress(reader.done, reader.total)
        if path.is_dir():
            path = _zip_directory(path)
        flush_to_disk(path)
        export.summary = build_export_summary(reader) | {"selection": export_request.selection is not None}
        export.size, export.batch_sizes = path.stat().st_size, {str(batch.pk): batch.size for batch in reader.batches}
        with path.open("rb") as file:
            export.file = storage_path = default_storage.save(storage_path, MovableFile(file))
        with transaction.atomic():
            progress.check_ownership()
            export.save(update_fields=["file", "size", "summary", "batch_sizes"])
    except BaseException:
        # The commit may have succeeded although its acknowledgement was lost. Keep the file if the row references it.
        if not Export.objects.filter(pk=export.pk, file=storage_path).exists():
            default_storage.delete(storage_path)
        raise
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def _zip_directory(directory: Path) -> Path:
    path = directory.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", compresslevel=1) as archive:
        for name in list_files(directory):
            archive.write(
                directory / name, name, zipfile.ZIP_STORED if name.endswith("parquet") else zipfile.ZIP_DEFLATED
            )
    return path


def get_temporary_directory(export: Export, suffix: object) -> Path:
    """Return a path under MATHVET_HOME on this host. The system's temporary directory is avoided: it is often in
    memory.
    """
    return settings.MATHVET_HOME / "exporting" / f"{export.pk}-{suffix}"


def _get_storage_path(export: Export, attempt: int) -> str:
    # Each attempt has its own path, so that a worker that was presumed dead cannot overwrite a later attempt's file.
    return f"exports/{export.pk}-{attempt}{FORMATS[export.format].suffix}"


def delete_export_files(export: Export, attempt_count: int) -> None:
    """Delete the files written by attempts 1 to `attempt_count`, and `export.file`."""
    for attempt in range(1, attempt_count + 1):
        shutil.rmtree(get_temporary_directory(export, attempt), ignore_errors=True)
        default_storage.delete(_get_storage_path(export, attempt))
    if export.file:
        default_storage.delete(export.file)
